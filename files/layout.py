"""What a model needs from a table, and which of one file's columns supply it."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from fraudscore.files.chunks import Origin
from fraudscore.files.headers import Header, listed, unnamed
from fraudscore.files.roles import find_roles, missing_role, suspect_name
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.decoding import ROLES
from fraudscore.model.features.kinds import Columns
lazy from fraudscore.model.decision.scorer import Scorer

log = logging.getLogger(__name__)

TRANSACTION_ROLES = ("card", "time", "location", "amount")
COORDINATES = ("latitude", "longitude")
LABEL_ROLES = ("label", "label_time")
NESTED = "features."


@dataclass(frozen=True)
class Layout:
    """The file's column for each role, feature and extra field. `rest` is every column without a role."""

    roles: dict[str, str]
    rest: list[str]
    features: dict[str, str]
    extras: dict[str, str]
    places: dict[int, str]
    """In a summary, the column of each location. Empty where one column, `amounts`, holds them all."""


@dataclass(frozen=True)
class Plan:
    kind: str
    source: Source
    remembered: Mapping[str, str] = field(default_factory=dict)
    """The names that the training data had."""
    columns: Columns = field(default_factory=Columns)
    locations: Locations | None = None
    extras: Sequence[str] = ()
    labelled: bool = False
    _layouts: dict[tuple[str, ...], Layout] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, source: Source, scorer: Scorer, labelled: bool = False) -> Self:
        kind, fields = scorer.model.kind, scorer.model.fields
        locations = getattr(kind, "locations", None)
        return cls(kind.name, source, fields, kind.columns, locations, scorer.extra_fields, labelled)

    def layout(self, names: list[str], origin: Origin) -> Layout:
        """Match columns by name, whatever their order."""
        key = (origin.name, *names)
        if key not in self._layouts:
            self._layouts[key] = self._match(Header(names), origin)
        return self._layouts[key]

    def float_columns(self, names: list[str], origin: Origin) -> list[str]:
        layout = self.layout(names, origin)
        roles = [layout.roles.get(role) for role in ("amount", "latitude", "longitude")]
        numeric = [layout.features.get(name) for name in self.columns.numeric]
        return [name for name in (*roles, *numeric, *layout.places.values()) if name]

    def _match(self, everything: Header, origin: Origin) -> Layout:
        header = everything.without(self.source.ignore)
        features = self._features(header, origin)
        roles = self._roles(header, features, origin)
        rest = header.without(roles.values())
        extras = {
            name: roles.get(name) or features.get(name) or everything.find(name) for name in self.extras
        }
        spread_out = self.kind == "summary" and self.source.fields.get("amounts", "amounts") not in rest.names
        places = match_locations(self.locations, rest, origin) if spread_out and self.locations else {}
        return Layout(roles, rest.names, features, {name: at for name, at in extras.items() if at}, places)

    def _features(self, header: Header, origin: Origin) -> dict[str, str]:
        found = {}
        for name in self.columns.names:
            roles = (name, "amount") if name == self.columns.amount else (name,)
            spellings = [self.source.fields[role] for role in roles if role in self.source.fields] or roles
            matches = (header.find(prefix + spelling) for spelling in spellings for prefix in (NESTED, ""))
            if (column := next(filter(None, matches), None)) is not None:
                found[name] = column
        # In a file with a header, a column that isn't there is likelier renamed than empty.
        missing = [name for name in self.columns.names if name not in found]
        if missing and not origin.sparse:
            raise FraudscoreError(
                f"{origin.name} lacks the model's columns {listed(missing)}; if one has another name, pass "
                f"--field {missing[0]}=NAME. Its columns are {header}"
            )
        return found

    def _wanted_roles(self) -> list[str]:
        wanted = {"id", *(role for role in self.extras if role in ROLES)}
        if self.kind != "features" or self.columns.amount or not self.columns.names:
            wanted.add("currency")
        if self.kind == "transaction":
            wanted |= {*TRANSACTION_ROLES, *COORDINATES}
        if self.labelled:
            wanted |= {*LABEL_ROLES, "time", *(["card"] if self.kind == "features" else [])}
        names = {**self.remembered, **self.source.fields}
        return [role for role in ROLES if role in wanted and names.get(role) != ""]

    def _roles(self, header: Header, features: dict[str, str], origin: Origin) -> dict[str, str]:
        wanted, named = self._wanted_roles(), [self.source.fields, self.remembered]
        # A well-known name alone doesn't take a column away from a feature or a location.
        claimed = {*ROLES, *self.source.fields.values(), *self.remembered.values()}
        kept = [
            *features.values(),
            *(self.locations.ids if self.kind == "summary" and self.locations else ()),
        ]
        free = header.without(name for name in kept if name not in claimed)
        roles = find_roles(free, wanted, origin.name, named)
        if not all(role in roles for role in COORDINATES):
            roles = {role: name for role, name in roles.items() if role not in COORDINATES}
        if origin.headerless and "label" in wanted and "label" not in roles and not self.source.labels:
            last = unnamed(len(header.names) - 1)
            if last in free.names and len(header.names) != len(self.locations or ()):
                roles["label"] = last
        # JSON has no header, and only its first chunk stands in for one.
        if not (origin.sparse and self._layouts):
            self._require_roles(wanted, roles, header, origin)
        return roles

    def _require_roles(
        self, wanted: list[str], roles: dict[str, str], header: Header, origin: Origin
    ) -> None:
        for role in wanted:
            name = self.source.fields.get(role)
            in_label_files = self.source.labels and role in ("id", *LABEL_ROLES)
            if name and not in_label_files and header.find(name) is None:
                raise FraudscoreError(
                    f"--field {role}={name}: {origin.name} has no such column, only {header}"
                )
            if self.kind == "transaction" and role in TRANSACTION_ROLES and role not in roles:
                raise missing_role(role, header, origin.name)


def match_locations(locations: Locations, header: Header, origin: Origin) -> dict[int, str]:
    """The column of each location: by its id, with any prefix such as `amount_`, or else by position."""
    if origin.headerless or origin.coordinates is not None:
        names = [name for name in header.names if name != "label"]
        if len(names) - len(locations) not in ((0, 1) if origin.headerless else (0,)):
            raise FraudscoreError(
                f"{origin.name} has {len(names)} amounts in a row, for {len(locations)} locations"
            )
        return dict(enumerate(names[: len(locations)]))
    names = [name for name in header.names if name in locations.index or not suspect_name(name)]
    shared = os.path.commonprefix(names).rstrip("0123456789")  # noqa: RUF071 (these aren't paths)
    prefixes = ["", "amounts.", NESTED, *(shared[:end] for end in range(1, len(shared) + 1))]
    tried = ([header.find(prefix + name) for name in locations.ids] for prefix in prefixes)
    best = max(tried, key=lambda columns: len(set(columns) - {None}))
    places = {index: column for index, column in enumerate(best) if column is not None}
    absent = [name for index, name in enumerate(locations.ids) if index not in places]
    strangers = sorted(set(names) - set(places.values()))
    if not places or (absent and strangers):
        raise FraudscoreError(
            f"{origin.name} has no columns for the locations {listed(absent)}. Name each column after its "
            f"location, and --ignore the others: {listed(strangers)}"
        )
    if absent and not origin.sparse:
        log.warning("%s has no columns for %s, which count as 0", origin.name, listed(absent))
    return places
