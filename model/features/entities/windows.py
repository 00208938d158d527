"""The time rule, and the loop that reads an event's windows from its value's log and its card's.

Each entry of a value's log carries running totals, so a window costs two searches however much it holds.
The totals are brought up to date by whoever reads them, and only as far as that reader sees.
"""

import math
from typing import Any

import numpy as np

from fraudscore.model.arrays import Codes, Floats, Ints, kernel
from fraudscore.model.features.basics import DAY, HOUR, Records
from fraudscore.model.features.entities.logs import EDGES, LAST_TAG, seek

# An event sees those dated at least this long before it. Where times are whole seconds, that is two.
SETTLING = 1500
WINDOWS = frozendict({"1m": 60_000, "10m": 600_000, "1h": HOUR, "24h": DAY})
MEMORY = 7 * DAY
# The card's different values are counted among this many of its latest payments.
CARD_PAYMENTS = 32
# Above these bits, a tag depends on the event's id alone.
CONTENT_BITS = 20

# Each window has these features, in this order. The others follow the last window's.
COUNT, CARDS, SPEND, OVER_USUAL = range(EACH := 4)
WEEK_COUNT, CARD_VALUES_DAY, CARD_VALUES_WEEK, NEW_TO_CARD = range(EACH * len(WINDOWS), WIDTH := 20)

# `other` is the card's slot in a value's log, and the value's slot in a card's.
CARD_ENTRY = np.dtype([("time", np.int64), ("tag", np.int64), ("other", np.int32)], align=True)
VALUE_ENTRY = np.dtype(
    [
        ("time", np.int64),
        ("tag", np.int64),
        ("amount", np.float64),
        ("other", np.int32),
        ("currency", np.int32),
        # The rest are the running totals.
        ("spent", np.int64),
        ("counted", np.int32),
        ("gap", np.int32),  # until the card's next payment with this value, and at most a day
        ("cards", np.int32, len(WINDOWS)),  # in the part of each window that ends with this entry
    ]
)

_SPANS = tuple(window - SETTLING for window in WINDOWS.values())
_LAST = len(WINDOWS)
_PARTS = 10_000  # Amounts are summed as whole numbers of these, so that sums are exact.
_NEVER = -(2**62)
assert _LAST + 2 == EDGES


@kernel
def _parts(amount: float, rate: float) -> Any:
    """Capped at ten billion, so that 90,000 of the largest still fit in a window's sum."""
    return np.int64(np.rint(max(-1e14, min(amount * rate * _PARTS, 1e14))))


@kernel
def _latest(entries: Records, start: int, count: int, other: int, after: int) -> int:
    """The place of the last of `count` entries that has this `other` and is dated after `after`, or -1."""
    for index in range(start + count - 1, start - 1, -1):
        if entries[index]["time"] <= after:
            break
        if entries[index]["other"] == other:
            return index
    return -1


@kernel
def _cards(entries: Records, start: int, count: int, edge: int, window: int) -> int:
    """The cards of entries `edge` to `count`: those of the last one's window, less any that have left."""
    if edge == count:
        return 0
    last, span = entries[start + count - 1], _SPANS[window]
    cards = last["cards"][window]
    for index in range(start + edge - 1, start - 1, -1):
        if entries[index]["time"] <= last["time"] - span:
            break
        cards -= entries[index]["gap"] >= span
    return cards


@kernel
def _sum_next(
    heads: Records, entries: Records, card_heads: Records, card_entries: Records, slot: int, rates: Floats
) -> None:
    count: Any
    head = heads[slot]
    start, count = head["start"], np.int64(head["summed"])
    entry = entries[start + count]
    time, card = entry["time"], card_heads[entry["other"]]
    # Either log shows the card's previous payment with this value, so the shorter is searched.
    if count <= card["count"]:
        previous = _latest(entries, start, count, entry["other"], time - DAY)
    else:
        earlier = seek(card_entries, card["start"], card["count"], time, entry["tag"] - 1, card["count"])
        previous = _latest(card_entries, card["start"], earlier, slot, time - DAY)
        if previous >= 0:
            found = card_entries[previous]
            previous = start + seek(entries, start, count, found["time"], found["tag"], count) - 1
    gap, counts = DAY, True
    if previous >= 0:
        gap = entries[previous]["gap"] = time - entries[previous]["time"]
        counts = (entries[previous]["tag"] ^ entry["tag"]) >> CONTENT_BITS != 0
    for window in range(_LAST):
        edge = seek(entries, start, count, time - _SPANS[window], LAST_TAG, head["edges"][window])
        head["edges"][window] = edge
        entry["cards"][window] = _cards(entries, start, count, edge, window) + (gap >= _SPANS[window])
    entry["gap"], entry["counted"] = DAY, counts
    entry["spent"] = _parts(entry["amount"], rates[entry["currency"]]) if counts else 0
    if count:
        entry["counted"] += entries[start + count - 1]["counted"]
        entry["spent"] += entries[start + count - 1]["spent"]
    head["summed"] = count + 1


@kernel
def _between(entries: Records, start: int, edge: int, count: int) -> tuple[Any, Any]:
    """The number and spend of entries `edge` to `count`."""
    if edge == count:
        return 0, 0
    last = entries[start + count - 1]
    if not edge:
        return np.int64(last["counted"]), last["spent"]
    outside = entries[start + edge - 1]
    return np.int64(last["counted"] - outside["counted"]), last["spent"] - outside["spent"]


@kernel
def _card_values(entries: Records, start: int, count: int, now: int, seen: Codes) -> tuple[int, int]:
    """A card's different values in a day and in a week. `seen` begins with the event's own."""
    in_day = in_week = 1
    for index in range(start + count - 1, start + max(count - CARD_PAYMENTS, 0) - 1, -1):
        age, other, new = now - entries[index]["time"], entries[index]["other"], True
        if age >= MEMORY:
            break
        for known in range(in_week):
            new &= seen[known] != other
        seen[in_week] = other
        in_week += new
        in_day += new and age < DAY
    return in_day, in_week


@kernel
def read_windows(
    heads: Records,
    entries: Records,
    card_heads: Records,
    card_entries: Records,
    asked: Records,
    slots: Codes,
    rows: Ints,
    rates: Floats,
    rates_number: int,
    out: Floats,
    column: int,
) -> None:
    """`asked` are the events as entries, `slots` their values', and `rows` their places in `out`."""
    seen = np.empty(CARD_PAYMENTS + 1, np.int32)
    slot: Any
    for index in range(len(asked)):
        own, slot, row = asked[index], np.int64(slots[index]), rows[index]
        head, card, now = heads[slot], card_heads[own["other"]], own["time"]
        start, until = head["start"], now - SETTLING
        head["read_to"] = card["read_to"] = until + 1
        count = head["edges"][_LAST + 1] = seek(
            entries, start, head["count"], until, LAST_TAG, head["edges"][_LAST + 1]
        )
        if head["rates"] != rates_number:
            head["rates"], head["summed"] = rates_number, 0
        while head["summed"] < count:
            _sum_next(heads, entries, card_heads, card_entries, slot, rates)

        earlier = seek(card_entries, card["start"], card["count"], until, LAST_TAG, card["edges"][0])
        card["edges"][0], seen[0] = earlier, slot
        in_day, in_week = _card_values(card_entries, card["start"], earlier, now, seen)
        last_time, last_tag = _NEVER, 0
        if count <= earlier:
            found = _latest(entries, start, count, own["other"], now - MEMORY)
            if found >= 0:
                last_time, last_tag = entries[found]["time"], entries[found]["tag"]
        else:
            found = _latest(card_entries, card["start"], earlier, slot, now - MEMORY)
            if found >= 0:
                last_time, last_tag = card_entries[found]["time"], card_entries[found]["tag"]
        repeat = (last_tag ^ own["tag"]) >> CONTENT_BITS == 0
        out[row, column + CARD_VALUES_DAY], out[row, column + CARD_VALUES_WEEK] = in_day, in_week
        active = earlier > 0 and now - card_entries[card["start"] + earlier - 1]["time"] < MEMORY
        out[row, column + NEW_TO_CARD] = 1.0 * (last_time == _NEVER) if active else math.nan

        oldest = head["edges"][_LAST] = seek(
            entries, start, count, now - MEMORY, LAST_TAG, head["edges"][_LAST]
        )
        week = _between(entries, start, oldest, count)[0]
        age = now - entries[start + oldest]["time"] if oldest < count else 0
        out[row, column + WEEK_COUNT] = week + (not repeat)
        amount, before, lasted = _parts(own["amount"], rates[own["currency"]]), 0, DAY
        for window in range(_LAST - 1, -1, -1):
            length, at = _SPANS[window] + SETTLING, column + EACH * window
            edge = seek(entries, start, count, now - length, LAST_TAG, head["edges"][window])
            head["edges"][window] = edge
            payments, spent = _between(entries, start, edge, count)
            # The last hour is no part of the usual level, or a burst would soon be its own measure.
            if length >= HOUR:
                before, lasted = week - payments, max(age - length, DAY)
            present = now - last_time < length
            if not (present and repeat):
                payments, spent = payments + 1, spent + amount
            out[row, at + COUNT], out[row, at + SPEND] = payments, spent / _PARTS
            out[row, at + CARDS] = _cards(entries, start, count, edge, window) + (not present)
            out[row, at + OVER_USUAL] = payments / (1 + before * length / lasted)


@kernel
def fill_busiest(out: Floats, column: int, entities: int) -> None:
    """From `column` on, each window's largest OVER_USUAL among the entities whose features lie before it."""
    for row in range(len(out)):
        for window in range(_LAST):
            most = math.nan
            for start in range(column - entities * WIDTH, column, WIDTH):
                most = np.fmax(most, out[row, start + EACH * window + OVER_USUAL])
            out[row, column + window] = most
