"""Scoring a backlog's partitions abreast in time, so that only days of their entities are needed at once."""

import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.features.cards.clock import NEAR_DAYS
from fraudscore.model.features.cards.retention import DAY
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.fetcher import PARTITION_BYTES, Fetched, Fetcher
from fraudscore.stream.scoring.step import Decoded, Step

_HELD_BYTES = 4 << 20  # in one piece of every partition
_ENOUGH_PIECES = 3
_NEIGHBOURS = 100
_DISORDER = 60_000
_LONGEST_HALF = 4 * DAY


@dataclass(frozen=True, slots=True)
class Piece(Fetched):
    """All that its partitions hold from `starts` to `positions`, decoded once for entities and scoring."""

    starts: dict[int, int]
    decoded: Decoded
    fetched_at: float
    until: int | None = None  # The latest of its times that the events after it don't belie.
    waiting: tuple[Piece, ...] = ()  # Those that are fetched, and will be scored after it.

    def batches(self) -> Iterator[Records]:
        """It is one slice already, and `decoded` is of all its records."""
        yield self.records


def middle(times: Ints) -> int:
    """The median, which a few wrong dates don't move."""
    return int(np.partition(times, len(times) // 2)[len(times) // 2])


def far_ahead(times: Any, written: int) -> Any:
    """Whether events are dated so long after their records' timestamp that the date must be wrong."""
    return times > written + NEAR_DAYS * DAY


async def paced(
    fetcher: Fetcher, starts: Mapping[int, int], step: Callable[[], Step]
) -> AsyncGenerator[Fetched]:
    """The same records and positions as `fetcher` gives. While no model has entities, the same fetches."""
    pacer = Pacer(starts)
    share = min(PARTITION_BYTES, _HELD_BYTES // max(fetcher.partition_count, 1))
    async with aclosing(aiter(fetcher)) as fetches:
        async for fetched in fetches:
            if (now := step()).entities or pacer.holding:
                await now.codec.prepare(fetched.records)
                for released in pacer.take(fetched, now):
                    yield released
                fetcher.partition_bytes, fetcher.paused = share, pacer.full()
            else:
                fetcher.partition_bytes = PARTITION_BYTES
                pacer.positions |= fetched.positions
                yield fetched


class Pacer:
    """A queue of pieces for each partition. The one that ends first goes next."""

    def __init__(self, starts: Mapping[int, int]) -> None:
        self.positions = dict(starts)
        self._queues: defaultdict[int, deque[Piece]] = defaultdict(deque)
        self._ended: dict[int, int] = {}  # When each partition's last piece did.

    @property
    def holding(self) -> bool:
        return any(self._queues.values())

    def full(self) -> set[int]:
        return {partition for partition, queue in self._queues.items() if len(queue) >= _ENOUGH_PIECES}

    def take(self, fetched: Fetched, step: Step) -> Iterator[Fetched]:
        """What can be scored now that this too has come."""
        fetched_at, starts = time.monotonic(), {p: self.positions[p] for p in fetched.positions}
        self.positions |= fetched.positions

        def piece(records: Records, starts: dict[int, int], ends: dict[int, int]) -> Piece:
            return Piece(fetched.topic, records, ends, fetched.behind, starts, step.read(records), fetched_at)

        if not (fetched.behind or self.holding) and len(list(fetched.records.slices())) <= 1:
            whole = piece(fetched.records, starts, fetched.positions) if len(fetched.records) else None
            if whole is None or not _is_long(np.sort(whole.decoded.times)):
                yield whole or fetched
                return
        for partition, run in fetched.records.by_partition():
            for records in run.slices():
                ends = records.next_offsets()
                self._hold(partition, piece(records, {partition: starts[partition]}, ends))
                starts |= ends
        yield from self._release(fetched.behind)
        # Past the last record there may be a transaction's marker.
        passed = {p: at for p, at in self.positions.items() if not self._queues[p]}
        yield Fetched(fetched.topic, fetched.records.take(slice(0)), passed, fetched.behind)

    def _hold(self, partition: int, piece: Piece) -> None:
        """One fetch of a quiet partition can span months, so it is halved until it spans days."""
        if not _is_long(piece.decoded.times):
            self._queues[partition].append(piece)
            return
        starts = piece.starts
        for rows in np.array_split(np.arange(len(piece.records)), 2):
            records, decoded = piece.records.take(rows), piece.decoded.take(rows)
            ends = records.next_offsets()
            self._hold(
                partition, replace(piece, records=records, decoded=decoded, starts=starts, positions=ends)
            )
            starts = ends

    def _release(self, behind: frozenset[int]) -> Iterator[Piece]:
        """A partition with a backlog keeps its last piece, since only the next shows where that ends."""
        ends: dict[int, tuple[bool, int]] = {}
        while all(len(self._queues[partition]) > 1 for partition in behind) and self.holding:
            ends |= {
                p: _turn(queue, self._ended.get(p, 0))
                for p, queue in self._queues.items()
                if queue and p not in ends
            }
            partition = min(ends, key=ends.__getitem__)
            piece, self._ended[partition] = self._queues[partition].popleft(), ends.pop(partition)[1]
            waiting = tuple(chain.from_iterable(self._queues.values()))
            yield replace(piece, behind=behind | {partition}, until=self._ended[partition], waiting=waiting)


def _is_long(times: Ints) -> bool:
    half = len(times) // 2
    return half > 0 and middle(times[half:]) - middle(times[:half]) > _LONGEST_HALF


def _turn(queue: deque[Piece], began: int) -> tuple[bool, int]:
    """Whether the first piece has to wait for its time, and when it ends.

    A time that its last events and the next ones all precede is wrong, unless it is they that go back.
    """
    times = queue[0].decoded.times
    if len(times) and len(queue) > 1 and len(following := queue[1].decoded.times):
        bound = max(middle(times[-_NEIGHBOURS:]), middle(following[:_NEIGHBOURS]))
        if bound >= (began or middle(times[:_NEIGHBOURS])) - _DISORDER:
            times = times[times <= bound + _DISORDER]
    until = int(times.max(initial=0))
    return not far_ahead(until, int(queue[0].records.timestamps[-1])), until
