"""The features of fraudscore's transaction models, one event at a time, for events in one currency.

It has no category columns, and no guard against runs of wrong dates, as the benchmarks' streams have neither.
"""

import math
from datetime import datetime
from typing import Annotated

import msgspec

from benchmarks.peers.exported import MOST_AMOUNT, Exported, KnownFraud, Location

HOUR = 3_600_000
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 30 * DAY
SETTLED = 2 * DAY
RETENTION = MONTH + WEEK
MOST_EVENTS = 256
WITNESSES = 3
PARTS = 10_000
UNUSUAL = 2.5
EARTH_RADIUS_KM = 6371.0088
UNKNOWN = Location("", -1)

Entry = tuple[int, int, str, str]  # time, amount in PARTS, location, id


class Transaction(msgspec.Struct, gc=False):
    id: int | str
    card: int | str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    location: int | str
    amount: Annotated[float, msgspec.Meta(ge=-MOST_AMOUNT, le=MOST_AMOUNT)]


_decode_event = msgspec.json.Decoder(Transaction).decode
_decode_history = msgspec.msgpack.Decoder(list[Entry]).decode


class Cards:
    def __init__(self, model: Exported) -> None:
        self.geographic = model.geographic
        self.locations = {location.id: location for location in model.locations}
        self.k = max(location.cluster for location in model.locations) + 1

    def decode(self, key: bytes, value: bytes) -> Transaction:
        event = _decode_event(value)
        if key != str(event.card).encode():
            raise msgspec.ValidationError("the key is not the card")
        return event

    def features(self, event: Transaction, stored: bytes | None) -> tuple[list[float], bytes]:
        """The event's features, and its card's history with the event added."""
        history = _decode_history(stored) if stored else []
        now, name = round(event.time.timestamp() * 1000), str(event.id)
        own = (now, round(event.amount * PARTS), str(event.location), name)
        repeats = [i for i, entry in enumerate(history) if entry[3] == name and abs(entry[0] - now) <= WEEK]
        if repeats:
            return self._features(own, history[: repeats[0]]), stored or b""
        features = self._features(own, history)
        history = [*history[1 - MOST_EVENTS :], own]
        oldest = min(entry[0] for entry in history[-WITNESSES:]) - RETENTION
        while history[0][0] < oldest:
            del history[0]
        return features, msgspec.msgpack.encode(history)

    def _features(self, own: Entry, history: list[Entry]) -> list[float]:
        now, amount, location, _ = own
        find, month = self.locations.get, [entry for entry in history if 0 <= now - entry[0] < MONTH]
        here, last, journey, bought_here = find(location, UNKNOWN), None, MONTH, 0
        sums = [0] * (self.k + 1)
        sums[here.cluster + 1] = amount
        for time, value, name, _ in month:
            there, age = find(name, UNKNOWN), now - time
            if age <= journey and there.cluster >= 0:
                last, journey = there, age
            if value > 0 and there.cluster == here.cluster:
                bought_here += value
            if age < WEEK:
                sums[there.cluster + 1] += value
        purchases = [entry[1] for entry in month if entry[1] > 0]
        distance = self._distance(here, last) if last and here.cluster >= 0 else math.nan
        return [
            *_spending(own, month, purchases),
            *_known(here.fraud, now),
            *_sequence(own, month),
            *([_local_hour(now, here if here.cluster >= 0 else last)] if self.geographic else []),
            distance,
            distance * HOUR / max(journey, 60_000),
            bought_here / sum(purchases) if purchases else math.nan,
            *[total / PARTS for total in sums],
        ]

    def _distance(self, a: Location, b: Location) -> float:
        if not self.geographic:
            return math.hypot(a.x - b.x, a.y - b.y)
        north, east = math.sin(math.radians(a.x - b.x) / 2), math.sin(math.radians(a.y - b.y) / 2)
        ring = math.cos(math.radians(a.x)) * math.cos(math.radians(b.x))
        return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(north * north + ring * east * east, 1)))


def _spending(own: Entry, month: list[Entry], purchases: list[int]) -> list[float]:
    now, amount, location, _ = own
    week = [entry for entry in month if now - entry[0] < WEEK]
    day = [entry for entry in week if now - entry[0] < DAY]
    norms: list[float] = [math.nan, math.nan, math.nan, 0]
    if purchases:
        bought, count = sum(purchases), len(purchases)
        limit = UNUSUAL * bought / count
        unusual = [entry for entry in month if entry[1] > limit]
        usual = (bought - sum([entry[1] for entry in unusual])) / (count - len(unusual))
        norms = [
            amount / (bought / count),
            amount / usual,
            max([0] + [entry[1] for entry in week]) / usual,
            sum([now - entry[0] < 2 * WEEK for entry in unusual]),
        ]
    spans = (day, week, month)
    return [
        amount / PARTS,
        *norms,
        1 + sum([now - entry[0] < HOUR for entry in day]),
        *[1 + len(span) for span in spans],
        *[(amount + sum([entry[1] for entry in span])) / ((1 + len(span)) * PARTS) for span in spans],
        [entry[2] for entry in month].count(location),
        (now - max(month)[0]) / 1000 if month else math.nan,
        now % DAY // HOUR,
        (now // DAY + 3) % 7 + 1,
    ]


def _sequence(own: Entry, month: list[Entry]) -> list[float]:
    now, amount, location, _ = own
    recent = [entry for entry in month if now - entry[0] < SETTLED]
    day = [entry for entry in recent if now - entry[0] < DAY]
    amounts, quarters = [entry[1] for entry in day], [0] * 4
    for entry in day:
        quarters[(entry[0] + 2 * HOUR) % DAY // (6 * HOUR)] += 1
    settled = [(now - entry[0]) % DAY for entry in month if now - entry[0] >= SETTLED]
    same_hour = [apart for apart in settled if not 2 * HOUR <= apart <= 22 * HOUR]
    return [
        *[month[-back][1] / PARTS if back <= len(month) else math.nan for back in (1, 2, 3)],
        month[-1][0] % DAY // HOUR if month else math.nan,
        (now - month[-2][0]) / 1000 if len(month) > 1 else math.nan,
        1 + sum([now - entry[0] < 600_000 for entry in day]),
        [entry[2] for entry in day].count(location),
        max(amounts, default=math.nan) / PARTS,
        min(amounts, default=math.nan) / PARTS,
        (amount + sum(amounts)) / PARTS,
        (amount + sum([entry[1] for entry in recent])) / ((1 + len(recent)) * PARTS),
        *quarters,
        sum([entry[1] < amount for entry in month]) / len(month) if month else math.nan,
        len(same_hour) / len(settled) if settled else math.nan,
    ]


def _local_hour(now: int, place: Location | None) -> float:
    return (now // HOUR + round(place.y / 15)) % 24 if place else math.nan


def _known(fraud: KnownFraud | None, now: int) -> list[float]:
    if fraud is None or now // DAY * DAY - fraud.newest > MONTH:
        return [0, 0, 0, 0, math.nan, math.nan, math.nan]
    if not fraud.figures[3]:
        return [*fraud.figures[:4], math.nan, math.nan, math.nan]
    since_clean = max(now - fraud.clean, 0) / DAY if fraud.clean >= 0 else math.nan
    return [*fraud.figures, max(now - fraud.began, 0) / DAY, since_clean]
