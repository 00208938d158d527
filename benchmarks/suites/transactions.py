"""Raw transactions: the worker with card state, the state's size and recovery, features, and retraining."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.agreement import check_verdicts, decode_verdict
from benchmarks.backlog import Pace, follow, steady_pace
from benchmarks.contenders import KAFKA_STREAMS, QUIX, WORKER
from benchmarks.figures import Figure, ratio
from benchmarks.inputs import transactions as inputs
from benchmarks.inputs.models import export, trained
from benchmarks.peers.exported import Verdict
from benchmarks.processes import fraudscore, run, running
from benchmarks.race import Race
from benchmarks.suites.summaries import against_streams
from benchmarks.workbench import Workbench, timed
from fraudscore.model import load
from fraudscore.trainer import Source, read_history
from fraudscore.trainer.dataset.transactions import evaluation_matrix
from fraudscore.trainer.simulation.payments import Scenario


def model_of(bench: Workbench, data: inputs.Transactions) -> Path:
    ignored = ("--ignore", "category") if "category" in pl.read_parquet_schema(data.table) else ()
    name = f"{data.table.parent.name}-{data.table.stem}"
    return trained(bench, name, *data.arguments, *ignored, "--k", 8, depth=6)


def scored(bench: Workbench, model: Path, table: Path) -> dict[int | str, Verdict]:
    output = bench.scratch / "expected.jsonl"
    run(fraudscore("score", model, table), output)
    return {verdict.id: verdict for verdict in map(decode_verdict, output.read_bytes().splitlines())}


@contextmanager
def transaction_race(bench: Workbench, model: Path, events: Path, checked: int) -> Iterator[Race]:
    table = pl.read_parquet(events)
    export(model, table["location"].unique().cast(pl.String).to_list())
    with bench.kafka.topic(4) as topic:
        count = bench.kafka.fill(topic, inputs.records(table, load(model).kind.columns.names))
        yield Race(bench.kafka, topic, count, model, scored(bench, model, events).get, checked)


def against_kafka_streams(race: Race) -> Generator[Figure, None, Pace]:
    # Histories lengthen as a run goes on, so these two get the same events.
    ours, streams = race.take_turns(WORKER, KAFKA_STREAMS, to_the_end=True)
    yield from (ours.rate, ours.cpu_rate, ours.memory)
    yield from against_streams(ours, streams, per_cpu=None)
    return ours


def against_peers(race: Race) -> Iterator[Figure]:
    ours = yield from against_kafka_streams(race)
    quix = race.run(QUIX)
    yield from (quix.rate, quix.cpu_rate, quix.memory)
    yield ratio("fraudscore over Quix Streams", ours.rate, quix.rate, at_least=10)


def handbook(bench: Workbench) -> Iterator[Figure]:
    data = inputs.handbook(bench)
    with transaction_race(bench, model_of(bench, data), data.table, checked=2_000_000) as race:
        yield from against_peers(race)


def simulated(bench: Workbench) -> Iterator[Figure]:
    data = inputs.simulated(bench, Scenario(bench.sized(2_000_000, least=10_000)))
    with transaction_race(bench, model_of(bench, data), data.table, checked=200_000) as race:
        yield from against_peers(race)


def sparkov(bench: Workbench) -> Iterator[Figure]:
    """With the default model. The events carry no coordinates, which the peer takes from their locations."""
    table = pl.read_parquet(bench.dataset("sparkov/transactions.parquet")).rename({"merchant": "location"})
    table = table.head(bench.sized(len(table), least=60_000))
    early, events = bench.scratch / "sparkov-early.parquet", bench.scratch / "sparkov.parquet"
    table.filter(pl.col("time") < inputs.SPARKOV_TEST_FROM).write_parquet(early)
    table.drop("latitude", "longitude").write_parquet(events)
    model = trained(bench, "sparkov", early, depth="auto")
    with transaction_race(bench, model, events, checked=200_000) as race:
        yield from against_kafka_streams(race)


def handbook_features(bench: Workbench) -> Iterator[Figure]:
    data = inputs.handbook(bench)
    model = load(model_of(bench, data))
    history = read_history(Source(data.table), model)
    rows = np.arange(len(history.events))
    seconds, _ = timed("", lambda: evaluation_matrix(model, history, rows), 3)
    yield Figure(f"{len(model.kind.names)} features of {len(rows):,} rows", seconds.samples, "s", at_most=3)


def earlier_months(bench: Workbench) -> inputs.Transactions:
    return inputs.simulated(bench, Scenario(50_000, start=datetime(2025, 9, 1, tzinfo=UTC)))


def million_cards(bench: Workbench) -> Iterator[Figure]:
    """The worker is killed, and the next one must score a few more events with their cards' whole history."""
    data, kafka, cards = earlier_months(bench), bench.kafka, bench.sized(1_000_000, least=1000)
    model = model_of(bench, data)
    table = inputs.ten_for_each_card(cards, pl.read_csv(data.locations)["location"])
    probed = table.filter(pl.col("card") < 500)
    probes = probed.tail(500).with_columns(pl.col("id") + len(table), pl.col("time").dt.offset_by("1d"))
    pl.concat([probed, probes]).write_parquet(bench.scratch / "probed.parquet")
    expected = scored(bench, model, bench.scratch / "probed.parquet")
    with kafka.topic(4) as topic, kafka.route(topic) as route:
        count = kafka.fill(topic, inputs.records(table))
        with running(WORKER.command(model, route)) as first:
            pace = steady_pace("worker", follow(kafka, route.group, [first], count), [first])
        yield from (pace.rate, pace.cpu_rate, Figure("worker", pace.memory.samples, "MB", at_most=1000))
        with kafka.reader(route.output, from_start=False) as reader:
            count = kafka.fill(topic, inputs.records(probes))
            with running(WORKER.command(model, route)) as second:
                follow(kafka, route.group, [second], count)
                seconds = time.perf_counter() - second.started
            verdicts = [decode_verdict(message.value() or b"") for message in reader.consume(len(probes), 10)]
    check_verdicts("the recovered worker", ((verdict, expected.get(verdict.id)) for verdict in verdicts))
    yield Figure("from a new worker's start to verdicts on every partition", [seconds], "s", at_most=30)
    yield Figure("the recovered worker", [second.peak_mb], "MB", at_most=1000)


def retrain(bench: Workbench) -> Iterator[Figure]:
    """The registry holds a model already, so the comparison with it is timed too."""
    registry = ("--registry", bench.scratch / "registry")
    run(fraudscore("retrain", *earlier_months(bench).arguments, *registry))
    rows = bench.sized(10_000_000, least=20_000)
    data = inputs.simulated(bench, Scenario(rows))
    usage = run(fraudscore("retrain", *data.arguments, *registry), statuses=(0, 4))
    yield Figure(f"{rows:,} transactions", [usage.seconds], "s", at_most=120)
    yield Figure(f"{rows:,} transactions", [usage.peak_mb], "MB", at_most=4000)
