"""What has been scored since the last commit, and the commit that makes it count."""

import asyncio
import time
from collections.abc import Iterable, Mapping

import msgspec

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.offsets import Group, Position
from fraudscore.stream.kafka.wire.receipts import Receipt
from fraudscore.stream.kafka.wire.writer import Place, Writer
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.outbox import Outbox
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.step import Scored
from fraudscore.stream.waiting import set_within
from fraudscore.stream.worker.bookmarks import INTERVAL_SECONDS, Bookmark, add_bookmarks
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
    key_form: str | None = None
    model: str | None = None  # The hash of the model that the worker was running, for one that restarts.
    sealed: str | None = None  # Which secret seals the card state.
    topic_id: str | None = None  # Of the topic that the offset is in.
    receipt: Receipt | None = None  # On the partition that the transactional id is named after.

    def at(self, offset: int) -> Position:
        return Position(offset, msgspec.json.encode(self).decode())

    @classmethod
    def of(cls, position: Position) -> Note:
        try:
            return msgspec.json.decode(position.metadata, type=cls)
        except msgspec.MsgspecError:
            return cls()  # Kafka's own tools leave it empty.


class Committer:
    """Change the outbox, states and offsets with no `await` between, so that a commit sees all or none."""

    def __init__(
        self,
        settings: Settings,
        writer: Writer,
        group: Group,
        monitor: Monitor,
        placement: Placement | None,
        home: Place,
    ) -> None:
        """`home` is the partition that the writer's transactional id is named after."""
        self._settings, self._writer, self._group = settings, writer, group
        self._monitor, self._placement, self._home = monitor, placement, home
        self.states: dict[int, PartitionState] = {}
        self.topic_ids: dict[str, str | None] = {}
        self.sealed: str | None = None
        self.live_from: dict[int, int] = {}  # By input partition.
        self.committed: dict[Place, int] = {}
        self._offsets: dict[Place, int] = {}  # Those that no commit has taken yet.
        self._reached: dict[Place, int] = {}
        self._scored: list[tuple[Verdicts, Verdicts | None, Ints]] = []
        self._bytes = self._records = 0
        self._closing = self._spoiled = False
        self._bookmarks_exact, self._bookmarked_at = True, 0.0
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
        fullness = (
            max(self._records / FULL_RECORDS, (self._bytes + written) / FULL_BYTES) / self._writer.share
        )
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
            if not self._closing:
                self._include_due_states()
            if not await set_within(self._waiting, IDLE_SECONDS):
                await self._rest()
                continue
            if not self._closing:
                await set_within(self._due, HOLD_SECONDS)
            if self._offsets:
                if self._bookmarks_exact or time.monotonic() - self._bookmarked_at > INTERVAL_SECONDS:
                    self._bookmark(self.committed, exact=False)
                # What is scored during these round trips still catches this transaction.
                await self._writer.begin(self._places(), self._group)
            self._waiting.clear()
            self._due.clear()
            self._may_fetch.clear()
            await self._commit()
            self._may_fetch.set()
        await self._rest()

    def _include_due_states(self) -> None:
        """Have the next commit save them, at the offsets that they have reached."""
        for place in [(self._settings.scored_topic, p) for p, state in self.states.items() if state.due]:
            self._offsets[place] = self._reached.get(place, self.committed[place])
            self._waiting.set()

    async def _rest(self) -> None:
        if not self._bookmarks_exact and not self._spoiled:
            await self.commit_exactly({})
        await self._writer.settle()

    async def commit_exactly(self, offsets: Mapping[Place, int]) -> None:
        """Commit offsets that no scoring goes with, and bookmark the very place where verdicts end."""
        self._bookmark({**self.committed, **offsets}, exact=True)
        await self.commit_now(offsets)

    def _bookmark(self, offsets: Mapping[Place, int], *, exact: bool) -> None:
        if builder := self.builders.get(self._settings.bookmark_topic):
            self._bookmarks_exact, self._bookmarked_at = exact, time.monotonic()
            bookmarks = {
                place: Bookmark(
                    topic_id=self.topic_ids[place[0]],
                    offset=at,
                    exact=exact,
                    live_from=self._live_from(place),
                )
                for place, at in offsets.items()
            }
            add_bookmarks(builder, bookmarks)

    def _live_from(self, place: Place) -> int:
        return self.live_from.get(place[1], 0) if place[0] == self._settings.input else 0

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
        checkpoint = msgspec.structs.replace(checkpoint, topic_id=self.topic_ids[checkpoint.topic])
        self.states[partition].save(self.builders[self._settings.state_topic], checkpoint)

    async def commit_now(self, offsets: Mapping[Place, int]) -> None:
        batches = [batch for builder in self.builders.values() for batch in builder.take()]
        receipt, placement = self._writer.receipt(), self._placement
        if self._home not in offsets and (receipt or not offsets):
            offsets = {**offsets, self._home: self.committed[self._home]}
        positions = {
            place: Note(
                partitioner=placement.partitioner if placement else None,
                live_from=self._live_from(place),
                key_form=placement.key_form if placement else None,
                model=self._monitor.live_model,
                sealed=self.sealed,
                topic_id=self.topic_ids.get(place[0]),
                receipt=receipt if place == self._home else None,
            ).at(offset)
            for place, offset in offsets.items()
        }
        await self._writer.commit(batches, self._group, positions)
        self.committed.update(offsets)
