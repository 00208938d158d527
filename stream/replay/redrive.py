"""Sending dead letters back to the topic that they came from, each at most once.

How far this has come is kept in a compacted topic, and written in the same transaction as the events. A
consumer group's offsets would not do: they expire after a week, and old letters would then be sent again.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import aclosing
from dataclasses import dataclass, field

import msgspec
import numpy as np

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import latest_values, open_cluster, resolve
from fraudscore.stream.kafka.records.building import BatchBuilder, RecordBatch
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.headers import decode_headers, select_headers
from fraudscore.stream.kafka.sending import builder_for, commit
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group
from fraudscore.stream.kafka.wire.receipts import Receipt, UnrecordedError
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.replay.publishing import MARK
from fraudscore.stream.scoring.outbox import OWN_HEADERS, original_keys

FORMAT_VERSION = 1
PARTITION = re.compile("[0-9]{1,9}")


class Mark(msgspec.Struct, frozen=True):
    """The last letter dealt with. Its time tells it from one at that offset in a topic made anew."""

    offset: int
    time_ms: int


class RedriveLog(msgspec.Struct):
    """For each partition of the dead-letter topic, a mark for each reason."""

    version: int = FORMAT_VERSION
    marks: dict[int, dict[str, Mark]] = {}
    receipt: Receipt | None = None

    def claim(self, letters: Records, row: int, reason: str) -> bool:
        """Note a letter as dealt with. False if it already was."""
        offset, time_ms = int(letters.offsets[row]), int(letters.timestamps[row])
        marks = self.marks.setdefault(int(letters.partitions[row]), {})
        last = marks.get(reason, Mark(-1, -1))
        if offset <= last.offset and time_ms <= last.time_ms:
            return False
        marks[reason] = Mark(offset, max(time_ms, last.time_ms))
        return True


class _Versioned(msgspec.Struct):
    version: int


@dataclass
class Redriven:
    sent: Counter[str] = field(default_factory=Counter)  # By reason.
    waiting: Counter[str] = field(default_factory=Counter)  # By reason: those that weren't asked for.
    sent_before: int = 0
    foreign: int = 0  # Letters from other topics or from replays, and records that are no dead letters.
    too_large: int = 0


async def redrive(
    connection: Connection,
    dead_letters: str,
    target: str,
    reasons: Collection[str] = (),
    dry_run: bool = False,
) -> Redriven:
    """Send the letters that came from `target`, and have one of `reasons` if any are given."""
    if dead_letters == target:
        raise UsageError("--dead-letter and --input must be different topics")
    await topics.require(connection, target)
    log_topic, counts = f"{dead_letters}-redriven", Redriven()
    async with open_cluster(connection, dead_letters) as cluster:
        writer = TransactionalWriter(cluster, f"fraudscore-redrive-{dead_letters}", (target, log_topic))
        if not dry_run:
            await topics.ensure(connection, log_topic, 1, {"cleanup.policy": "compact"})
            await writer.start()  # This settles an interrupted run, so it comes before its log is read.
        known = await topics.partition_count(connection, log_topic)
        sent_log = await _read_log(cluster, log_topic, target) if known else RedriveLog()
        if not dry_run:
            await _resume(writer, log_topic, target, sent_log)
        events = await builder_for(connection, target)
        span = await resolve(cluster, dead_letters)
        async with aclosing(span.read(cluster, f"reading {dead_letters}")) as fetches:
            async for fetched in fetches:
                _select(fetched.records, reasons, sent_log, events, counts)
                if (batches := events.take()) and not dry_run:
                    await _commit(writer, log_topic, target, sent_log, batches)
        await writer.settle()
    return counts


async def _resume(writer: TransactionalWriter, log_topic: str, target: str, sent_log: RedriveLog) -> None:
    """It commits even with nothing lost, so that a receipt precedes this run's events."""
    try:
        lost = await writer.lost(sent_log.receipt, [target])
    except UnrecordedError as error:
        await _commit(writer, log_topic, target, sent_log, [])
        await writer.settle()
        raise FraudscoreError(f"{error}. Another run will send those events a second time") from None
    await _commit(writer, log_topic, target, sent_log, lost)


async def _commit(
    writer: TransactionalWriter, log_topic: str, target: str, sent_log: RedriveLog, batches: list[RecordBatch]
) -> None:
    sent_log.receipt, notes = writer.receipt(), BatchBuilder(log_topic, 1)
    notes.add(Blobs.of([target.encode()]), Blobs.of([msgspec.json.encode(sent_log)]))
    await commit(writer, [*batches, *notes.take()], Group(""), {})


async def _read_log(cluster: Cluster, topic: str, target: str) -> RedriveLog:
    newest = (await latest_values(cluster, topic)).get(target.encode())
    if newest is None:
        return RedriveLog()
    try:
        if msgspec.json.decode(newest, type=_Versioned).version > FORMAT_VERSION:
            raise FraudscoreError(f"the topic {topic} was written by a newer release of fraudscore")
        return msgspec.json.decode(newest, type=RedriveLog)
    except msgspec.DecodeError:
        raise FraudscoreError(f"the topic {topic} holds something other than a record of redrives") from None


def _select(
    letters: Records, reasons: Collection[str], sent_log: RedriveLog, events: BatchBuilder, counts: Redriven
) -> None:
    """Add the letters that are due to `events`, each on its old partition, where its card's history is."""
    columns = original_keys(letters), letters.values, select_headers(letters.headers, OWN_HEADERS, keep=False)
    fits = events.fits(*columns)
    homes = np.full(len(letters), -1)
    for row, encoded in enumerate(letters.headers.tolist()):
        said = {
            name: (value or b"").decode(errors="replace") for name, value in decode_headers(encoded or b"")
        }
        reason, home = (
            said.get("fraudscore-reason", "").partition(":")[0],
            said.get("fraudscore-partition", ""),
        )
        # What a replay couldn't score, the live worker may well have scored.
        if said.get("fraudscore-topic") != events.topic or not PARTITION.fullmatch(home) or MARK in said:
            counts.foreign += 1
        elif reasons and reason not in reasons:
            counts.waiting[reason] += 1
        elif "fraudscore-truncated" in said or not fits[row]:
            counts.too_large += 1
        elif sent_log.claim(letters, row, reason):
            counts.sent[reason] += 1
            homes[row] = int(home) % events.partitions
        else:
            counts.sent_before += 1
    due = np.flatnonzero(homes >= 0)
    events.add_to(homes[due], *(column.take(due) for column in columns))
