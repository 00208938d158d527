"""What a list of a million values costs: in the worker's scoring step, and to change."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.figures import Figure, agree
from benchmarks.processes import fraudscore, run
from benchmarks.workbench import Workbench, timed
from fraudscore.model import Scorer
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.storage.list_editing import Entries, ListEditor
from fraudscore.model.storage.list_files import now_ms
from fraudscore.model.storage.registry import Registry
from fraudscore.model.storage.rule_sets import under
from fraudscore.trainer import Settings, Source, read_history, train
from fraudscore.trainer.simulation.payments import Scenario, simulate

BATCH = 10_000


def _step(scorer: Scorer, events: list[bytes]) -> tuple[float, int]:
    """Processor seconds from JSON to JSON, and the hits. A worker also has Kafka to talk to."""
    cards, hits, started = CardState(), 0, time.thread_time()
    for start in range(0, len(events), BATCH):
        scorer.model.policy.lists.refresh()
        batch = scorer.decode(events[start : start + BATCH])
        verdicts = scorer.score(batch, cards.admit(batch), np.full(len(batch), now_ms()))
        verdicts.json_lines()
        hits += int(np.count_nonzero(verdicts.fired >= 0))
    return time.thread_time() - started, hits


def million(bench: Workbench) -> Iterator[Figure]:
    table = simulate(Scenario(rows=bench.sized(100_000, least=20_000))).transactions
    table = table.select("id", "card", "time", "location", "amount", "label")
    model = train(read_history(Source(table)), Settings(rounds=300, depth=1))
    table = table.with_columns(device=pl.format("device-{}", pl.int_range(pl.len())))
    events = table.drop("label").write_ndjson().encode().splitlines()
    registry, others = Registry(bench.scratch / "lists"), range(bench.sized(1_000_000, least=1000))
    with registry.locked() as writer:
        writer.promote(writer.add(model))
    values = [table["card"][0], table["device"][0], *map("other-{}".format, others)]
    ListEditor(registry, "long").add(Entries.of(values))
    scorers = {"no list": Scorer(model)}
    for field in ("card", "device"):
        rule = Rule("listed", "fraud", {field: Condition(in_list="long")})
        scorers[field] = Scorer(under(model, (rule,), registry.lists()))
    rounds = [{name: _step(scorer, events) for name, scorer in scorers.items()} for _ in range(12)][1:]
    for field in ("card", "device"):
        agree(rounds[0][field][1] == (table[field] == table[field][0]).sum(), "the list missed an event")
        costs = [100 * (each[field][0] / each["no list"][0] - 1) for each in rounds]
        yield Figure(f"added to the scoring step by a list on `{field}`", costs, "%", at_most=10)
    command = fraudscore("list", "add", registry.folder, "long", "one more")
    yield timed("`list add` of one value", lambda: run(command, bench.scratch / "said"), 3)[0]
