"""`evaluate --verdicts`: reading the verdicts from where they are, and showing their grades."""

from pathlib import Path

from fraudscore.cli.options.topics import TopicOptions, topic_of
from fraudscore.cli.views.model import as_json
from fraudscore.cli.views.tables import as_table
from fraudscore.model.decision.model import Model
from fraudscore.trainer.dataset.history import History, Source
from fraudscore.trainer.evaluation import grading
lazy from fraudscore.stream.kafka.ranges import read_records
lazy from fraudscore.trainer.report.page import write_report


def show_grades(
    place: Path,
    topics: TopicOptions,
    model: Model,
    history: History,
    source: Source,
    json: bool,
    report: Path | None,
) -> None:
    if topic := topic_of(place):
        batches = (
            (each.values.tolist(), each.timestamps) for each in read_records(topics.connection(), topic)
        )
        verdicts = grading.verdicts_in_topic(topic, batches)
    else:
        verdicts = grading.verdicts_in_file(place)
    grades = grading.grade(verdicts, history, model, source)
    tables = {"By model": grades["models"], "By week and model": grades["weeks"]}
    groups = {"By action": "actions", "By rule": "rules", "By shadow rule": "shadow_rules"}
    tables |= {title: grades[key] for title, key in groups.items() if grades[key]}
    print(
        as_json(grades | {"findings": history.findings})
        if json
        else "\n\n".join(f"{title}\n{as_table(rows)}" for title, rows in tables.items())
    )
    if report:
        note = "Weeks begin on Monday, UTC. Verdicts without a label yet are in no other figure."
        write_report(report, "Published verdicts", note=note, tables=tables, findings=history.findings)
