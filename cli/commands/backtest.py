from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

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
lazy from fraudscore.trainer.evaluation.backtest import backtest
lazy from fraudscore.trainer.evaluation.backtest_splits import Protocol
lazy from fraudscore.trainer.report.page import write_report


def _count(help: str, least: int = 1) -> Any:
    return typer.Option(min=least, max=1_000_000, metavar="N", help=help)


@expand
def command(
    data: DataOrTopic,
    files: DataOptions,
    training: TrainingOptions,
    topics: TopicOptions,
    train_from: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="DATE",
            help="The first day to train on, in UTC. [default: so that the last labelled days are tested]",
        ),
    ] = None,
    train_days: Annotated[
        int | None, _count("Days to train on. [default: 7 with --train-from, else up to 90]")
    ] = None,
    delay_days: Annotated[int, _count("Days that labels take to arrive, between training and test.", 0)] = 7,
    test_days: Annotated[int, _count("Days to test on.")] = 7,
    folds: Annotated[int, _count("Splits, each --test-days later than the one before.")] = 1,
    top_cards: Annotated[int, _count("Cards checked each day, for card precision.")] = 100,
    daily_alerts: Annotated[int, _count("The alert budget, for the fraud value caught.")] = 100,
    without_cluster_sums: Annotated[
        bool, typer.Option("--without-cluster-sums", help="Also train each fold without them, to compare.")
    ] = False,
    json: Json = False,
    report: Report = None,
) -> None:
    """Train on past transactions and test on later ones, knowing only what was known at the time."""
    if files.label_delay not in (DataOptions.label_delay, delay_days):
        raise UsageError("in a backtest --delay-days is the label delay: leave --label-delay out")
    settings = training.settings()
    inputs = [data, files.locations, files.rates, training.rules, *(files.labels or ()), *(files.warm or ())]
    check_output(report, inputs)
    source = topics.with_topics(replace(files, label_delay=delay_days).source(data))
    history = read_history(source, extras=settings.rule_fields())
    days = train_from.date() if train_from else None, train_days, delay_days, test_days
    protocol = Protocol(*days, folds, top_cards, daily_alerts, without_cluster_sums)
    result = backtest(history, settings, protocol)
    tables = result.tables()
    text = "\n\n".join(f"{title}\n{as_table(rows)}" for title, rows in tables.items())
    print(as_json(result.summary() | {"findings": history.findings}) if json else text)
    if report:
        note = "The first two tables cover every fold. All else is from the last fold's test days."
        write_report(
            report,
            "Backtest",
            note=note,
            evaluation=result.folds[-1].evaluation,
            tables=tables,
            findings=history.findings,
        )
    raise typer.Exit(3 if history.bad_rows else 0)
