"""Writing a simulation as the files that a fraud team would export."""

from pathlib import Path

import polars as pl

from fraudscore.model.atomic import replacing
from fraudscore.trainer.simulation.payments import Simulation

ISO_TIME = "%Y-%m-%dT%H:%M:%SZ"


def write_simulation(
    simulation: Simulation, folder: Path, format: str = "csv", labelled: bool = True
) -> list[Path]:
    """Only the transactions follow `format`: csv, parquet or jsonl. Chargebacks stop where they do."""
    transactions = simulation.transactions
    tables = {
        f"transactions.{format}": transactions if labelled else transactions.drop("label"),
        "locations.csv": simulation.locations,
        "chargebacks.csv": simulation.chargebacks.filter(pl.col("label_time") <= transactions["time"][-1]),
    }
    if "currency" in transactions.columns:
        tables["rates.csv"] = simulation.rates
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        with replacing(folder / name) as file:
            if name.endswith(".parquet"):
                table.write_parquet(file)
            elif name.endswith(".jsonl"):
                table.with_columns(pl.col("time").dt.strftime(ISO_TIME)).write_ndjson(file)
            else:
                table.write_csv(file, datetime_format=ISO_TIME)
    return [folder / name for name in tables]
