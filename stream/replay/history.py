"""The cards' history as it stood when a replay's range began. It is built in memory, and stored nowhere."""

import logging
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

import numpy as np

from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.retention import DAY, LONGEST_SPAN
from fraudscore.model.features.cards.state import CardState
from fraudscore.stream.kafka.ranges import Range, describe_oldest
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetched
from fraudscore.stream.scoring.entities.pacing import paced
from fraudscore.stream.scoring.file_history import FileHistory, rows_by_partition
from fraudscore.stream.scoring.merging import merged
from fraudscore.stream.scoring.step import SplitState, Step

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 50_000


class Cards:
    """A state for each partition, as in a worker. With no placement to rely on, all partitions share one."""

    def __init__(self, cluster: Cluster, step: Step, span: Range) -> None:
        self._cluster, self._step, self._span = cluster, step, span
        self._states: defaultdict[int, CardState] = defaultdict(lambda: CardState(expire=True))
        # Partitions that have lost their start, and the time at which what remains of them begins.
        self._cut: dict[int, float | None] = {p: None for p, oldest in span.oldest.items() if oldest > 0}
        self.cut_short = False

    def read(self, span: Range, task: str, *, scoring: bool = False) -> AsyncGenerator[Fetched]:
        if self._step.placement and scoring:
            return span.read(self._cluster, task, lambda it: paced(it, span.starts, lambda: self._step))
        if self._step.placement:
            return span.read(self._cluster, task)
        return span.read(self._cluster, task, lambda fetcher: merged(fetcher, lambda: self._step))

    def split(self, records: Records) -> CardState | SplitState:
        if self._step.placement is None:
            return self._states[0]
        return SplitState([(self._states[partition], rows) for partition, rows in records.runs()])

    async def warm(self, files: FileHistory | None) -> None:
        if files:
            await self._warm_from_files(files)
        before = replace(self._span, starts=self._span.oldest, ends=self._span.starts)
        async with aclosing(self.read(before, "warming cards")) as fetches:
            async for fetched in fetches:
                await self._step.codec.prepare(fetched.records)
                for records in fetched.records.slices():
                    events = self._step.decode(records)
                    self.split(records).admit(events)
                    self._first_times(records, events)

    def check_reach(self, records: Records, events: Events) -> None:
        """Say so, once, if the first events scored look back further than the topic still goes."""
        for partition, time in self._first_times(records, events).items():
            reach = time - (self._cut.pop(partition) or time)
            if reach < LONGEST_SPAN and not self.cut_short:
                self.cut_short = True
                log.warning(
                    "warning: retention has cut the cards' history short: %s, which leaves %.1f of the %d "
                    "days that features look back. Early verdicts may differ from the live ones; "
                    "--warm FILE adds older transactions",
                    describe_oldest(self._span.topic, {partition: self._span.oldest[partition]}),
                    max(reach, 0) / DAY,
                    LONGEST_SPAN // DAY,
                )

    def _first_times(self, records: Records, events: Events) -> dict[int, float]:
        """When each cut partition's events begin here: a median, so that one odd date can't mislead."""
        assert events.transactions is not None
        found = {}
        for partition in self._cut.keys() & np.unique(records.partitions).tolist() if self._cut else ():
            times = events.transactions.times[events.good & (records.partitions == partition)][:5]
            if len(times):
                found[partition] = float(np.median(times))
                self._cut[partition] = self._cut[partition] or found[partition]
        return found

    async def _warm_from_files(self, files: FileHistory) -> None:
        span, placement = self._span, self._step.placement
        wanted = await files.rows_not_in(self._cluster, span.topic, span.ends, self._step)
        homes = (
            rows_by_partition(wanted, placement.could_hold(files.keys), span.ends)
            if placement
            else {0: wanted}
        )
        for partition, rows in homes.items():
            for at in range(0, len(rows), ROWS_AT_ONCE):
                self._states[partition].admit(files.events.take(rows[at : at + ROWS_AT_ONCE]))
        self._cut.clear()  # A gap between the files and the topic has been reported already.
