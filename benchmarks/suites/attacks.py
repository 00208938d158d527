"""How much of an attack that spans cards is flagged, with entities and without. All the data is simulated.

Each model trains on 60 days, whose attacks have about 40 cards each. Larger ones are added to the next 30.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from benchmarks.figures import Figure
from benchmarks.workbench import Workbench
from fraudscore.files import BadRows
from fraudscore.model.arrays import Bools
from fraudscore.model.decision.scorer import Scorer
from fraudscore.trainer import Settings, Source, read_history, train
from fraudscore.trainer.evaluation.scoring import score_batches
from fraudscore.trainer.simulation.attacks import CardTesting, Ring
from fraudscore.trainer.simulation.injecting import attack_on
from fraudscore.trainer.simulation.payments import Scenario, simulate

ENTITIES = ("ip", "device", "email", "bin")
SEEDS = (101, 102, 103)
ATTACKS: Mapping[str, CardTesting | Ring] = {
    "2,000 cards in 15 minutes from one address": CardTesting(2000, 15),
    "1,000 cards in 2 hours from one device": CardTesting(1000, 120, 5, addresses=0, devices=1),
    "1,500 cards in 10 minutes from 8 addresses": CardTesting(1500, 10, 1, addresses=8),
    "800 cards in 20 minutes, one email, everyday amounts": CardTesting(800, 20, 30, addresses=0, emails=1),
    "600 cards in 30 minutes, one address, everyday amounts": CardTesting(600, 30, 25),
    "500 cards in 20 hours from one address": CardTesting(500, 1200),
    "1,000 cards in 15 minutes that share only the shop": CardTesting(1000, 15, addresses=0),
    "a ring's 400 payments in 2 days": Ring(400, days=2, members=3, usual_amount=80),
}


def flagged(past: pl.DataFrame, stream: pl.DataFrame, entities: Sequence[str]) -> Bools:
    unused = [name for name in ENTITIES if name not in entities]
    model = train(read_history(Source(past, entities=entities, ignore=unused)), Settings())
    batches = score_batches(Scorer(model), Source(stream, warm=[past]), BadRows())
    return np.concatenate([verdicts.fraud for verdicts in batches])


def trial(
    rows: int, seed: int, shapes: Mapping[str, CardTesting | Ring]
) -> Iterator[tuple[str, float, float]]:
    """The percentage of each attack, and last of the clean payments, flagged with entities and without."""
    scenario = Scenario(rows, days=90, seed=seed, entities=True)
    world, cut = simulate(scenario), scenario.start + timedelta(days=60)
    past, rest = (world.transactions.filter(side) for side in (pl.col("time") < cut, pl.col("time") >= cut))
    parts = [rest.with_columns(part=pl.when(pl.col("label") == 0).then(pl.lit("clean")))]
    for number, (name, attack) in enumerate(shapes.items(), 1):
        start = cut + timedelta(days=3 * number, hours=(7 * number + seed) % 24)
        payments = attack_on(world, attack, start, number * 10**9, seed * 100 + number)
        parts.append(payments.with_columns(part=pl.lit(name)))
    stream = pl.concat(parts).sort("time", maintain_order=True)
    both = [flagged(past, stream.drop("part", "label"), entities) for entities in (ENTITIES, ())]
    for name in *shapes, "clean":
        own = stream["part"].eq_missing(name).to_numpy()
        yield name, 100 * both[0][own].mean(), 100 * both[1][own].mean()


def attacks(bench: Workbench) -> Iterator[Figure]:
    trials = [trial(bench.sized(150_000, least=20_000), seed, ATTACKS) for seed in SEEDS]
    for results in zip(*map(list, trials), strict=True):
        (name, *_), with_entities, without = zip(*results, strict=True)
        if name == "clean":
            yield Figure("false alerts with entities", with_entities, "%")
            rise = np.subtract(with_entities, without).tolist()
            yield Figure("false alerts, with entities less without", rise, "% of clean", at_most=0.1)
        else:
            yield Figure(name, with_entities, "% flagged", at_least=95)
            yield Figure("  the same without entities", without, "% flagged")
