"""A partition's card state, kept in the same-numbered partition of a compacted topic."""

import time
from collections.abc import Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field

import msgspec
import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.changelog import Restorer, StoredCardState
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetcher
from fraudscore.stream.kafka.wire.offsets import EARLIEST, LATEST, list_offsets
from fraudscore.stream.kafka.wire.writer import TRANSACTION_TIMEOUT_MS

FORMAT = 2
CHECKPOINT_KEY = b"checkpoint"
# By then Kafka has aborted any transaction that it knows of. A new session ends one that it has forgotten.
BLOCKED_SECONDS = TRANSACTION_TIMEOUT_MS / 1000 + 15
SEGMENT_SECONDS = 600

# Only closed segments are compacted, so short ones keep the topic, and recovery, close to the live state.
TOPIC_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 << 20),
    "segment.ms": str(SEGMENT_SECONDS * 1000),
    "delete.retention.ms": str(60 * 60_000),
    "min.cleanable.dirty.ratio": "0.3",
    "max.message.bytes": "1048588",
}


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    """What the state was built from. It is written in every transaction that changes the state."""

    format: int = FORMAT
    topic: str
    offset: int  # The state holds the partition's events before this one.
    file_row: int | None = None  # While warming from files is unfinished, the row to go on from.
    topic_id: str | None = None


@dataclass(slots=True)
class PartitionState:
    partition: int
    cards: StoredCardState
    checkpoint: Checkpoint | None
    # Since when the partition's open segment may have held records that make older ones obsolete.
    quiet_since: float | None = field(default_factory=time.monotonic)

    @property
    def due(self) -> bool:
        """Whether to save although no event has come.

        A broker closes a segment only when it appends, so compacting a quiet partition takes one more record.
        """
        waited = self.quiet_since is not None and time.monotonic() - self.quiet_since > SEGMENT_SECONDS + 1
        return self.checkpoint is not None and (self.cards.migrating or waited)

    def save(self, builder: BatchBuilder, checkpoint: Checkpoint) -> None:
        """The cards change only if the checkpoint moves, so an equal checkpoint means equal state."""
        if checkpoint == self.checkpoint and not self.due:
            return
        self.quiet_since = time.monotonic() if checkpoint != self.checkpoint or self.cards.migrating else None
        self.checkpoint = checkpoint
        keys, values = zip(
            *self.cards.changes(), (CHECKPOINT_KEY, msgspec.json.encode(checkpoint)), strict=True
        )
        builder.add_to(np.full(len(keys), self.partition), Blobs.of(keys), Blobs.of(values))


async def restore(
    cluster: Cluster, topic: str, partitions: Iterable[int], progressed: Callable[[], None]
) -> dict[int, PartitionState]:
    """Call this after reading the group's stable offsets, when no earlier owner can commit any more."""
    restorers = {partition: Restorer() for partition in partitions}
    checkpoints: dict[int, bytes | None] = {}
    starts = await list_offsets(cluster, topic, restorers, EARLIEST)
    # The last stable offset could lie before a committed transaction, behind one that will be aborted.
    ends = await list_offsets(cluster, topic, restorers, LATEST, stable=False)
    moved_at = time.monotonic()
    async with aclosing(aiter(Fetcher(cluster, topic, starts, ends))) as fetches:
        async for fetched in fetches:
            for partition, records in fetched.records.by_partition():
                pairs = list(zip(records.keys.tolist(), records.values.tolist(), strict=True))
                restorers[partition].feed((key, value) for key, value in pairs if key)
                checkpoints.update((partition, value) for key, value in pairs if key == CHECKPOINT_KEY)
            if fetched.positions:
                progressed()
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > BLOCKED_SECONDS:
                raise BrokerError(f"restore card state from topic {topic}", None, "a transaction stays open")
    return {
        partition: PartitionState(partition, restorer.finish(), _read(topic, checkpoints.get(partition)))
        for partition, restorer in restorers.items()
    }


def _read(topic: str, value: bytes | None) -> Checkpoint | None:
    if value is None:
        return None
    try:
        checkpoint = msgspec.json.decode(value, type=Checkpoint)
    except msgspec.MsgspecError:
        checkpoint = None
    if checkpoint is None or checkpoint.format > FORMAT:
        raise FraudscoreError(
            f"the card state in topic {topic} is damaged, or was written by a newer release"
        )
    return checkpoint
