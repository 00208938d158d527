"""Interleaving partitions by event time, since a backlog arrives one partition after another."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Events
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.fetcher import Fetched, Fetcher
from fraudscore.stream.scoring.step import Step

_LATEST = np.iinfo(np.int64).max
_ENOUGH_HELD = 1000
_WITNESSES = 100  # Fewer than that, so the partition that is furthest back is never paused.
_HELD_BYTES = 16 << 20


async def merged(fetcher: Fetcher, step: Callable[[], Step]) -> AsyncGenerator[Fetched]:
    """The same records and positions as `fetcher` gives, in the order of the transactions' times."""
    merge = TimeMerge()
    fetcher.partition_bytes = min(fetcher.partition_bytes, _HELD_BYTES // max(fetcher.partition_count, 1))
    async with aclosing(aiter(fetcher)) as fetches:
        async for fetched in fetches:
            await step().codec.prepare(fetched.records)
            merge.add(fetched.records, step().decode(fetched.records))
            released = merge.release(fetched)
            fetcher.paused = merge.full()
            yield released


@dataclass(frozen=True, slots=True)
class _Held:
    records: Records
    times: Ints


class TimeMerge:
    def __init__(self) -> None:
        self._held: dict[int, _Held] = {}
        self._positions: dict[int, int] = {}

    def add(self, records: Records, events: Events) -> None:
        assert events.transactions is not None
        times = events.transactions.times.copy()
        times[list(events.problems)] = _LATEST
        for partition, rows in records.runs():
            parts = [self._held[partition]] if partition in self._held else []
            parts.append(_Held(records.take(rows), times[rows]))
            joined = np.concatenate([part.times for part in parts])
            # An event takes the earliest time that follows it. That keeps the partition's own order,
            # and one event dated far ahead holds nothing back.
            ordered = np.minimum.accumulate(joined[::-1])[::-1]
            self._held[partition] = _Held(Records.joined([part.records for part in parts]), ordered)

    def release(self, fetched: Fetched) -> Fetched:
        """The events that no partition with a backlog could still precede."""
        self._positions |= fetched.positions
        frontier = min(map(self._reached, fetched.behind), default=_LATEST)
        parts, times = [fetched.records.take(slice(0))], [np.zeros(0, np.int64)]
        for partition, held in list(self._held.items()):
            count = int(np.searchsorted(held.times, frontier, side="right"))
            parts.append(held.records.take(slice(count)))
            times.append(held.times[:count])
            self._held[partition] = _Held(held.records.take(slice(count, None)), held.times[count:])
            if count == len(held.times):
                del self._held[partition]
        records = Records.joined(parts).take(np.argsort(np.concatenate(times), kind="stable"))
        positions = {p: self._positions.pop(p) for p in list(self._positions) if p not in self._held}
        return Fetched(fetched.topic, records, positions, fetched.behind)

    def _reached(self, partition: int) -> int:
        """Its very last events may be bad or dated far ahead, and only those that follow would show it."""
        held = self._held.get(partition)
        return int(held.times[-_WITNESSES]) if held and len(held.times) >= _WITNESSES else -_LATEST

    def full(self) -> set[int]:
        return {partition for partition, held in self._held.items() if len(held.times) >= _ENOUGH_HELD}
