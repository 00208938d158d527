"""Reading every partition of the input as far as each batch needs, before it is scored.

The state follows from the input, so none is stored: it is rebuilt from the days that the batch looks back on.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.clock import NEAR_DAYS
from fraudscore.model.features.cards.retention import DAY, HOUR
from fraudscore.model.features.entities.state import EntityState
from fraudscore.model.features.entities.windows import MEMORY
from fraudscore.stream.kafka.ranges import Range, describe_oldest, resolve
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetched, Fetcher
from fraudscore.stream.kafka.wire.offsets import EARLIEST, list_offsets
from fraudscore.stream.scoring.entities.look_back import PROBE_OFFSETS, offsets_before, times_at
from fraudscore.stream.scoring.entities.pacing import Piece, far_ahead, middle
from fraudscore.stream.scoring.entities.tally import LOOK_BACK, Tally
from fraudscore.stream.scoring.file_history import HistoryReader
from fraudscore.stream.scoring.step import Decoded, Step

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 50_000
_FIRST_FEW = 5


@dataclass
class Follower:
    """It outlives sessions, and each calls `begin`. A call may be cancelled at any point."""

    topic: str
    read_history: HistoryReader | None = None
    progressed: Callable[[], None] = lambda: None
    report_late: Callable[[int], None] = lambda _: None
    tally: Tally | None = None
    _entities: Mapping[str, str] = field(default_factory=dict)  # Those that the tally has, and their fields.
    _topic_id: str | None = None
    _scored_to: dict[int, int] = field(default_factory=dict)  # The time that each scored partition is at.

    async def begin(
        self,
        cluster: Cluster,
        step: Step,
        scored: str,
        starts: Mapping[int, int],
        unwrap: Callable[[Records], Records] | None = None,
    ) -> None:
        """Get ready to score topic `scored` from `starts`, so that its first events needn't wait."""
        self._scored_to = {}
        if not step.entities or self._topic_id != await cluster.topic_id(self.topic):
            self.tally = None
        if not step.entities:
            return
        if self.tally:
            oldest = (await resolve(cluster, self.topic)).oldest
            self.tally.positions = {p: max(at, self.tally.positions.get(p, 0)) for p, at in oldest.items()}
        oldest = await list_offsets(cluster, scored, starts, EARLIEST)
        before = {p: max(at - PROBE_OFFSETS, oldest[p]) for p, at in starts.items()}
        times = await times_at(cluster, scored, before, starts, step, unwrap)
        self._scored_to = {p: at for p, at in times.items() if at <= time.time() * 1000 + HOUR}
        if times and not self._serves(step):
            now = middle(np.array(list(times.values())))
            tally = await self._rebuild(cluster, step, now)
            tally.use(np.array([now]))
            await self._catch_up(cluster, step, tally, now, now, time.monotonic())

    async def prepare(
        self, cluster: Cluster, step: Step, records: Records, fetched: Fetched
    ) -> Decoded | None:
        """The input's `records`, from `fetched`, with all that they may see. None without entities."""
        if not step.entities:
            self.tally = None
            return None
        piece = fetched if isinstance(fetched, Piece) else None
        pieces = (
            [each for each in (piece, *piece.waiting) if each.decoded.scorer is step.scorer] if piece else []
        )
        decoded = piece.decoded if piece and piece.decoded.scorer is step.scorer else step.read(records)
        if len(times := decoded.times):
            written = int(records.timestamps.max())
            turn = piece.until if piece else None
            until = self._until(times if turn is None else times[times <= turn], fetched.records, written)
            due = self._in_step(times[times <= until], fetched.records, written)
            tally = self.tally if self._serves(step) else None
            if tally is None or (len(due) and not tally.covers(int(due.min()), until)):
                tally = await self._rebuild(cluster, step, int(due.min(initial=until)))
            tally.use(np.concatenate([due, [until], *map(self._beginning, pieces)]), alone=turn is not None)
            fetched_at = piece.fetched_at if piece else time.monotonic()
            await self._catch_up(cluster, step, tally, until, written, fetched_at, pieces)
        return replace(decoded, entities=self.tally.state if self.tally else EntityState())

    def _until(self, times: Ints, homes: Records, written: int) -> int:
        """How far to read for a batch. A wrong date mustn't draw the reading to the end of a backlog."""
        if self._scored_to:
            times = times[~far_ahead(times, written)]
        reached = self._scored_to.get(int(homes.partitions[0]), min(self._scored_to.values(), default=0))
        return int(times.max(initial=reached))

    def _beginning(self, piece: Piece) -> Ints:
        times = piece.decoded.times[:_FIRST_FEW]
        return times[times >= self._scored_to.get(int(piece.records.partitions[0]), 0) - DAY]

    def _serves(self, step: Step) -> bool:
        """An entity that a model leaves out is no longer observed, so one that has it again starts afresh."""
        if step.entities.items() <= self._entities.items():
            self._entities = step.entities
        else:
            self.tally = None
        return self.tally is not None

    def _in_step(self, times: Ints, homes: Records, written: int) -> Ints:
        """The times that go on from their partition's. Late or wrong ones are no cause to rebuild."""
        if not len(times):
            return times
        partitions, usual = np.unique(homes.partitions).tolist(), middle(times)
        known = [self._scored_to[p] for p in partitions if p in self._scored_to]
        if usual <= written + HOUR:
            self._scored_to |= {p: max(usual, self._scored_to.get(p, 0)) for p in partitions}
        elif known:
            return times[:0]
        return times[
            times >= (min(known) - DAY if len(known) == len(partitions) else usual - NEAR_DAYS * DAY)
        ]

    async def _rebuild(self, cluster: Cluster, step: Step, first: int) -> Tally:
        """A tally that stands where events dated from `first` on begin to look."""
        self.tally, since = None, first - LOOK_BACK
        span = await resolve(cluster, self.topic)
        starts = await offsets_before(cluster, span, since, step)
        whole = [partition for partition, start in starts.items() if start == span.oldest[partition]]
        tally = Tally(starts, 0 if len(whole) == len(starts) else since)
        if whole and self.read_history:
            await self._warm(cluster, step, span, tally, self.read_history)
        elif cut := {p: starts[p] for p in whole if starts[p]}:
            await self._report_cut(cluster, step, span, cut, first)
        log.info("reading the entities of topic %s from offsets %s", self.topic, list(starts.values()))
        self._topic_id = await cluster.topic_id(self.topic)
        self.tally, self._entities = tally, step.entities
        return tally

    async def _warm(
        self, cluster: Cluster, step: Step, span: Range, tally: Tally, read: HistoryReader
    ) -> None:
        wanted = set(step.entities)
        for scorer in filter(None, (step.scorer, step.shadow)):
            if names := wanted.intersection(scorer.model.kind.columns.entities):
                wanted -= names
                try:
                    history = await asyncio.to_thread(read, scorer.model)
                except FraudscoreError as error:  # The model may be newer than the files.
                    log.error("the --warm files give no history of %s: %s", ", ".join(sorted(names)), error)
                    continue
                rows = await history.rows_not_in(cluster, self.topic, span.ends, step, self.progressed)
                events = replace(history.events, entities={it: history.events.entities[it] for it in names})
                for at in range(0, len(rows), _ROWS_AT_ONCE):
                    part = events.take(rows[at : at + _ROWS_AT_ONCE])
                    assert part.transactions is not None
                    tally.observe(part, part.transactions.times)
                    self.progressed()

    async def _report_cut(
        self, cluster: Cluster, step: Step, span: Range, cut: dict[int, int], first: int
    ) -> None:
        begins = await times_at(cluster, self.topic, cut, span.ends, step)
        if short := {partition: cut[partition] for partition, at in begins.items() if at > first - MEMORY}:
            log.warning(
                "warning: retention has cut the entities' history short: %s. Keep %d days of the input, "
                "or add older transactions with --warm FILE",
                describe_oldest(self.topic, short), LOOK_BACK // DAY,
            )  # fmt: skip

    async def _catch_up(
        self, cluster: Cluster, step: Step, tally: Tally, until: int, written: int, fetched_at: float,
        pieces: list[Piece] | None = None,
    ) -> None:  # fmt: skip
        """Read each partition past the time `until`, or to where it stood at `fetched_at`."""
        while True:
            self.report_late(tally.absorb(pieces or ()))
            if not (lagging := tally.lagging(until, written, fetched_at)):
                return
            asked_at, behind = time.monotonic(), frozenset(lagging)
            fetcher = Fetcher(cluster, self.topic, {p: tally.positions[p] for p in lagging}, glance=True)
            async with aclosing(aiter(fetcher)) as fetches:
                async for fetched in fetches:
                    await step.codec.prepare(fetched.records)
                    behind = fetched.behind
                    # On a backlog each partition shows how far it has come. At the end they are one batch.
                    runs = [run for _, run in fetched.records.by_partition()] if behind else [fetched.records]
                    for records in (part for run in runs for part in run.slices()):
                        decoded = step.read(records)
                        self.report_late(tally.observe(decoded.watched, decoded.times))
                        if behind:
                            tally.witness(records, decoded.times)
                            self.progressed()
                    tally.positions |= fetched.positions
            tally.level_at |= {partition: asked_at for partition in lagging if partition not in behind}
