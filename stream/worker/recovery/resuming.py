"""Where each newly assigned partition resumes, and with what card state."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence

import msgspec

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.sending import commit
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group, Position, committed
from fraudscore.stream.kafka.wire.receipts import UnrecordedError
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.kafka.wire.writer import Place
from fraudscore.stream.worker.committer import Committer, Note
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.recovery.sealing import Sealing
from fraudscore.stream.worker.recovery.starts import RESET, Starts
from fraudscore.stream.worker.recovery.warming import Warming
from fraudscore.stream.worker.repartition import unwrap
from fraudscore.stream.worker.state import Checkpoint, restore

log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, context: WorkerContext, cluster: Cluster, group: Group, committer: Committer) -> None:
        self._context, self._cluster, self._group, self._committer = context, cluster, group, committer
        self._settings = context.settings

    async def restore_lost(
        self, topic: str, partitions: Sequence[int], claims: Mapping[Place, TransactionalWriter]
    ) -> None:
        """Publish again what earlier owners committed and an outage dropped. Do it before any other commit.

        Card state that was dropped needs no such help: warming brings it up to the offsets.
        """
        settings = self._settings
        kept_apart = settings.state_topic, settings.bookmark_topic
        published = [name for name in self._context.max_bytes if name not in kept_apart]
        for partition, at in (await committed(self._cluster, self._group, topic, partitions)).items():
            if not (writer := claims.get((topic, partition))):
                continue
            note = Note.of(at)
            try:
                lost = await writer.lost(note.receipt, published, self._context.monitor.progressed)
            except UnrecordedError as error:
                raise FraudscoreError(
                    f"{error}, so going on would repeat them. To accept that, {RESET} --to-current"
                ) from None
            if lost:
                mended = msgspec.structs.replace(note, receipt=writer.receipt()).at(at.offset)
                await commit(writer, lost, self._group, {(topic, partition): mended})
                await writer.settle()

    async def resume(self, topic: str, partitions: Sequence[int]) -> dict[int, int]:
        """The offsets to fetch from. They are committed, so that a restart begins there too."""
        found = await committed(self._cluster, self._group, topic, partitions)
        stateful = self._context.stateful and topic == self._settings.scored_topic
        began = time.monotonic()
        if stateful:
            await self._load_states(partitions, found)
            state_id = self._committer.topic_ids[self._settings.state_topic]
            await (sealing := Sealing(self._cluster, self._group, topic, state_id)).await_choice(partitions)
            self._committer.sealed = sealing.mark
        starts = await Starts(self._context, self._cluster, self._group, self._committer, topic).find(
            partitions, found
        )
        await self._committer.commit_exactly({(topic, partition): at for partition, at in starts.items()})
        self._context.output_used |= topic == self._settings.input
        if stateful:
            await sealing.check()
            await self._warm(starts)
            regrouped = (lambda records: unwrap(topic, records)[0]) if self._settings.repartition else None
            await self._context.follower.begin(self._cluster, self._context.step(), topic, starts, regrouped)
            self._context.monitor.restored(time.monotonic() - began)
        return starts

    async def _load_states(self, partitions: Sequence[int], found: Mapping[int, Position]) -> None:
        """State from before the rebalance is still good if nobody has moved its partition's offset since."""
        topic, states = self._settings.scored_topic, self._committer.states
        for partition, at in found.items():
            kept = self._context.kept.get(partition)
            current = Checkpoint(topic=topic, offset=at.offset, topic_id=self._committer.topic_ids[topic])
            if kept and kept.checkpoint == current:
                states[partition] = kept
        self._context.kept.clear()
        missing = [partition for partition in partitions if partition not in states]
        states |= await restore(
            self._cluster, self._settings.state_topic, missing, self._context.monitor.progressed
        )
        for partition in missing:
            if checkpoint := states[partition].checkpoint:
                self._check(partition, checkpoint, found.get(partition))

    def _check(self, partition: int, checkpoint: Checkpoint, at: Position | None) -> None:
        topic, state_topic = self._settings.scored_topic, self._settings.state_topic
        if checkpoint.topic != topic:
            raise FraudscoreError(
                f"this group's card state was built from topic {checkpoint.topic}, not {topic}. "
                "Use a new --group"
            )
        if checkpoint.topic_id not in (None, self._committer.topic_ids[topic]):
            cause = f"topic {topic} was deleted and made anew after this group's card state was built from it"
        elif at and checkpoint.offset > at.offset:
            cause = (
                f"the offset of partition {partition} was moved back to {at.offset}, but its cards "
                f"already hold the events up to {checkpoint.offset}"
            )
        else:
            return
        raise FraudscoreError(
            f"{cause}. Use a new --group, or stop every worker and delete topic {state_topic}, "
            "which will be rebuilt"
        )

    async def _warm(self, starts: Mapping[int, int]) -> None:
        states = self._committer.states
        warming = Warming(self._context, self._cluster, self._committer, starts)
        checkpoints = {partition: state.checkpoint for partition, state in states.items()}
        unfinished = {p: at.file_row for p, at in checkpoints.items() if at and at.file_row is not None}
        if self._context.read_history is None:
            if unfinished:
                raise FraudscoreError("warming from files was cut short: start again with the same --warm")
        elif first_rows := unfinished | {p: 0 for p, at in checkpoints.items() if at is None}:
            await warming.from_files(await asyncio.to_thread(self._context.read_history), first_rows)
        reached = {p: state.checkpoint.offset if state.checkpoint else 0 for p, state in states.items()}
        if behind := {
            partition: offset for partition, offset in reached.items() if offset < starts[partition]
        }:
            await warming.from_topic(behind)
