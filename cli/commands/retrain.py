from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.data_options import DataOptions
from fraudscore.cli.option_groups import expand
from fraudscore.cli.output_check import check_output
from fraudscore.cli.output_options import Json, Report
from fraudscore.cli.topic_inputs import DataOrTopic, TopicOptions
from fraudscore.cli.training_options import TrainingOptions
lazy from fraudscore.cli.model_view import as_json
lazy from fraudscore.cli.tables import as_table
lazy from fraudscore.model.registry import Registry
lazy from fraudscore.trainer.report.page import write_report
lazy from fraudscore.trainer.retraining import read_for, retrain
lazy from fraudscore.trainer.training import check_settings

REJECTED = 4


@expand
def command(
    data: DataOrTopic,
    registry: Annotated[Path, typer.Option(metavar="DIR", help="The registry. It is made if need be.")],
    files: DataOptions,
    training: TrainingOptions,
    topics: TopicOptions,
    test_days: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="DAYS", help="Compare the models on this many of the newest labelled days."
        ),
    ] = None,
    json: Json = False,
    report: Report = None,
) -> None:
    """Train a candidate, and promote it if it is no worse. Exits 0 if promoted, and 4 if rejected."""
    settings, source, models = training.settings(), topics.with_topics(files.source(data)), Registry(registry)
    check_settings(settings)
    inputs = [data, files.locations, files.rates, training.rules, *(files.labels or ()), *(files.warm or ())]
    check_output(report, [*inputs, registry])
    history = read_for(models, source, settings)
    result, current = retrain(models, history, settings, dict(source.fields), test_days)
    name, comparison = result.candidate.hash, result.contest.rows() if result.contest else []
    said = f"Rejected {name}: {result.objection}." if result.objection else f"Promoted {name}."
    if json:
        facts = {"promoted": not result.objection, "candidate": name, "objection": result.objection}
        print(as_json(facts | {"model": current.hash, "entry": current.number, "comparison": comparison}))
    else:
        print(*([as_table(comparison), ""] if comparison else []), f"{said} Current: {current}.", sep="\n")
    if report:
        note = f"{said} Judged on {result.period}." if result.evaluation else said
        tables = {"At the same alert budget": comparison}
        write_report(
            report,
            "Retraining",
            note=note,
            model=result.candidate,
            evaluation=result.evaluation,
            tables=tables,
        )
    raise typer.Exit(REJECTED if result.objection else 0)
