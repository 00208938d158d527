from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

lazy from fraudscore.model.errors import FraudscoreError
lazy from fraudscore.trainer.simulation.exports import write_simulation
lazy from fraudscore.trainer.simulation.payments import Scenario, simulate

MOST = 100_000_000


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.", file_okay=False)],
    rows: Annotated[int, typer.Option(min=1, max=MOST, help="Transactions.")] = 100_000,
    days: Annotated[int, typer.Option(min=1, max=36_500, help="Days that they span.")] = 90,
    start: Annotated[datetime, typer.Option(formats=["%Y-%m-%d"], help="The first day.")] = datetime(
        2026, 1, 1
    ),
    cards: Annotated[
        int | None, typer.Option(max=MOST, help="By default, one for each of a day's transactions.")
    ] = None,
    locations: Annotated[
        int | None, typer.Option(max=MOST, help="By default, half as many as cards.")
    ] = None,
    towns: Annotated[int, typer.Option(max=10_000, help="Groups of locations.")] = 8,
    fraud_share: Annotated[float, typer.Option(help="Roughly the share of rows that are fraud.")] = 0.01,
    currencies: Annotated[
        bool, typer.Option("--currencies", help="Use four currencies, and write rates.csv.")
    ] = False,
    entities: Annotated[
        bool, typer.Option(help="Add ip, device, email and bin columns, and attacks that span cards.")
    ] = False,
    label: Annotated[bool, typer.Option(help="Give the transactions a label column.")] = True,
    format: Annotated[Literal["csv", "parquet", "jsonl"], typer.Option(help="Of the transactions.")] = "csv",
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that are already there.")
    ] = False,
) -> None:
    """Write simulated card transactions, their locations and their chargebacks."""
    for name in f"transactions.{format}", "locations.csv", "chargebacks.csv", *["rates.csv"] * currencies:
        if (folder / name).exists() and not overwrite:
            raise FraudscoreError(f"{folder / name} exists: choose another folder, or give --overwrite")
    scenario = Scenario(
        rows,
        days,
        cards,
        locations,
        towns,
        fraud_share,
        currencies,
        start.replace(tzinfo=UTC),
        seed,
        entities,
    )
    for path in write_simulation(simulate(scenario), folder, format, label):
        typer.echo(path)
