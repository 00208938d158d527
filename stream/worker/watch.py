"""What a session looks at on a timer, so that it is seen even while commits are stuck."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster
from fraudscore.stream.kafka.wire.offsets import LATEST, Group, committed, list_offsets
from fraudscore.stream.waiting import together
from fraudscore.stream.worker.committer import Committer, Note
from fraudscore.stream.worker.context import WorkerContext

log = logging.getLogger(__name__)

type Assignment = Mapping[str, Sequence[int]]


class Watch:
    def __init__(
        self,
        context: WorkerContext,
        cluster: Cluster,
        group: Group,
        assignment: Assignment,
        committer: Committer,
    ) -> None:
        self._context, self._cluster, self._group = context, cluster, group
        self._assignment, self._committer = assignment, committer
        self._settings, self._monitor = context.settings, context.monitor
        self._counts: dict[str, int] = {}

    async def begin(self) -> dict[str, int]:
        """The topics' partition counts, which must hold for the whole session."""
        self._counts = await self._look_at_topics()
        self._committer.topic_ids = {topic: await self._cluster.topic_id(topic) for topic in self._counts}
        await self._agree_on_placement()
        return self._counts

    async def run(self) -> None:
        """Returns if a topic gains partitions, and raises if one is made anew."""
        for tick in itertools.count():
            await asyncio.sleep(1 if tick else 0.1)
            with suppress(BrokerError):
                await self._report_lag()
                if tick % 3 == 1 and self._counts:
                    if await self._look_at_topics() != self._counts:
                        return
                    self.report_cards()
                    await self._agree_on_placement()

    def report_cards(self) -> None:
        self._monitor.cards(sum(len(state.cards) for state in self._committer.states.values()))
        tally = self._context.follower.tally
        self._monitor.entities(*(len(tally.state), tally.state.nbytes) if tally else (0, 0))

    async def _look_at_topics(self) -> dict[str, int]:
        topics = {*self._context.max_bytes, self._settings.input}
        await self._cluster.identify(*topics)
        return dict(zip(topics, await together(map(self._cluster.partition_count, topics)), strict=True))

    async def _report_lag(self) -> None:
        lag: Counter[int] = Counter()
        for topic, partitions in self._assignment.items():
            ends = await list_offsets(self._cluster, topic, partitions, LATEST)
            for partition, end in ends.items():
                if (topic, partition) in self._committer.committed:
                    lag[partition] += max(end - self._committer.committed[topic, partition], 0)
            if topic == self._settings.input:
                written = await list_offsets(self._cluster, topic, partitions, LATEST, stable=False)
                self._monitor.held_back({p: max(written[p] - end, 0) for p, end in ends.items()}, ends)
        if lag:
            self._monitor.lag(lag)
            if not lag.total():
                self._monitor.progressed()

    async def _agree_on_placement(self) -> None:
        """Each worker sees only some partitions, so all follow the lowest that has found out."""
        placement, topic = self._context.placement, self._settings.input
        if placement is None:
            return
        found = await committed(self._cluster, self._group, topic, range(placement.partitions), stable=False)
        notes = [Note.of(found[partition]) for partition in sorted(found)]
        placement.key_form = next((note.key_form for note in notes if note.key_form), placement.key_form)
        name = next((note.partitioner for note in notes if note.partitioner), None)
        if name and not self._settings.partitioner:
            if placement.partitioner not in (None, name):
                log.error("topic %s is written with two partitioners; the group follows %s", topic, name)
            placement.partitioner = name
