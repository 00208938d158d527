"""What `--field` may say besides a name: `User+Card`, `hours:step`, `net:Debit+Credit`.

A model keeps its readings as this text, among the names of its fields.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from fraudscore.model.errors import UsageError

UNITS_MS = frozendict(milliseconds=1, seconds=1000, minutes=60_000, hours=3_600_000, days=86_400_000)
ZONE_NAME = re.compile(
    r"(?i)(time.?zone|(\b|_)(tz|zone)|(utc|gmt|tz|zone).?offset)(.?(name|id|code|min\w*))?$"
)

# For each role, its methods and how many parts each takes.
_METHODS: dict[str, dict[str, Iterable[int]]] = {
    "card": {"": range(2, 9), "plain": [1]},
    "time": {"": range(2, 8), "plain": [1], "zoned": range(2, 8), "hhmm": range(2, 6)}
    | dict.fromkeys(UNITS_MS, (1,)),
    "amount": {"plain": [1], "negated": [1], "net": [2], "signed": [2], "credits": [2], "flagged": [2]},
}


@dataclass(frozen=True)
class Reading:
    """How a role's value follows from the fields called `parts`."""

    parts: tuple[str, ...]
    method: str = ""

    @classmethod
    def parse(cls, role: str, text: str) -> Self:
        methods = _METHODS.get(role, {})
        method, _, names = text.partition(":")
        if not (method and names and method in methods):
            parts = tuple(part.strip() for part in text.split("+"))
            return cls(parts if all(parts) and len(parts) in methods.get("", ()) else (text,))
        parts = (names,) if max(methods[method]) == 1 else tuple(part.strip() for part in names.split("+"))
        if not all(parts) or len(parts) not in methods[method]:
            raise UsageError(f"--field {role}={text}: `{method}` takes names joined by +, as in {method}:A+B")
        return cls(parts, method)

    def __str__(self) -> str:
        return f"{self.method}:" * bool(self.method) + "+".join(self.parts)

    @property
    def is_name(self) -> bool:
        return len(self.parts) == 1 and not self.method

    @property
    def type(self) -> str | None:
        """The part of an amount that says debit or credit, if one does."""
        return self.parts[1] if self.method in ("signed", "credits", "flagged") else None

    @property
    def numbers(self) -> tuple[str, ...]:
        """The other parts of an amount."""
        return self.parts[:1] if self.type else self.parts

    @cached_property
    def zone(self) -> str | None:
        """The last part of a time, if it names the zone."""
        last = self.parts[-1]
        return last if len(self.parts) > 1 and (self.method == "zoned" or ZONE_NAME.search(last)) else None

    @cached_property
    def date(self) -> tuple[str, ...]:
        """The first part of a time, or its year, month and day."""
        count = len(self.parts) - bool(self.zone)
        is_whole = count < 3 or any(word in self.parts[1].lower() for word in ("hour", "hr"))
        return self.parts[: 1 if is_whole else 3]

    @cached_property
    def clock(self) -> tuple[str, ...]:
        """The time of day, or its hour, minute and second."""
        return self.parts[len(self.date) : len(self.parts) - bool(self.zone)]


def readings_of(role: str, spellings: Iterable[str]) -> list[Reading]:
    """The readings to try, in order. A bare name says where a value is, and not what it means.

    So it stands for a later reading that it is part of, and a bare amount has the sign that was stated.
    """
    given = [Reading.parse(role, text) for text in spellings if text]
    sign = _sign(given)
    readings = []
    for index, reading in enumerate(given):
        if reading.is_name:
            wholes = (
                later for later in given[index:] if reading.parts[0] in later.parts and not later.is_name
            )
            reading = next(wholes, replace(reading, method=sign) if sign == "negated" else reading)
        readings.append(reading)
    return list(dict.fromkeys(readings))


def negates(names: Iterable[Mapping[str, str]]) -> bool:
    """Whether these names, best first, say that purchases are negative."""
    return _sign(Reading.parse("amount", each.get("amount", "")) for each in names) == "negated"


def states_sign(names: Mapping[str, str]) -> bool:
    return bool(Reading.parse("amount", names.get("amount", "")).method)


def _sign(readings: Iterable[Reading]) -> str:
    return next((each.method for each in readings if each.method in ("plain", "negated")), "")
