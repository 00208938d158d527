from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import LabelOptions, ModelPath
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json, Report
from fraudscore.cli.options.output_check import check_output
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
lazy from fraudscore.cli.views.grades import show_grades
lazy from fraudscore.cli.views.model import as_json, as_lines
lazy from fraudscore.model.storage.registry import open_model
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.metrics.figures import evaluate, warn_if_trained_on
lazy from fraudscore.trainer.report.page import write_report


@expand
def command(
    model: ModelPath,
    data: DataOrTopic,
    files: LabelOptions,
    topics: TopicOptions,
    verdicts: Annotated[
        Path | None,
        typer.Option(metavar="FILE|topic:NAME", help="Grade these published verdicts, and score nothing."),
    ] = None,
    json: Json = False,
    report: Report = None,
) -> None:
    """Judge a model on labelled data, or grade the verdicts that were published for it."""
    check_output(report, [model, data, verdicts, *(files.labels or ()), *(files.warm or ())])
    judged = open_model(model)
    source = topics.with_topics(files.source(data))
    history = read_history(source, judged)
    if verdicts:
        show_grades(verdicts, topics, judged, history, source, json, report)
    else:
        evaluation = evaluate(judged, history)
        warn_if_trained_on(evaluation, history)
        figures = {"model": judged.hash, "threshold": judged.policy.threshold} | evaluation.figures
        print(as_json(figures | {"findings": history.findings}) if json else as_lines(figures))
        if report:
            write_report(
                report,
                "Evaluation",
                note=f"On the labelled rows of {data.name}.",
                evaluation=evaluation,
                findings=history.findings,
            )
    raise typer.Exit(3 if history.bad_rows else 0)
