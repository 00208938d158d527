"""What one event needs of a long history."""

from collections.abc import Iterable, Iterator

import numpy as np

from fraudscore.model.events.batch import Events
from fraudscore.model.features.basics import DAY
from fraudscore.model.features.entities.keys import ABSENT
from fraudscore.model.features.entities.windows import MEMORY


def related(event: Events, past: Iterable[Events]) -> Iterator[Events]:
    """Its card's events, and those that lately shared an entity's value. An extra day shows the repeats."""
    for events in past:
        assert event.transactions is not None and events.transactions is not None
        age = event.transactions.times[0] - events.transactions.times
        shared = np.zeros(len(events), np.bool_)
        for name, keys in event.entities.items():
            shared |= (events.entities[name] == keys[0]) & (keys[0] != ABSENT)
        own = events.transactions.cards == event.transactions.cards[0]
        yield events.take(np.flatnonzero(own | (shared & (age > 0) & (age < MEMORY + DAY))))
