"""A topic's events as a worker met them, for `explain`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fraudscore.files.events.joining import join_events
from fraudscore.model.arrays import Ints
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.events.batch import Events, as_list, fingerprints
from fraudscore.stream.kafka.records.columns import Records


@dataclass(frozen=True)
class TopicHistory:
    """Each call of `read` starts a pass over the topic."""

    read: Callable[[], Iterable[Records]]
    scorer: Scorer

    def find(self, id: int | str) -> tuple[Events, int] | None:
        """The first event with this id that can be scored, and when it arrived, or -1."""
        for records, events in self._batches():
            rows = np.flatnonzero(events.good & (fingerprints(as_list(events.ids)) == fingerprints([id])))[:1]
            if len(rows):
                event = events.take(rows)
                return event, int(self.scorer.arrivals(event, records.timestamps[rows])[0])
        return None

    def events(self, of: Events) -> Iterator[Events]:
        """All of them, with those of this event's card last.

        A card's events may lie in several partitions. As with --repartition, those are merged by time, and
        each keeps its own order. So on a topic that is keyed by card, nothing moves.
        """
        own: list[Events] = []
        places: list[Ints] = []
        for records, events in self._batches() if of.transactions else ():
            assert events.transactions is not None and of.transactions is not None
            same = events.good & (events.transactions.cards == of.transactions.cards[0])
            if len(rows := np.flatnonzero(same)):
                own.append(events.take(rows))
                places.append(
                    np.stack([records.partitions, records.timestamps, events.transactions.times])[:, rows]
                )
            yield events.take(np.flatnonzero(~same))
        if own:
            partitions, *clocks = np.concatenate(places, axis=1)
            for partition in np.unique(partitions):
                for clock in clocks:
                    clock[partitions == partition] = np.minimum.accumulate(
                        clock[partitions == partition][::-1]
                    )[::-1]
            yield join_events(own).take(np.lexsort(clocks))

    def _batches(self) -> Iterator[tuple[Records, Events]]:
        return ((records, self.scorer.decode(records.values.tolist())) for records in self.read())
