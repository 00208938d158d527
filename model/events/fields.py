"""A batch of JSON events, read a field at a time under the names that a model gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Floats, Ints, Keys
from fraudscore.model.events import values
from fraudscore.model.events.batch import Cause, Problems, Spend, Texts, fingerprints, reject
from fraudscore.model.events.encoded import Values, listed
from fraudscore.model.events.json_fields import Absent, JsonFields, Parsed, Path
from fraudscore.model.events.times import event_times

ROLES = (
    "id",
    "card",
    "time",
    "location",
    "amount",
    "currency",
    "latitude",
    "longitude",
    "label",
    "label_time",
)

ANYWHERE = "anywhere"
"""The one location of transactions that name none."""

type Paths = Mapping[str, Sequence[Path]]  # Where each field is looked for, in order.

_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class FieldReader:
    """Fields at `raw` paths are left as JSON text."""

    def __init__(self, paths: Paths, raw: Sequence[Path] = ()) -> None:
        self._paths = paths
        self._json = JsonFields([path for places in paths.values() for path in places], raw)

    def read(self, texts: Values) -> Fields:
        problems: Problems = {}
        return Fields(texts, self._json, self._paths, self._json.parse(texts, problems), problems)


@dataclass(frozen=True, repr=False)
class Fields:
    """Reading a field adds to `problems` each event whose value doesn't fit."""

    encoded: Values
    json: JsonFields
    paths: Paths
    parsed: Parsed
    problems: Problems
    spend: Spend | None = None
    resolved: Mapping[str, tuple[str, list[Any]]] = frozendict()
    """For a role that has a reading, that as text, and its values."""

    def name(self, field: str) -> str:
        if field in self.resolved:
            return self.resolved[field][0]
        return ".".join(self.paths[field][0]) if self.paths[field] else field

    def column(self, field: str) -> list[Any]:
        if field in self.resolved:
            return self.resolved[field][1]
        return self.json.column(self.parsed, self.paths.get(field, ()))

    def decoded(self, field: str) -> list[Any]:
        """As `column`, but with no JSON text, whose line breaks and stray bytes no verdict may hold."""
        column = self.column(field)
        if not self.json.is_raw(self.paths[field]):
            return column
        column = list(column)
        for row, value in enumerate(column):
            try:
                column[row] = msgspec.json.decode(value) if isinstance(value, msgspec.Raw | bytes) else value
            except msgspec.DecodeError, UnicodeDecodeError:
                reject(self.problems, [row], Cause.INVALID_JSON, f"`{self.name(field)}` is not valid JSON")
                column[row] = None
        return column

    def numbers(self, field: str, cause: Cause = Cause.INVALID_FIELD) -> Floats:
        column = self.column(field)
        if isinstance(column, Absent):
            return np.full(len(column), np.nan)
        return values.numbers(column, self.name(field), self.problems, cause)

    def keys(self, field: str) -> Keys:
        if field == "location" and not self.paths[field]:
            return fingerprints([ANYWHERE]).repeat(len(self.encoded))
        return fingerprints(values.identifiers(self.column(field), self.name(field), self.problems))

    def times(self, field: str) -> tuple[Ints, Floats | None]:
        """Milliseconds since 1970, and `Transactions.utc_offsets`."""
        return event_times(self.column(field), self.name(field), self.problems)

    def texts(self, field: str) -> Texts:
        column = self.column(field)
        if isinstance(column, Absent):
            return Texts(np.full(len(column), -1, np.int32), [])
        kinds = set(map(type, column))
        if kinds & {dict, list}:
            nested = [row for row, value in enumerate(column) if type(value) in (dict, list)]
            reject(
                self.problems, nested, Cause.INVALID_FIELD, f"`{self.name(field)}` must be text or a number"
            )
            column = [None if type(value) in (dict, list) else value for value in column]
        # Text, the usual case, is respelled once for each distinct value.
        raw = Texts.of(column if kinds <= {str, type(None)} else list(map(values.text_of, column)))
        spelled = Texts.of(list(map(values.text_of, raw.values)))
        return Texts(raw.spread(spelled.codes.tolist(), -1).astype(np.int32), spelled.values)

    def left_out(self, names: Sequence[str], rows: Ints) -> dict[int, list[str]]:
        """Which of `names` each of these events doesn't mention at all, not even as null."""
        found = {}
        for row, text in zip(rows.tolist(), listed(self.encoded, rows) if len(rows) else (), strict=True):
            if text is not None and row not in self.problems:
                members = cache(partial(_members, text))
                found[row] = [
                    name for name in names if not any(at[-1] in members(at[:-1]) for at in self.paths[name])
                ]
        return found


def _members(text: bytes, path: Path) -> Mapping[str, msgspec.Raw]:
    """The object at `path`, or an empty one if there is none."""
    try:
        members = _decode_object(text)
        for key in path:
            members = _decode_object(members[key])
    except KeyError, msgspec.DecodeError, UnicodeDecodeError:
        return {}
    return members
