"""Which rows of history from files each partition's cards should be warmed with."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fraudscore.model.arrays import Ints, Keys
from fraudscore.model.decision.model import Model
from fraudscore.model.events.batch import Events
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetcher
from fraudscore.stream.kafka.wire.offsets import EARLIEST, LATEST, list_offsets
from fraudscore.stream.scoring.step import Step

log = logging.getLogger(__name__)

_HOUR_MS = 3_600_000
_SEARCH_MS = 24 * _HOUR_MS  # How far past the files' last event the topic is searched for their rows.


@dataclass(frozen=True)
class FileHistory:
    """Earlier transactions, and each one's card as a producer would write it in a key."""

    events: Events
    keys: Blobs

    async def rows_not_in(
        self, cluster: Cluster, topic: str, partitions: Iterable[int], step: Step,
        progressed: Callable[[], None] = lambda: None,
    ) -> Ints:  # fmt: skip
        """A row that the topic also holds is left to the topic, so that it counts once and in its place."""
        times = np.sort(_times(self.events))
        if not len(times):
            return np.zeros(0, np.int64)
        starts = await list_offsets(cluster, topic, partitions, EARLIEST)
        ends = await list_offsets(cluster, topic, starts, LATEST)
        seen, earliest = [np.zeros(0, np.uint64)], []
        for partition, start in starts.items():
            async with aclosing(aiter(Fetcher(cluster, topic, {partition: start}, ends))) as fetches:
                async for fetched in fetches:
                    await step.codec.prepare(fetched.records)
                    events = step.decode(fetched.records)
                    progressed()
                    if len(found := _times(events)):
                        earliest.append(found.min())
                        if found.min() > times[-1] + _SEARCH_MS:
                            break
                        seen.append(_identities(events)[events.good])
        gap = min(earliest, default=0) - times[-1]
        if gap > max(_HOUR_MS, 2 * np.diff(times).max(initial=0)):
            log.warning(
                "the --warm files end %.1f hours before topic %s begins: cards have no history for that time",
                gap / _HOUR_MS, topic,
            )  # fmt: skip
        return np.flatnonzero(self.events.good & ~np.isin(_identities(self.events), np.concatenate(seen)))


class HistoryReader(Protocol):
    def __call__(self, model: Model = ...) -> FileHistory:
        """Read the files for `model`, or else for the one that the command began with."""


def rows_by_partition(rows: Ints, homes: Sequence[Ints], partitions: Iterable[int]) -> Mapping[int, Ints]:
    """`homes` has every row's partition under each partitioner that may be in use. A spare copy expires."""
    return {p: rows[np.any([home[rows] == p for home in homes], axis=0)] for p in partitions}


def _times(events: Events) -> Ints:
    assert events.transactions is not None
    return events.transactions.times[events.good]


def _identities(events: Events) -> Keys:
    """A hash of card, second, location and amount. An export often has other ids than the topic, or none."""
    rows = events.transactions
    assert rows is not None
    mixed = rows.cards
    for part in rows.times // 1000, rows.locations, np.round(rows.amounts, 4) + 0.0:
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + part.view(np.uint64)
    return mixed
