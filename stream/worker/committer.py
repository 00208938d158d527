"""What has been scored since the last commit, and the commit that makes it count."""

import asyncio
from collections.abc import Iterable, Mapping

import msgspec

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.offsets import Group, Position
from fraudscore.stream.kafka.wire.writer import Place, Writer
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.outbox import Outbox
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.step import Scored
from fraudscore.stream.waiting import set_within
from fraudscore.stream.worker.settings import Settings
from fraudscore.stream.worker.state import Checkpoint, PartitionState

# On a backlog a transaction is held open for more work, up to these limits.
HOLD_SECONDS = 0.1
FULL_BYTES = 10 << 20
FULL_RECORDS = 35_000
_OVERFULL = 1.5  # Scoring waits here for the commit before, which bounds memory.
IDLE_SECONDS = 1.0


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the workers of a group tell each other, in the metadata of its offsets."""

    partitioner: str | None = None
    live_from: int = 0  # With --repartition, events before this offset only warm their cards.

    @classmethod
    def of(cls, position: Position) -> Note:
        try:
            return msgspec.json.decode(position.metadata, type=cls)
        except msgspec.MsgspecError:
            return cls()  # Kafka's own tools leave it empty.


class Committer:
    """Change the outbox, states and offsets with no `await` between, so that a commit sees all or none."""

    def __init__(
        self, settings: Settings, writer: Writer, group: Group, monitor: Monitor, placement: Placement | None
    ) -> None:
        self._settings, self._writer, self._group = settings, writer, group
        self._monitor, self._placement = monitor, placement
        self.states: dict[int, PartitionState] = {}
        self.topic_id: str | None = None  # Of the topic that the states are built from.
        self.live_from: dict[int, int] = {}  # By input partition.
        self.committed: dict[Place, int] = {}
        self._offsets: dict[Place, int] = {}  # Those that no commit has taken yet.
        self._reached: dict[Place, int] = {}
        self._scored: list[tuple[Verdicts, Verdicts | None, Ints]] = []
        self._bytes = self._records = 0
        self._closing = self._spoiled = False
        self._waiting, self._due, self._taken = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._may_fetch = asyncio.Event()
        self._may_fetch.set()

    def write_to(self, builders: Iterable[BatchBuilder]) -> None:
        self.builders = {builder.topic: builder for builder in builders}
        self.outbox = Outbox(self.builders[self._settings.output], self.builders[self._settings.dead_letter])

    def spoil(self) -> None:
        """Work failed half done, so nothing more may be committed."""
        self._spoiled = True

    def advance(self, topic: str, offsets: Mapping[int, int], records: int = 0, size: int = 0) -> None:
        for partition, offset in offsets.items():
            # An offset that a commit has taken already would cost a transaction with nothing in it.
            if offset != self._reached.get(place := (topic, partition)):
                self._offsets[place] = self._reached[place] = offset
        self._records += records
        self._bytes += size
        if self._offsets:
            self._waiting.set()

    def count(self, scored: Scored, records: Records) -> None:
        self._scored.append((scored.verdicts, scored.shadow, records.timestamps))

    async def hurry(self, more_expected: bool) -> None:
        """No more input is at hand, so holding the transaction would only add latency.

        Fetching during a commit slows it, so this waits for its end. If other brokers may still answer,
        it waits only for a commit that their records could no longer join.
        """
        if self._offsets:
            self._due.set()
            if not more_expected:
                self._may_fetch.clear()
        await self._may_fetch.wait()

    async def make_room(self) -> None:
        written = sum(builder.size for builder in self.builders.values())
        fullness = max(self._records / FULL_RECORDS, (self._bytes + written) / FULL_BYTES)
        if fullness >= 1:
            self._due.set()
        if fullness >= _OVERFULL:
            self._taken.clear()
            await self._taken.wait()

    def close(self) -> None:
        """Let `run` return, after it has committed what there is."""
        self._closing = True
        self._waiting.set()
        self._due.set()

    async def run(self) -> None:
        while self._offsets or not self._closing:
            if not await set_within(self._waiting, IDLE_SECONDS):
                await self._writer.settle()
                continue
            if not self._closing:
                await set_within(self._due, HOLD_SECONDS)
            if self._offsets:
                # What is scored during these round trips still catches this transaction.
                await self._writer.begin(self._places(), self._group)
            self._waiting.clear()
            self._due.clear()
            self._may_fetch.clear()
            await self._commit()
            self._may_fetch.set()
        await self._writer.settle()

    def _places(self) -> list[Place]:
        stored = [(self._settings.state_topic, partition) for partition in self._moved_states(self._offsets)]
        return stored + [place for builder in self.builders.values() for place in builder.places()]

    def _moved_states(self, offsets: Iterable[Place]) -> list[int]:
        return [p for topic, p in offsets if topic == self._settings.scored_topic and p in self.states]

    async def _commit(self) -> None:
        if self._spoiled:
            raise RuntimeError("a batch was left half scored")
        offsets, self._offsets = self._offsets, {}
        scored, self._scored = self._scored, []
        self._records = self._bytes = 0
        self._taken.set()
        topic = self._settings.scored_topic
        for partition in self._moved_states(offsets):
            self.save(partition, Checkpoint(topic=topic, offset=offsets[topic, partition]))
        if offsets:
            await self.commit_now(offsets)
            self._monitor.progressed()
        for verdicts, shadow, timestamps in scored:
            self._monitor.committed(verdicts.model, verdicts.events, verdicts, timestamps, shadow)

    def save(self, partition: int, checkpoint: Checkpoint) -> None:
        checkpoint = msgspec.structs.replace(checkpoint, topic_id=self.topic_id)
        self.states[partition].save(self.builders[self._settings.state_topic], checkpoint)

    async def commit_now(self, offsets: Mapping[Place, int]) -> None:
        batches = [batch for builder in self.builders.values() for batch in builder.take()]
        partitioner = self._placement.partitioner if self._placement else None
        positions = {}
        for (topic, partition), offset in offsets.items():
            live_from = self.live_from.get(partition, 0) if topic == self._settings.input else 0
            positions[topic, partition] = Position(
                offset, msgspec.json.encode(Note(partitioner, live_from)).decode()
            )
        await self._writer.commit(batches, self._group, positions)
        self.committed.update(offsets)
