"""A reading applied to JSON events, which gives the values that plain events would have."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.events import values
from fraudscore.model.events.batch import Cause, Problems
from fraudscore.model.events.fields import Fields
from fraudscore.model.events.json_fields import Absent
from fraudscore.model.events.readings.parts import iso_times, joined_amounts, joined_times
from fraudscore.model.events.readings.reading import UNITS_MS, Reading
from fraudscore.model.events.times import counted, moments

_UNFIT = False  # No role takes a boolean, so whatever reads the result rejects the event.
_WHOLE = frozendict(card=re.compile(r".+\+"), time=re.compile(r"(19[7-9]|2\d\d)\d-\d\d-\d\d[T ]"))


def part_field(name: str) -> str:
    """The name under which `Fields` has a part, apart from any role or feature of that name."""
    return f"\0{name}"


def fields_of(reading: Reading) -> tuple[str, ...]:
    """A name with a plus in it may also be one field."""
    return reading.parts if reading.method else (*reading.parts, str(reading))


def resolve(fields: Fields, role: str, readings: Sequence[Reading]) -> list[Any]:
    """Each event's value by the first reading for which it has the fields, else None."""
    found: list[Any] = [None] * len(fields.encoded)
    for reading in readings:
        whole = [] if reading.method else [fields.column(part_field(str(reading)))]
        for column in whole if reading.is_name else [*whole, *_applied(fields, role, reading)]:
            if found.count(None) == len(found):
                found = column
            elif not isinstance(column, Absent):
                found = [new if old is None else old for old, new in zip(found, column, strict=True)]
        # The plain name is then one part, and an event that has only that is incomplete.
        if None not in found or (role in reading.parts and len(reading.parts) > 1):
            break
    return found


def _applied(fields: Fields, role: str, reading: Reading) -> list[list[Any]]:
    columns = {name: fields.column(part_field(name)) for name in reading.parts}
    if all(isinstance(column, Absent) for column in columns.values()):
        return []
    if reading.method == "plain":
        return list(columns.values())
    if role == "amount":
        return [_amounts(fields, reading, columns)]
    joined = _cards(columns) if role == "card" else _times(fields, reading, columns)
    if role in columns and (role == "card" or reading.clock):
        # `send` puts the whole value under the plain name.
        return [_matching(_WHOLE[role], columns[role]), joined]
    return [joined]


def _matching(pattern: re.Pattern[str], column: list[Any]) -> list[Any]:
    fits = np.fromiter(map(pattern.match, map(str, column)), np.bool_, len(column))
    return np.where(fits, np.fromiter(column, object), np.array(None)).tolist()


def _cards(columns: dict[str, list[Any]]) -> list[Any]:
    problems: Problems = {}
    keys = [map(str, values.identifiers(list(column), name, problems)) for name, column in columns.items()]
    cards: list[Any] = list(map("+".join, zip(*keys, strict=True)))
    for row, problem in problems.items():
        cards[row] = None if problem.reason == Cause.MISSING_FIELD else _UNFIT
    return cards


def _times(fields: Fields, reading: Reading, columns: dict[str, list[Any]]) -> list[Any]:
    first = columns[reading.parts[0]]
    if reading.method in UNITS_MS:
        times = counted(values.numbers(first, "", {}, Cause.INVALID_AMOUNT), UNITS_MS[reading.method])
        east, otherwise = np.zeros(len(first)), np.fromiter(first, object)
        otherwise[~np.isnan(times)] = _UNFIT
    else:
        whole = len(reading.date) == 1
        texts = {name: fields.texts(part_field(name)) for name in reading.parts[whole:]}
        times, east = joined_times(reading, texts, _moments(first) if whole else None)
        otherwise = np.where(_is_given(first), np.array(_UNFIT, object), np.array(None))
    rows = np.flatnonzero((times >= 0) & (times <= values.LAST_TIME_MS))
    otherwise[rows] = iso_times(times[rows], east[rows])
    return otherwise.tolist()


def _moments(column: list[Any]) -> tuple[Floats, Floats]:
    times, east = moments(column)
    return times, np.zeros(len(times)) if east is None else east


def _is_given(column: list[Any]) -> Bools:
    return np.fromiter(column, object) != None  # noqa: E711


def _amounts(fields: Fields, reading: Reading, columns: dict[str, list[Any]]) -> list[Any]:
    problems: Problems = {}
    numbers = [
        values.numbers(columns[name], name, problems, Cause.INVALID_AMOUNT) for name in reading.numbers
    ]
    amounts = joined_amounts(
        reading, numbers, fields.texts(part_field(reading.type)) if reading.type else None
    )
    found = amounts.astype(object)
    found[np.isnan(amounts)] = None
    found[list(problems)] = _UNFIT
    return found.tolist()
