"""An attack of a chosen shape, to add to a simulation that has entities."""

from datetime import datetime

import numpy as np
import polars as pl

from fraudscore.trainer.simulation.attacks import CardTesting, Ring
from fraudscore.trainer.simulation.payments import Simulation
from fraudscore.trainer.simulation.sharing import spelled


def attack_on(
    world: Simulation, attack: CardTesting | Ring, start: datetime, first_id: int, seed: int
) -> pl.DataFrame:
    """Its payments at the world's online shops, in order of time, with the columns of the world's own."""
    random, known = np.random.default_rng(seed), world.transactions
    online = world.locations.filter(pl.col("latitude").is_null())["location"].implode()
    shops = known.filter(pl.col("location").is_in(online)).unique("location").sort("location")
    regulars = int((known["card"].value_counts()["count"] > 5).sum())
    rows = attack.rows(int(start.timestamp()) * 1000, np.arange(len(shops)), regulars, random).sort("times")
    return rows.select(
        id=first_id + pl.int_range(pl.len()),
        card=pl.format("c{}", "cards"),
        time=(pl.col("times") // 1000 * 1000).cast(known["time"].dtype),
        location=shops["location"].gather(rows["shops"]),
        amount=pl.col("amounts").round(2),
        category=shops["category"].gather(rows["shops"]),
        **spelled(rows, random),
        label=pl.lit(1, pl.Int8),
    )
