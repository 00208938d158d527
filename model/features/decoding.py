"""JSON events, under the user's own field names, to a batch of columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from fraudscore.model.errors import UsageError
from fraudscore.model.events import values
from fraudscore.model.events.batch import Events
from fraudscore.model.events.encoded import Values
from fraudscore.model.events.fields import ROLES
from fraudscore.model.events.json_fields import Path, paths_of
from fraudscore.model.events.readings.reading import Reading, readings_of, states_sign
from fraudscore.model.events.readings.resolving import fields_of, part_field, resolve
from fraudscore.model.features.entities.keys import entity_keys
from fraudscore.model.features.kind import Kind

__all__ = ["ROLES", "EventDecoder"]


class EventDecoder:
    """`names` are mappings from a role or a column to its field; the earlier ones are tried first.

    After them comes the plain name, unless a mapping gives it to something else. An empty name turns
    the field off, and a transaction's may be a `Reading`.
    `extras` are further fields to keep as they are.
    """

    def __init__(self, kind: Kind, names: Sequence[Mapping[str, str]], extras: Sequence[str] = ()) -> None:
        self._kind = kind
        self._names, self._extras = names, extras
        allowed = {*ROLES, *kind.columns.names, *kind.columns.entities, "amounts"}
        for role in {role for mapping in names for role in mapping} - allowed:
            raise UsageError(f"--field {role}=... names neither a role ({', '.join(ROLES)}) nor a feature")
        wanted = ["id", *kind.columns.names, *kind.columns.entities, *extras, *kind.fields]
        spellings = {name: self._spellings(name, names) for name in wanted}
        readings = {role: readings_of(role, spellings[role]) for role in kind.required_roles}
        self._readings = {role: each for role, each in readings.items() if not all(r.is_name for r in each)}
        is_open = readings.get("amount") and not states_sign(names[0])
        self.unconfirmed_amount: Reading | None = readings["amount"][0] if is_open else None
        """How a transaction's amount is read, unless the first `names` state its sign."""
        for role, each in self._readings.items():
            spellings[role] = [reading.parts[0] for reading in each if len(reading.parts) == 1]
        self.paths = {name: kind.places(name, _paths(spellings[name])) for name in wanted}
        """Where each field is looked for, in order. The parts of readings are fields too."""
        for reading in chain(*self._readings.values()):
            self.paths |= {part_field(name): paths_of(name) for name in fields_of(reading)}
        self._reader = kind.reader(self.paths)

    def preferring(self, names: Mapping[str, str]) -> EventDecoder:
        return EventDecoder(self._kind, [names, *self._names], self._extras)

    def _spellings(self, name: str, names: Sequence[Mapping[str, str]]) -> list[str]:
        roles = (name, "amount") if name == self._kind.columns.amount else (name,)
        spellings: list[str] = []
        taken: set[str] = set()
        for mapping in (*names, {role: role for role in roles}):
            spellings += [mapping[role] for role in roles if role in mapping and mapping[role] not in taken]
            taken |= {field for role, field in mapping.items() if role not in roles and name in ROLES}
        return [] if spellings[:1] == [""] else spellings

    def decode(self, texts: Values) -> Events:
        fields, columns = self._reader.read(texts), self._kind.columns
        if self._readings:
            resolved = {
                role: (str(each[0]), resolve(fields, role, each)) for role, each in self._readings.items()
            }
            fields = replace(fields, resolved=resolved)
        ids = values.identifiers(fields.column("id"), fields.name("id"), fields.problems)
        numbers = np.empty((len(texts), len(columns.numeric)))
        for index, name in enumerate(columns.numeric):
            numbers[:, index] = fields.numbers(name)
        categories = {name: fields.texts(name) for name in columns.categories}
        currencies = fields.texts("currency")
        events = Events(
            ids=ids,
            problems=fields.problems,
            numbers=numbers,
            texts=categories,
            entities={name: entity_keys(fields.column(name)) for name in columns.entities},
            currencies=currencies if currencies.values else None,
            extras={name: fields.decoded(name) for name in self._extras},
        )
        return self._kind.complete(events, fields)


def _paths(spellings: Sequence[str]) -> list[Path]:
    return [path for spelling in dict.fromkeys(spellings) if spelling for path in paths_of(spelling)]
