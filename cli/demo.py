"""The whole product in one run: the real `train` and `worker` commands, on simulated data."""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fraudscore.cli.views.verdicts import reason_text
from fraudscore.files import Source, read_messages
from fraudscore.model import progress
from fraudscore.model.decision.verdicts import Verdict
from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.embedded import embedded_broker
from fraudscore.stream.kafka.ranges import Bound, read_values
from fraudscore.stream.kafka.records.headers import decode_headers
from fraudscore.stream.kafka.sending import Keyed, send
from fraudscore.stream.monitoring.following import Tally, follow
from fraudscore.trainer.simulation.attacks import CardTesting
from fraudscore.trainer.simulation.injecting import attack_on
from fraudscore.trainer.simulation.payments import Scenario, simulate

log = logging.getLogger(__name__)

ROWS, DAYS, TOWNS, STREAMED = 60_000, 90, 8, 10_000
ATTACK = CardTesting(cards=500, minutes=15)
ALERTS_SHOWN = 3
PATIENCE_SECONDS = 180
EVENTS, VERDICTS, DEAD_LETTERS, GROUP = "transactions", "verdicts", "dead-letters", "demo"
BAD_EVENT = (
    b'{"id": "bad", "card": "c1", "time": "2026-04-01T00:00:00Z", "location": "m1", "amount": "a lot"}'
)

TRAIN = f"train history.csv --locations locations.csv --k {TOWNS} --out model.joblib"
WORKER = (
    f"worker model.joblib --warm history.csv --input {EVENTS} --output {VERDICTS} "
    f"--dead-letter {DEAD_LETTERS} --group {GROUP} --metrics-port 0"
)


@dataclass(frozen=True)
class _Command:
    name: str
    process: subprocess.Popen[bytes]
    log_path: Path

    def failure(self, what: str = "failed") -> FraudscoreError:
        return FraudscoreError(f"the demo's {self.name} command {what}:\n{self.log_path.read_text()}")


def run(seed: int) -> None:
    logging.getLogger(progress.__name__).setLevel(logging.WARNING)
    topics = EVENTS, VERDICTS, DEAD_LETTERS, f"{GROUP}-card-state", f"{GROUP}-bookmarks"
    with tempfile.TemporaryDirectory() as name, embedded_broker(*topics) as broker:
        folder, connection = Path(name), Connection(broker)
        stream = _simulate(folder, seed)
        log.info("Training on the first %s (a first run also compiles)...", f"{ROWS - STREAMED:,}")
        with _start(TRAIN, folder) as training:
            _send(connection, folder / "stream.csv")
            # While training takes one core, reading back compiles on another what the worker will need.
            list(read_values(connection, EVENTS))
            if training.process.wait():
                raise training.failure()
        log.info("Streaming the other %s through a Faust worker on an embedded broker...", f"{STREAMED:,}")
        with _start(f"{WORKER} --broker {broker}", folder) as worker:
            alerts, verdicts, letters = asyncio.run(_collect(connection, worker))
        _report(stream, alerts, verdicts, letters)


def _simulate(folder: Path, seed: int) -> pl.DataFrame:
    """Write the files, and return the transactions to be streamed, with their labels."""
    log.info("Simulating %s card transactions in %d towns...", f"{ROWS:,}", TOWNS)
    world = simulate(Scenario(rows=ROWS - ATTACK.cards, days=DAYS, towns=TOWNS, seed=seed, entities=True))
    rows, usual = world.transactions.drop("email", "bin"), STREAMED - ATTACK.cards
    attack = attack_on(world, ATTACK, rows["time"][-usual // 2], len(rows), seed).select(rows.columns)
    stream = pl.concat([rows.tail(usual), attack]).sort("time", maintain_order=True)
    rows.head(-usual).write_csv(folder / "history.csv")
    world.locations.write_csv(folder / "locations.csv")
    stream.drop("label").write_csv(folder / "stream.csv")
    return stream


@contextmanager
def _start(arguments: str, folder: Path) -> Iterator[_Command]:
    # Settings for the user's own cluster must not reach these commands.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FRAUDSCORE_")}
    name, *rest = arguments.split()
    log_path = folder / f"{name}.log"
    with log_path.open("w") as output:
        command = [sys.executable, "-m", "fraudscore.cli", name, *rest]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        yield _Command(name, process, log_path)
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _send(connection: Connection, path: Path) -> None:
    batches: list[Keyed] = [(batch.keys, batch.values) for batch in read_messages(Source(path))]
    asyncio.run(send(connection, EVENTS, [([b"c1"], [BAD_EVENT]), *batches]))


async def _collect(connection: Connection, worker: _Command) -> tuple[list[Verdict], int, list[str]]:
    """The alerts, the number of verdicts, and the dead letters' reasons, once every event has its answer."""
    alerts, tally, letters = list[Verdict](), Tally(), list[str]()
    deadline, first = time.monotonic() + PATIENCE_SECONDS, Bound(0, is_time=False)

    def check_worker() -> None:
        if worker.process.poll() is not None:
            raise worker.failure()
        if time.monotonic() > deadline:
            raise worker.failure("stalled")

    async with aclosing(follow(connection, VERDICTS, first)) as batches:
        while tally.verdicts < STREAMED:
            check_worker()
            alerts += tally.add(await anext(batches))
    async with aclosing(follow(connection, DEAD_LETTERS, first)) as batches:
        while not letters:
            check_worker()
            for encoded in (await anext(batches)).headers.tolist():
                letters.append((dict(decode_headers(encoded or b""))["fraudscore-reason"] or b"").decode())
    return alerts, tally.verdicts, letters


def _report(stream: pl.DataFrame, alerts: list[Verdict], verdicts: int, letters: list[str]) -> None:
    # One example for each leading reason shows more than the highest scores, which are all alike.
    examples: dict[str, Verdict] = {}
    for alert in sorted(alerts, key=lambda alert: (-alert.score, alert.id)):
        examples.setdefault(alert.reasons[0].feature if alert.reasons else "", alert)
    print()
    for alert in list(examples.values())[:ALERTS_SHOWN]:
        row = stream.row(by_predicate=pl.col("id") == alert.id, named=True)
        event = "{time:%Y-%m-%d %H:%M}  card {card} pays {amount:.2f} at {location}".format(**row)
        print(f"{event}  ->  {alert.verdict}, score {alert.score:.2f}")
        for reason in alert.reasons:
            print(f"    {reason.contribution:+.1f}  {reason_text(reason)}")
    frauds = set(stream.filter(pl.col("label") == 1)["id"])
    caught = sum(alert.id in frauds for alert in alerts)
    print(f"\n{len(stream) + 1:,} events became {verdicts:,} verdicts and {len(letters)} dead letter")
    print(f"    {letters[0]}")
    attack = stream.sort("id").tail(ATTACK.cards)["id"]
    stopped = attack.is_in([alert.id for alert in alerts])
    print(f"A thief tried {len(attack)} stolen cards from one address, and {stopped.sum()} were flagged")
    print(f"{len(alerts):,} alerts caught {caught:,} of the {len(frauds):,} simulated frauds")
