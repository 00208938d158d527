"""JSON events, under the user's own field names, to a batch of columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Floats, Keys
from fraudscore.model.errors import UsageError
from fraudscore.model.events import values
from fraudscore.model.events.amounts import AmountsReader
from fraudscore.model.events.batch import Cause, Events, Problems, Texts, Transactions, fingerprints, reject
from fraudscore.model.events.encoded import Values, listed
from fraudscore.model.events.json_fields import Absent, JsonFields, Parsed, Path, paths_of
from fraudscore.model.features.kinds import Kind, SummaryKind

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
_TRANSACTION_ROLES = ("card", "time", "location", "amount", "latitude", "longitude")


class EventDecoder:
    """`names` are mappings from a role or a column to its field; the earlier ones are tried first.

    After them comes the plain name, unless a mapping gives it to something else. An empty name turns
    the field off. `extras` are further fields to keep as they are.
    """

    def __init__(self, kind: Kind, names: Sequence[Mapping[str, str]], extras: Sequence[str] = ()) -> None:
        self._kind = kind
        self._extras = extras
        allowed = {*ROLES, *kind.columns.names, "amounts"}
        for role in {role for mapping in names for role in mapping} - allowed:
            raise UsageError(f"--field {role}=... names neither a role ({', '.join(ROLES)}) nor a feature")
        wanted = ["id", *kind.columns.names, *extras]
        if kind.name != "features" or kind.columns.amount:
            wanted.append("currency")
        if kind.name == "transaction":
            wanted += _TRANSACTION_ROLES
        self.paths = {name: self._paths(name, names) for name in wanted}
        """Where each field is looked for, in order."""
        ordinary = [path for paths in self.paths.values() for path in paths]
        raw: list[Path] = []
        if isinstance(kind, SummaryKind):
            # Given no model, `send` can't tell a table of summaries from one of features.
            raw = self.paths["amounts"] = [*self._paths("amounts", names), ("features",)]
        self._json = JsonFields(ordinary, raw)
        self._raw_extras = {name for name in extras if set(self.paths[name]) & set(raw)}
        self._amounts = None
        if isinstance(kind, SummaryKind):
            liftable = len(raw[0]) == 1 and all(path[0] != raw[0][0] for path in ordinary)
            self._amounts = AmountsReader(self._json, raw, raw[0][0] if liftable else None, kind.locations)

    def _paths(self, name: str, names: Sequence[Mapping[str, str]]) -> list[Path]:
        roles = (name, "amount") if name == self._kind.columns.amount else (name,)
        spellings: list[str] = []
        taken: set[str] = set()
        for mapping in (*names, {role: role for role in roles}):
            spellings += [mapping[role] for role in roles if role in mapping and mapping[role] not in taken]
            taken |= {field for role, field in mapping.items() if role not in roles and name in ROLES}
        if spellings[:1] == [""]:
            return []
        paths = [path for spelling in dict.fromkeys(spellings) if spelling for path in paths_of(spelling)]
        if self._kind.name == "summary" or (
            name in ROLES and name not in (*self._kind.columns.names, "currency")
        ):
            return paths
        nested = [("features", *path) for path in paths]
        return [*nested, *paths] if self._kind.name == "features" else [*paths, *nested]

    def decode(self, texts: Values) -> Events:
        problems: Problems = {}
        if self._amounts:
            parsed, spend = self._amounts.parse(texts, problems)
        else:
            parsed, spend = self._json.parse(texts, problems), None
        batch = _Batch(self._json, self.paths, parsed, problems)
        kind, columns = self._kind, self._kind.columns
        ids = values.identifiers(batch.column("id"), batch.name("id"), problems)
        numbers = np.empty((len(texts), len(columns.numeric)))
        for index, name in enumerate(columns.numeric):
            numbers[:, index] = batch.numbers(name)
        categories = {name: batch.texts(name) for name in columns.categories}
        if kind.name == "features":
            self._check_present(texts, numbers, categories, problems)
        currencies = batch.texts("currency")
        return Events(
            ids=ids,
            problems=problems,
            numbers=numbers,
            texts=categories,
            currencies=currencies if currencies.values else None,
            extras={
                name: batch.decoded(name) if name in self._raw_extras else batch.column(name)
                for name in self._extras
            },
            spend=spend,
            transactions=batch.transactions() if kind.name == "transaction" else None,
        )

    def _check_present(
        self, texts: Values, numbers: Floats, categories: dict[str, Texts], problems: Problems
    ) -> None:
        """A null is a missing value. A field that is left out may be one that was renamed by mistake."""
        columns = self._kind.columns
        empty = np.column_stack(
            [np.isnan(numbers), *(categories[name].codes < 0 for name in sorted(categories))]
        )
        required = np.isin(columns.names, columns.required)
        rows = np.flatnonzero((empty & required).any(axis=1) | empty.all(axis=1))
        for row, text in zip(rows.tolist(), listed(texts, rows), strict=True):
            if row in problems or text is None:
                continue
            absent = [
                name
                for name, is_empty in zip(columns.names, empty[row].tolist(), strict=True)
                if is_empty and not any(_has(text, path) for path in self.paths[name])
            ]
            if len(absent) == len(columns.names):
                reject(problems, [row], Cause.MISSING_FIELD, "`features` holds none of the model's features")
            for name in (name for name in absent if name in columns.required):
                detail = f"the feature `{name}` is missing; send null where it has no value"
                reject(problems, [row], Cause.MISSING_FIELD, detail)


_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _has(text: bytes | msgspec.Raw, path: Path) -> bool:
    try:
        for key in path:
            text = _decode_object(text)[key]
    except KeyError, msgspec.DecodeError, UnicodeDecodeError:
        return False
    return True


@dataclass(frozen=True, repr=False)
class _Batch:
    """Parsed records, read a column at a time."""

    json: JsonFields
    paths: dict[str, list[Path]]
    parsed: Parsed
    problems: Problems

    def name(self, field: str) -> str:
        return ".".join(self.paths[field][0]) if self.paths[field] else field

    def column(self, field: str) -> list[Any]:
        return self.json.column(self.parsed, self.paths.get(field, ()))

    def decoded(self, field: str) -> list[Any]:
        """A column that was left as JSON text, whose line breaks and stray bytes no verdict may hold."""
        column = list(self.column(field))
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
        return fingerprints(values.identifiers(self.column(field), self.name(field), self.problems))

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

    def transactions(self) -> Transactions:
        cards = self.keys("card")
        times = values.times(self.column("time"), self.name("time"), self.problems)
        locations = self.keys("location")
        amounts = self.numbers("amount", Cause.INVALID_AMOUNT)
        reject(
            self.problems,
            np.flatnonzero(np.isnan(amounts)),
            Cause.MISSING_FIELD,
            f"`{self.name('amount')}` is missing",
        )
        coordinates = np.column_stack([self.numbers("latitude"), self.numbers("longitude")])
        return Transactions(cards, times, locations, amounts, coordinates)
