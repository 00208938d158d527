"""Card transactions, as files with the plain names of the roles, and as Kafka records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.topics import Record
from benchmarks.workbench import Workbench
from fraudscore.trainer.simulation.exports import ISO_TIME, write_simulation
from fraudscore.trainer.simulation.payments import Scenario, simulate

FIELDS = ("id", "card", "time", "location", "amount")
SPARKOV_TEST_FROM = datetime(2019, 10, 1)


@dataclass(frozen=True)
class Transactions:
    table: Path
    locations: Path

    @property
    def arguments(self) -> tuple[object, ...]:
        return self.table, "--locations", self.locations


def simulated(bench: Workbench, scenario: Scenario) -> Transactions:
    name = f"cards-{scenario.rows}-{scenario.days}-{scenario.start:%Y%m%d}"
    folder = bench.kept(name, lambda path: write_simulation(simulate(scenario), path, "parquet"))
    return Transactions(folder / "transactions.parquet", folder / "locations.csv")


def handbook(bench: Workbench) -> Transactions:
    source, rows = bench.dataset("handbook/transactions.parquet"), bench.sized(1_303_778, least=200_000)
    roles = ["id", "time", "card", "location", "amount", "label"]

    def write(path: Path) -> None:
        table = pl.read_parquet(source, n_rows=rows)
        table.rename(dict(zip(table.columns, roles, strict=True))).write_parquet(path)

    return Transactions(
        bench.kept(f"handbook-{rows}.parquet", write), bench.dataset("handbook/terminals.csv")
    )


def ten_for_each_card(cards: int, locations: pl.Series) -> pl.DataFrame:
    """Every card pays once in each of ten days, in a new order each day."""
    random, rows = np.random.default_rng(0), 10 * cards
    columns = {
        "id": np.arange(rows),
        "card": np.concatenate([random.permutation(cards) for _ in range(10)]),
        "time": np.datetime64("2026-04-01", "ms") + np.arange(rows) * 86_400_000 // cards,
        "location": locations.gather(random.integers(len(locations), size=rows)),
        "amount": random.lognormal(3, 1, rows).round(2),
    }
    return pl.DataFrame(columns)


def records(table: pl.DataFrame, own_fields: Sequence[str] = ()) -> Iterator[Record]:
    for part in table.select(*FIELDS, *own_fields).iter_slices(100_000):
        events = part.with_columns(pl.col("time").dt.strftime(ISO_TIME)).write_ndjson().encode()
        yield from zip(
            part["card"].cast(pl.String).cast(pl.Binary).to_list(), events.splitlines(), strict=True
        )
