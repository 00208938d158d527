"""Every entity's recent payments, as a set: neither order nor repetition of `observe` changes a feature."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fraudscore.model.arrays import Bools, Codes, Floats, Ints, Keys
from fraudscore.model.events.batch import Events, fingerprints
from fraudscore.model.events.money import Money, currency_code
from fraudscore.model.features.basics import DAY, NEAR_DAYS, Records
from fraudscore.model.features.entities.keys import ABSENT
from fraudscore.model.features.entities.logs import Logs
from fraudscore.model.features.entities.windows import (
    CARD_ENTRY,
    CONTENT_BITS,
    MEMORY,
    VALUE_ENTRY,
    WIDTH,
    fill_busiest,
    read_windows,
)

# An event this far behind the day that scoring has reached still finds its whole week.
LATE_DAYS = 2
# Each era has logs of its own, so that a wildly wrong date never makes a busy value's log move.
ERA = 256 * DAY
_MIX = np.uint64(0x9E3779B97F4A7C15)

# A payment as one entity saw it. `value` and `card` are fingerprints, mixed with the era.
_SIGHTING = np.dtype(
    [
        ("value", "<u8"),
        ("card", "<u8"),
        ("time", "<i8"),
        ("tag", "<i8"),
        ("amount", "<f8"),
        ("currency", "<i8"),
    ]
)


@dataclass(repr=False)
class Entity:
    """One field's payments, twice over: by value, and by card."""

    values: Logs = field(default_factory=lambda: Logs(VALUE_ENTRY))
    cards: Logs = field(default_factory=lambda: Logs(CARD_ENTRY))

    def entries(self, seen: Records) -> tuple[Codes, Records]:
        """The slots of the sightings' values, and the entries that they would have there."""
        entries = np.empty(len(seen), VALUE_ENTRY)
        for name in "time", "tag", "amount", "currency":
            entries[name] = seen[name]
        entries["other"] = self.cards.slots(np.ascontiguousarray(seen["card"]))
        return self.values.slots(np.ascontiguousarray(seen["value"])), entries

    def add(self, seen: Records) -> Bools:
        """Gives which of them came late."""
        order = np.lexsort((seen["tag"], seen["time"]))
        slots, entries = self.entries(seen.take(order))
        mirrored, late = np.empty(len(seen), CARD_ENTRY), np.empty(len(seen), np.bool_)
        mirrored["time"], mirrored["tag"], mirrored["other"] = entries["time"], entries["tag"], slots
        late[order] = self.values.add(slots, entries, MEMORY) | self.cards.add(
            entries["other"], mirrored, MEMORY
        )
        return late

    def keep(self, spans: Ints) -> None:
        value_slots, card_slots = self.values.keep(spans), self.cards.keep(spans)
        for logs, successors in (self.values, card_slots), (self.cards, value_slots):
            others, places = logs.entries["other"], logs.places()
            others[places] = successors[others[places]]


class EntityState:
    """No model shapes it. It holds whichever entities the observed events have. It is not thread-safe."""

    def __init__(self) -> None:
        self.entities: defaultdict[str, Entity] = defaultdict(Entity)
        self._currencies: dict[str, int] = {"": 0}
        self._money, self._rates_number = Money(), 0
        self._days: set[int] = set()

    def __len__(self) -> int:
        """The number of values, over all entities."""
        return sum(entity.values.size for entity in self.entities.values())

    @property
    def nbytes(self) -> int:
        return sum(entity.values.nbytes + entity.cards.nbytes for entity in self.entities.values())

    def observe(self, events: Events) -> int:
        """Remember the good events. Gives how many came after the scoring of one that should see them."""
        if not events.entities:
            return 0
        late, shared = np.zeros(len(events), np.bool_), self._shared(events)
        for name in events.entities:
            rows, seen = _sightings(events, name, shared)
            # An era's first events look back into the last week of the one before.
            again = np.flatnonzero(seen["time"] % ERA >= ERA - MEMORY)
            for some, part, ahead in (rows, seen, 0), (rows[again], seen.take(again), 1):
                if len(some):
                    late[some] |= self.entities[name].add(_in_era(part, ahead))
        return int(np.count_nonzero(late))

    def fill(self, names: Sequence[str], events: Events, money: Money, out: Floats, column: int) -> None:
        """Write `of_entities(names)` into `out`, from `column` on. NaN where an event has no value."""
        shared = self._shared(events)
        if (money.base, money.rates) != (self._money.base, self._money.rates):
            self._money, self._rates_number = money, self._rates_number + 1
        rates = np.nan_to_num([money.rate(code) if code else 1.0 for code in self._currencies])
        for name in names:
            entity, (rows, seen) = self.entities[name], _sightings(events, name, shared)
            slots, asked = entity.entries(_in_era(seen, 0))
            if len(rows) < len(events):
                out[:, column : column + WIDTH] = np.nan
            logs = entity.values.heads, entity.values.entries, entity.cards.heads, entity.cards.entries
            read_windows(*logs, asked, slots, rows, rates, self._rates_number, out, column)
            column += WIDTH
        fill_busiest(out, column, len(names))

    def forget(self, days: Iterable[int]) -> None:
        """Keep only what events around these days, counted from 1970, can see.

        That takes a pass over all the state, so nothing is done until the days change.
        """
        before, self._days = self._days, set(days)
        if before == self._days:
            return
        spans = [((day - LATE_DAYS) * DAY - MEMORY, (day + NEAR_DAYS + 1) * DAY) for day in self._days]
        for entity in self.entities.values():
            entity.keep(np.array(spans, np.int64).reshape(-1, 2))

    def _currency_number(self, code: str) -> int:
        return self._currencies.setdefault(code, len(self._currencies))

    def _shared(self, events: Events) -> Records:
        """A sighting for each event, with what is the same for all entities."""
        batch, seen = events.transactions, np.zeros(len(events), _SIGHTING)
        assert batch is not None
        seen["card"], seen["time"], seen["amount"] = batch.cards, batch.times, batch.amounts
        seen["tag"] = fingerprints(events.ids) >> np.uint64(CONTENT_BITS + 2) << np.uint64(CONTENT_BITS)
        if texts := events.currencies:
            # A bad event's currency may be any text, and mustn't take up a number for ever.
            used = np.isin(np.arange(len(texts.values)), texts.codes[events.good])
            codes = (
                currency_code(name) if good else "" for name, good in zip(texts.values, used, strict=True)
            )
            seen["currency"] = texts.spread(list(map(self._currency_number, codes)), 0)
        return seen


def _sightings(events: Events, name: str, shared: Records) -> tuple[Ints, Records]:
    rows = np.flatnonzero(events.good & (events.entities[name] != ABSENT))
    seen = shared.take(rows)
    seen["value"] = events.entities[name][rows]
    # Events that share only an id and a time are both kept, or it would matter which came first.
    content = (seen["value"] * _MIX ^ seen["card"]) * _MIX ^ seen["amount"].view(np.uint64)
    content ^= content >> np.uint64(32)
    seen["tag"] |= (content * _MIX >> np.uint64(64 - CONTENT_BITS)).view(np.int64)
    return rows, seen


def _in_era(seen: Records, ahead: int) -> Records:
    era: Keys = (seen["time"] // ERA + ahead).view(np.uint64) * _MIX
    seen["value"] ^= era
    seen["card"] ^= era
    return seen
