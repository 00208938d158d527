"""Transactions with three entities: the worker beside Kafka Streams, two workers beside one, and latency."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from confluent_kafka import Producer

from benchmarks.agreement import check_verdicts, decode_verdict
from benchmarks.backlog import PATIENCE_SECONDS, Pace, follow
from benchmarks.contenders import FOR_THROUGHPUT, WORKER, kafka_streams
from benchmarks.figures import Figure, ratio
from benchmarks.inputs.models import export, trained
from benchmarks.peers.exported import KnownFraud
from benchmarks.processes import Program, running
from benchmarks.race import Race
from benchmarks.suites.latency import RATES, SLICE_SECONDS, SLICES, delays
from benchmarks.suites.summaries import against_streams
from benchmarks.suites.transactions import scored
from benchmarks.topics import Record, Route
from benchmarks.workbench import Workbench
from fraudscore.model import load
from fraudscore.model.features.entities.keys import entity_keys
from fraudscore.model.features.transaction.kind import TransactionKind, known_group
from fraudscore.trainer.simulation.exports import ISO_TIME, write_simulation
from fraudscore.trainer.simulation.payments import Scenario, simulate

ENTITIES = ("device", "email", "ip")
FIELDS = ("id", "card", "time", "location", "amount", *ENTITIES)
# Each of its four stages waits for a commit of the one before.
STREAMS = kafka_streams("Kafka Streams", FOR_THROUGHPUT | {"commit.interval.ms": 200})
PEER_STRETCHES = 4  # The first warms the JVM.


def _simulated(bench: Workbench, rows: int) -> tuple[Path, Path]:
    """The peer reads no IPv6, so those addresses become plain text."""

    def write(path: Path) -> None:
        write_simulation(simulate(Scenario(rows, entities=True)), path, "parquet")
        table = pl.read_parquet(path / "transactions.parquet", columns=[*FIELDS, "label"])
        table.with_columns(pl.col("ip").str.replace_all(":", "-")).write_parquet(path / "plain.parquet")

    folder = bench.kept(f"entities-{rows}", write)
    return folder / "plain.parquet", folder / "locations.csv"


def _records(table: pl.DataFrame) -> Iterator[Record]:
    for part in table.select(FIELDS).iter_slices(100_000):
        events = part.with_columns(pl.col("time").dt.strftime(ISO_TIME)).write_ndjson().encode()
        yield from zip(part["card"].cast(pl.Binary).to_list(), events.splitlines(), strict=True)


def _export(model: Path, table: pl.DataFrame) -> None:
    kind = load(model).kind
    assert isinstance(kind, TransactionKind) and set(kind.columns.entities) == set(ENTITIES)
    names, tables = kind.columns.entities, []
    for name in names:
        values, known = table[name].drop_nulls().str.to_lowercase().unique().to_list(), kind.tables[name]
        texts = dict(zip(entity_keys(values).tolist(), values, strict=True))
        rows = zip(known.locations.tolist(), known.figures.tolist(), known.times.tolist(), strict=True)
        tables.append({texts[key]: KnownFraud(figures, *times) for key, figures, times in rows})
    layout = {"names": names, "tables": tables, "first": kind.spans["entities"].start}
    layout["known"] = [kind.spans[known_group(name)].start for name in names]
    exported = export(model, table["location"].unique().to_list())
    Path(f"{exported}.entities").write_bytes(msgspec.json.encode(layout))


def _streams_pace(race: Race, table: pl.DataFrame) -> Pace:
    """On one partition, since on more the repartitions would reorder events and change the verdicts.

    Its first stage can run far ahead of its last, so whole stretches are timed, each from its commit.
    """
    kafka, size = race.kafka, -(-len(table) // PEER_STRETCHES)
    rates, cpu_rates = [], []
    with kafka.topic(1) as topic, kafka.route(topic) as route:
        command = ["EntityPeer" if part == "Peer" else part for part in STREAMS.command(race.model, route)]
        producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic, "log_level": 3})
        producer.init_transactions()
        with running(command) as program:
            for part in table.iter_slices(size):
                producer.begin_transaction()
                for count, (key, value) in enumerate(_records(part), 1):
                    producer.produce(topic, value, key)
                    if not count % 50_000:
                        producer.flush()
                producer.commit_transaction()
                started, cpu = time.perf_counter(), program.cpu_seconds()
                _await_verdict(race, route, program, part["id"][-1])
                rates.append(len(part) / (time.perf_counter() - started))
                cpu_rates.append(len(part) / max(program.cpu_seconds() - cpu, 0.01))
        found = (decode_verdict(it.value() or b"") for it in islice(kafka.read(route.output), race.checked))
        check_verdicts(STREAMS.name, ((verdict, race.expected(verdict.id)) for verdict in found))
    name = STREAMS.name
    figures = Figure(name, rates[1:], "events/s"), Figure(name, cpu_rates[1:], "events/CPU s")
    return Pace(*figures, Figure(name, [program.peak_mb], "MB"), 1)


def _await_verdict(race: Race, route: Route, program: Program, id: int) -> None:
    """Ids count from 0, and a commit takes an offset too, so the output is at least this long by then."""
    done, moved = 0, time.perf_counter()
    while done <= id:
        time.sleep(0.02)
        program.check_running()
        if (length := race.kafka.length(route.output)) > done:
            done, moved = length, time.perf_counter()
        elif time.perf_counter() - moved > PATIENCE_SECONDS:
            raise program.failure()


@dataclass(frozen=True)
class _Live:
    """Payments like the table's that follow it at `rate`. Each has a card of its own, which tells its row."""

    table: pl.DataFrame
    rate: int
    after_seconds: int

    def records(self, count: int) -> Iterator[Record]:
        row = pl.int_range(count)
        later = pl.duration(seconds=self.after_seconds + row // self.rate)
        rows = self.table.sample(count, with_replacement=True, seed=0)
        changes = {"id": row + len(self.table), "time": pl.col("time").max() + later}
        return _records(rows.with_columns(card=pl.format("n{}", row), **changes))


def _slowest(bench: Workbench, name: str, model: Path, table: pl.DataFrame) -> list[Figure]:
    """The 99th percentile at each rate, after a backlog that fills the state. The first slice is left out."""
    kafka, found = bench.kafka, []
    with kafka.topic(4) as topic, kafka.route(topic) as route:
        backlog = kafka.fill(topic, _records(table))
        with running(WORKER.command(model, route)) as program:
            follow(kafka, route.group, [program], backlog)
            for turn, rate in enumerate(RATES):
                size, live = bench.sized(rate * SLICE_SECONDS, least=rate // 2), _Live(table, rate, 60 * turn)
                taken = delays(kafka, route, live, rate, size * (SLICES + 1))  # type: ignore[arg-type]
                slices = np.percentile(taken.reshape(-1, size)[1:], 99, axis=1).tolist()
                found.append(Figure(f"{name}, {rate:,}/s, p99", slices, "ms"))
    return found


def entities(bench: Workbench) -> Iterator[Figure]:
    path, locations = _simulated(bench, bench.sized(1_200_000, least=20_000))
    table, head = pl.read_parquet(path), bench.scratch / "entities.parquet"
    table.head(200_000).write_parquet(head)
    table.head(200_000).drop(ENTITIES).write_parquet(bare := bench.scratch / "no-entities.parquet")
    options, named = ("--locations", locations, "--k", 8), [f"--entity={name}" for name in ENTITIES]
    model = trained(bench, "entities", head, *options, *named, depth=6)
    plain = trained(bench, "no-entities", bare, *options, depth=6)
    _export(model, table)
    with bench.kafka.topic(4) as topic:
        count = bench.kafka.fill(topic, _records(table))
        race = Race(bench.kafka, topic, count, model, scored(bench, model, path).get, checked=200_000)
        one, two = (race.run(replace(WORKER, copies=copies), to_the_end=True) for copies in (1, 2))
    yield from (one.rate, one.cpu_rate, one.memory)
    yield from against_streams(one, _streams_pace(race, table), per_cpu=None)
    yield Figure("two workers", two.rate.samples, two.rate.unit)
    yield Figure("the busier worker's share of the CPU time", [two.busiest_share], "")
    yield ratio("two workers over one", two.rate, one.rate)
    yield ratio("CPU for each event, two workers over one", one.cpu_rate, two.cpu_rate)
    recent = table.tail(200_000)
    without = _slowest(bench, "no entities", plain, recent)
    for rate, base, ours in zip(RATES, without, _slowest(bench, "entities", model, recent), strict=True):
        yield from (base, ours)
        yield Figure(f"what entities add to p99 at {rate:,}/s", [ours.value - base.value], "ms", at_most=10)
