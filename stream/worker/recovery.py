"""Where each newly assigned partition resumes, and with what card state."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import EARLIEST, Group, Position, committed, list_offsets
from fraudscore.stream.worker.committer import Committer, Note
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.state import Checkpoint, restore
from fraudscore.stream.worker.warming import Warming

log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, context: WorkerContext, cluster: Cluster, group: Group, committer: Committer) -> None:
        self._context, self._cluster, self._group, self._committer = context, cluster, group, committer
        self._settings = context.settings

    async def resume(self, topic: str, partitions: Sequence[int]) -> dict[int, int]:
        """The offsets to fetch from. Any that are new are committed, so that a restart begins there too."""
        found = await committed(self._cluster, self._group, topic, partitions)
        self._committer.committed |= {(topic, partition): at.offset for partition, at in found.items()}
        starts = {partition: at.offset for partition, at in found.items()}
        stateful = self._context.stateful and topic == self._settings.scored_topic
        began = time.monotonic()
        if stateful:
            await self._load_states(partitions, starts)
        firsts = await list_offsets(self._cluster, topic, partitions, EARLIEST)
        for partition in partitions:
            wanted = self._first_wanted(topic, partition, found.get(partition))
            if partition not in starts:
                starts[partition] = max(wanted, firsts[partition])
            elif starts[partition] < firsts[partition]:
                self._report_loss(topic, partition, starts[partition], firsts[partition])
                starts[partition] = firsts[partition]
        if stateful:
            await self._warm(starts)
            self._context.monitor.restored(time.monotonic() - began)
        moved = {
            (topic, p): at for p, at in starts.items() if self._committer.committed.get((topic, p)) != at
        }
        if moved:
            await self._committer.commit_now(moved)
        return starts

    def _first_wanted(self, topic: str, partition: int, position: Position | None) -> int:
        if topic != self._settings.input:
            return 0
        start = self._context.starts.get(partition, 0)
        if not self._settings.repartition:
            return start
        # What precedes the start must still be regrouped, to warm its cards.
        self._committer.live_from[partition] = Note.of(position).live_from if position else start
        return 0

    def _report_loss(self, topic: str, partition: int, offset: int, first: int) -> None:
        self._context.monitor.skipped(first - offset)
        log.error(
            "topic %s, partition %d: offsets %d to %d left retention unscored, and have no verdict",
            topic, partition, offset, first - 1,
        )  # fmt: skip

    async def _load_states(self, partitions: Sequence[int], starts: dict[int, int]) -> None:
        """State from before the rebalance is still good if nobody has moved its partition's offset since."""
        topic, states = self._settings.scored_topic, self._committer.states
        topic_id = self._committer.topic_id = await self._cluster.topic_id(topic)
        for partition in partitions:
            kept = self._context.kept.get(partition)
            current = Checkpoint(topic=topic, offset=starts.get(partition, -1), topic_id=topic_id)
            if kept and kept.checkpoint == current:
                states[partition] = kept
        self._context.kept.clear()
        missing = [partition for partition in partitions if partition not in states]
        states |= await restore(
            self._cluster, self._settings.state_topic, missing, self._context.monitor.progressed
        )
        for partition in missing:
            if checkpoint := states[partition].checkpoint:
                self._check(partition, checkpoint, starts)

    def _check(self, partition: int, checkpoint: Checkpoint, starts: dict[int, int]) -> None:
        settings = self._settings
        if checkpoint.topic != settings.scored_topic:
            raise FraudscoreError(
                f"this group's card state was built from topic {checkpoint.topic}, "
                f"not {settings.scored_topic}. Use a new --group"
            )
        if partition not in starts:
            # Kafka drops a group's offsets when they expire, and also when their topic is deleted.
            if checkpoint.topic_id not in (None, self._committer.topic_id):
                raise FraudscoreError(
                    f"topic {settings.scored_topic} was deleted and made anew after this group's card state "
                    f"was built from it. Use a new --group, or stop every worker and delete topic "
                    f"{settings.state_topic}"
                )
            log.warning(
                "partition %d has no committed offset, so it resumes where its card state ends", partition
            )
            starts[partition] = checkpoint.offset
        if checkpoint.offset > starts[partition]:
            raise FraudscoreError(
                f"the offset of partition {partition} was moved back to {starts[partition]}, but its cards "
                f"already hold the events up to {checkpoint.offset}. Use a new --group, or stop every "
                f"worker and delete topic {settings.state_topic}, which will be rebuilt"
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
