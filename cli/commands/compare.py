import logging
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import typer

from fraudscore.cli.options.data import DataOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json, Report
from fraudscore.cli.options.output_check import check_output
from fraudscore.cli.options.topics import DataOrTopic, TopicOptions
from fraudscore.cli.options.training import TrainingOptions
lazy from fraudscore.cli.views.model import as_json
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.errors import UsageError
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.evaluation import comparison
lazy from fraudscore.trainer.evaluation.comparison_folds import random_folds, time_folds
lazy from fraudscore.trainer.report.page import write_report


@dataclass(frozen=True)
class ComparedOptions(TrainingOptions):
    detector: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A detector, NAME+rules, or all. Repeatable. [default: stumps, svm, knn, gmm, pca]",
        ),
    ] = None  # type: ignore[assignment]
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[DETECTOR.]NAME=VALUE",
            help="A setting for one detector, or all that have it. Repeatable.",
        ),
    ] = None


@expand
def command(
    data: DataOrTopic,
    training: ComparedOptions,
    files: DataOptions,
    topics: TopicOptions,
    folds: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many folds.")] = 5,
    split: Annotated[
        Literal["random", "time"] | None,
        typer.Option(help="Shuffled folds, or later rows against earlier. [default: time, if rows have one]"),
    ] = None,
    at_precision: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="The precision at which to give recall.")
    ] = 0.9,
    json: Json = False,
    report: Report = None,
) -> None:
    """Train detectors on the same folds, and show their quality and cost side by side."""
    check_output(report, [data, files.locations, files.rates, training.rules, *(files.labels or ())])
    names = [name.strip() for listed in training.detector or () for name in listed.split(",")]
    # Each detector replaces this name. Under "stumps", --threshold would have to be a probability.
    given: dict[str, Any] = asdict(training) | {"detector": "pca"}
    shared = TrainingOptions(**given).settings()
    entrants = comparison.contestants(names, shared)
    history = read_history(topics.with_topics(files.source(data)), extras=shared.rule_fields())
    split = split or ("random" if history.times is None else "time")
    if split == "random" and folds < 2:
        raise UsageError("random folds need --folds 2 or more")
    parts = random_folds(history, folds, shared.seed) if split == "random" else time_folds(history, folds)

    # What each training picked would bury the progress.
    logging.getLogger("fraudscore.trainer").setLevel(logging.WARNING)
    comparison.log.setLevel(logging.INFO)
    compared, failed = comparison.compare(history, entrants, parts, at_precision)
    results = [result.summary() for result in compared]
    rows = [_row(result, at_precision) for result in results]
    note = f"Means over {folds} {'folds by time' if split == 'time' else 'random folds'}."
    note += "".join(f" {name} failed: {why}." for name, why in failed.items())
    summary: dict[str, Any] = {
        "split": split,
        "folds": folds,
        "at_precision": at_precision,
        "detectors": results,
    }
    summary |= {"failed": failed, "findings": history.findings}
    print(as_json(summary) if json else f"{note}\n{as_table(rows)}")
    if report:
        each_fold = [
            {"fold": number} | _row({"detector": result["detector"]} | fold, at_precision)
            for result in results
            for number, fold in enumerate(result["folds"], 1)
        ]
        tables = {"Detectors": rows, "Folds": each_fold}
        write_report(report, "Comparison", note=note, tables=tables, findings=history.findings)
    raise typer.Exit(3 if history.bad_rows else 0)


def _row(figures: dict[str, Any], precision: float) -> dict[str, Any]:
    return {
        **{name: figures[name] for name in ("detector", "accuracy", "average_precision", "roc_auc")},
        f"recall at {precision:g}": figures["recall_at_precision"],
        "training s": figures["training_seconds"],
        "events/s": figures["events_per_second"],
        "sample": figures["sample"],
    }
