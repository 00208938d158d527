"""The third step: which of one table's columns supply what a model needs."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from fraudscore.files.chunks import Origin
from fraudscore.files.columns.entities import find_entities
from fraudscore.files.columns.inference.readings import READ_ROLES
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.roles import find_reading, find_roles, missing_role, suspect_name
from fraudscore.files.names import Header, listed, unnamed
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.fields import ROLES
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.readings.reading import UNITS_MS, Reading

log = logging.getLogger(__name__)

COORDINATES = ("latitude", "longitude")
LABEL_ROLES = ("label", "label_time")
NESTED = "features."


@dataclass(frozen=True)
class Plan:
    """The table's column for each role, feature and extra field. `rest` is every column without a role."""

    needs: Needs
    roles: dict[str, str]
    rest: list[str]
    features: dict[str, str]
    extras: dict[str, str]
    places: dict[int, str]
    """In a summary, the column of each location. Empty where one column holds all the amounts."""
    readings: dict[str, Reading] = field(default_factory=dict)
    """For each role that isn't simply a column. `roles` has the same as text."""

    def reading(self, role: str) -> Reading:
        return self.readings.get(role) or Reading((self.roles.get(role, role),))

    @cached_property
    def numbers(self) -> dict[str, None]:
        """The columns that must hold numbers."""
        roles = (
            name
            for role in ("amount", *COORDINATES)
            if role in self.roles
            for name in self.reading(role).numbers
        )
        numeric = map(self.features.get, self.needs.columns.numeric)
        return dict.fromkeys(filter(None, (*roles, *numeric, *self.places.values())))

    @cached_property
    def categories(self) -> set[str | None]:
        return set(map(self.features.get, (*self.needs.columns.categories, *self.needs.columns.entities)))

    @property
    def maybe_numbers(self) -> list[str]:
        """Those, and the columns that become features if they hold numbers."""
        needs, rest = self.needs, Header(self.rest if self.needs.choosing else ())
        if needs.kind.only_columns:
            return [*self.numbers, *rest.without([*needs.source.categories, *needs.extras]).names]
        return [*self.numbers, *filter(None, map(rest.find, needs.source.numeric))]

    @property
    def times(self) -> list[str]:
        """The columns that hold dates."""
        readings = (self.reading(role) for role in ("time", "label_time") if role in self.roles)
        return [each.date[0] for each in readings if len(each.date) == 1 and each.method not in UNITS_MS]


def make_plan(needs: Needs, columns: list[str], origin: Origin, whole: bool = True) -> Plan:
    """Match columns by name, in any order. Unless they are the `whole` header, roles may be absent."""
    everything = Header(columns)
    header = everything.without(needs.source.ignore)
    features, wanted = _features(needs, header, origin), _wanted_roles(needs)
    roles, readings = _roles(needs, wanted, header, features, origin)
    if whole:
        _require_roles(needs, wanted, roles, header, origin)
    entities = find_entities(needs.columns.entities, needs.source.fields, roles, header, origin)
    # The type that gives an amount its sign may say more, and so be a category too.
    parts = (part for each in readings.values() for part in each.parts if part != each.type)
    plain = (name for role, name in roles.items() if role not in readings)
    features, rest = features | entities, header.without([*plain, *parts, *entities.values()])
    found = {name: roles.get(name) or features.get(name) or everything.find(name) for name in needs.extras}
    places = {}
    if needs.kind.has_spend and needs.locations and needs.amounts not in rest.names:
        places = _match_locations(needs.locations, rest, origin)
    return Plan(
        needs, roles, rest.names, features, {name: at for name, at in found.items() if at}, places, readings
    )


def _features(needs: Needs, header: Header, origin: Origin) -> dict[str, str]:
    found, named = {}, needs.source.fields
    for name in needs.columns.names:
        roles = (name, "amount") if name == needs.columns.amount else (name,)
        spellings = [named[role] for role in roles if role in named] or roles
        matches = (header.find(prefix + spelling) for spelling in spellings for prefix in (NESTED, ""))
        if column := next(filter(None, matches), None):
            found[name] = column
    # In a file with a header, a column that isn't there is likelier renamed than empty.
    if not origin.sparse and (missing := [name for name in needs.columns.names if name not in found]):
        raise FraudscoreError(
            f"{origin.name} lacks the model's columns {listed(missing)}; if one has another name, pass "
            f"--field {missing[0]}=NAME. Its columns are {header}"
        )
    return found


def _wanted_roles(needs: Needs) -> list[str]:
    wanted = {"id", *needs.extras, *needs.kind.required_roles, *needs.kind.optional_roles, "currency"}
    if needs.kind.only_columns and not (needs.columns.amount or needs.choosing or "currency" in needs.extras):
        wanted.remove("currency")
    if needs.labelled:
        wanted |= {*LABEL_ROLES, "time", *(["card"] if needs.kind.only_columns else [])}
    return [role for role in ROLES if role in wanted and not needs.is_off(role)]


def _roles(
    needs: Needs, wanted: list[str], header: Header, features: dict[str, str], origin: Origin
) -> tuple[dict[str, str], dict[str, Reading]]:
    named, places = needs.names, needs.locations if needs.kind.has_spend else None
    # A well-known name alone doesn't take a column away from a feature or a location.
    claimed = {*ROLES, *(name for names in named for name in names.values())}
    free = header.without({*features.values(), *(places.ids if places else ())} - claimed)
    readings = {}
    for role in READ_ROLES if needs.kind.keeps_cards else ["time"]:
        reading = find_reading(header, role, named, origin.sparse) if role in wanted else None
        if reading and not reading.is_name:
            readings[role], free = reading, free.without(reading.parts)
    roles = find_roles(free, [role for role in wanted if role not in readings], origin.name, named)
    if needs.kind.keeps_cards and "amount" in roles and needs.negates:
        readings["amount"] = Reading((roles["amount"],), "negated")
    roles |= {role: str(reading) for role, reading in readings.items()}
    roles = {role: roles[role] for role in wanted if role in roles}
    if not all(role in roles for role in COORDINATES):
        roles = {role: name for role, name in roles.items() if role not in COORDINATES}
    if origin.headerless and "label" in wanted and "label" not in roles and not needs.source.labels:
        last = unnamed(len(header.names) - 1)
        if last in free.names and len(header.names) != len(places or ()):
            roles["label"] = last
    return roles, readings


def _require_roles(
    needs: Needs, wanted: list[str], roles: dict[str, str], header: Header, origin: Origin
) -> None:
    for role in wanted:
        name = needs.source.fields.get(role)
        in_label_files = needs.source.labels and role in ("id", *LABEL_ROLES)
        if (
            name
            and not in_label_files
            and not all(map(header.find, Reading.parse(role, name).parts))
            and name not in header.names
        ):
            raise FraudscoreError(f"--field {role}={name}: {origin.name} has no such column, only {header}")
        if role in needs.kind.required_roles and role not in roles:
            raise missing_role(role, header, origin.name)


def _match_locations(locations: Locations, header: Header, origin: Origin) -> dict[int, str]:
    """The column of each location: by its id, with any prefix such as `amount_`, or else by position."""
    if origin.headerless or origin.coordinates is not None:
        names = [name for name in header.names if name != "label"]
        if len(names) - len(locations) not in ((0, 1) if origin.headerless else (0,)):
            raise FraudscoreError(
                f"{origin.name} has {len(names)} amounts in a row, for {len(locations)} locations"
            )
        return dict(enumerate(names[: len(locations)]))
    names = [name for name in header.names if name in locations.index or not suspect_name(name)]
    letters = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    shared = "".join(column[0] for column in letters).rstrip("0123456789")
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
