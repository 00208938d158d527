"""Which of several tables hold the payments, judged by their headers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fraudscore.files.columns.roles import is_known_as
from fraudscore.files.findings import note
from fraudscore.files.names import listed, plain
from fraudscore.model.errors import FraudscoreError

_OF_A_PAYMENT = frozenset({"time", "amount", "label", "card"})
_ROLES = ("id", "location", *sorted(_OF_A_PAYMENT))


@dataclass(frozen=True)
class Candidate:
    name: str
    columns: tuple[str, ...]
    size: int


def payments_among(candidates: Sequence[Candidate], fields: Mapping[str, str], place: str) -> list[bool]:
    """Whether to read each. Lookup tables are passed over, and any other unlike table stops the command."""
    named = {plain(name): role for role, name in fields.items() if role in _ROLES}
    shapes = {columns: _shape(columns, named) for columns in {each.columns for each in candidates}}
    sizes = dict.fromkeys(shapes.values(), 0)
    for each in candidates:
        sizes[shapes[each.columns]] += each.size
    main = max(candidates, key=lambda each: (_likeness(shapes[each.columns]), sizes[shapes[each.columns]]))
    alike = [_is_like(shapes[each.columns], shapes[main.columns]) for each in candidates]
    others = [each for each, like in zip(candidates, alike, strict=True) if not like]
    for other in others:
        if not _is_lookup(other, shapes[other.columns], main, shapes[main.columns]):
            raise FraudscoreError(
                f"{place} holds tables that differ, which can't be stacked: {main.name} has the columns "
                f"{listed(main.columns, 6)}, and {other.name} has {listed(other.columns, 6)}. Give only the "
                "payments as the data, and another table with --join FILE or --labels FILE"
            )
    if others:
        note(
            "lookup_table",
            f"passed over {listed([each.name for each in others], 5)}, whose rows aren't payments; "
            "--join FILE adds such a table's columns",
            warning=True,
        )
    return alike


def role_of(name: str) -> str | None:
    return next((role for role in _ROLES if is_known_as(name, role)), None)


def _shape(columns: Sequence[str], named: Mapping[str, str]) -> frozenset[str]:
    """A header without what varies between exports: order, names for roles, and sparse nested fields."""
    return frozenset(
        named.get(plain(name)) or role_of(name) or plain(name.partition(".")[0]) for name in columns
    )


def _likeness(shape: frozenset[str]) -> int:
    """A list of cards has a card and often a date, so those count for less."""
    return len(shape & _OF_A_PAYMENT) + len(shape & {"amount", "amounts", "features", "label"})


def _is_like(shape: frozenset[str], main: frozenset[str]) -> bool:
    if not shape or {"card", "time", "amount"} <= shape & main:
        return True
    lacks_both = {"time", "amount"} <= main - shape
    return not lacks_both and len(shape & main) > max(len(shape), len(main)) / 2


def _is_lookup(other: Candidate, shape: frozenset[str], main: Candidate, payments: frozenset[str]) -> bool:
    """Whether it describes merchants, cards or codes, and so nothing is lost with it."""
    # A bare "id" is each table's own, but a shared "transaction_id" shows more facts about each payment.
    ids = {plain(name) for name in main.columns if is_known_as(name, "id")} - {"id"}
    if ids & set(map(plain, other.columns)) or shape & {"amount", "label"} or not _likeness(payments):
        return False
    if {"card", "time", "location"} <= shape:
        return False
    shared = len(shape & payments)
    return len(shape) <= 3 or (shared > 0 and not (len(shape) == len(payments) and shared > len(shape) / 2))
