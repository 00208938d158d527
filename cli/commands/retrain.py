from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.data import DataOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json, Report
from fraudscore.cli.options.output_check import check_output
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
from fraudscore.cli.options.training import TrainingOptions
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.storage.registry import Registry
lazy from fraudscore.trainer.fitting.training import check_settings
lazy from fraudscore.trainer.lifecycle.retraining import read_for, retrain
lazy from fraudscore.trainer.report.page import write_report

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
        print(
            as_json(
                facts
                | {"model": models.in_force().hash, "entry": current.number}
                | {"comparison": comparison, "findings": history.findings}
            )
        )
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
            findings=history.findings,
        )
    raise typer.Exit(REJECTED if result.objection else 0)
