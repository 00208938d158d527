"""What a model needs of any table: as the model says, or as the first table of its training data shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fraudscore.files.columns.entities import choose_entities
from fraudscore.files.columns.inference.first_table import first_readings, kind_of
from fraudscore.files.columns.inference.readings import READ_ROLES, Inference
from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.roles import check_roles
from fraudscore.files.findings import note
from fraudscore.files.formats.json_text import Fetched
from fraudscore.files.formats.table import Table
from fraudscore.files.names import Header
from fraudscore.files.source import Source, name_of
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.readings.reading import Reading, negates
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.decoding import EventDecoder
from fraudscore.model.features.kind import Kind
from fraudscore.model.features.kinds import KINDS
from fraudscore.model.wording import printable
lazy from fraudscore.model.decision.scorer import Scorer


@dataclass(frozen=True)
class Needs:
    kind: type[Kind]
    source: Source
    remembered: Mapping[str, str] = field(default_factory=dict)
    """The names that the training data had."""
    columns: Columns = field(default_factory=Columns)
    locations: Locations | None = None
    extras: Sequence[str] = ()
    """Further fields, which rules read or verdicts copy."""
    labelled: bool = False
    choosing: bool = False
    """Whether the features are yet to be chosen from the columns that have no role."""
    decoder: EventDecoder | None = None
    """What reads JSON events as a worker does."""
    inferred: Mapping[str, str] = field(default_factory=dict)
    """The readings that the table itself shows."""
    inferred_for: Sequence[str] = ()
    """The columns of the first table. Those like it are read as it is."""

    @property
    def names(self) -> list[Mapping[str, str]]:
        """What each role is called, best first."""
        return [self.inferred, self.source.fields, self.remembered]

    def is_off(self, role: str) -> bool:
        return next((names[role] for names in self.names if role in names), None) == ""

    @property
    def negates(self) -> bool:
        """Whether purchases are negative, in whichever column the amount is."""
        return negates(self.names)

    def for_table(self, table: Table) -> Self:
        """With the readings of a table that isn't written as the training data was."""
        if set(table.columns) == set(self.inferred_for) or (isinstance(table, Fetched) and not self.choosing):
            return self
        roles = READ_ROLES if self.kind.keeps_cards else ("time",) if self.labelled else ()
        header = Header(table.columns).without([*self.source.ignore, *self.columns.names])
        sample, stated = Sample(table, header), self.source.fields
        # Of the first table's readings, the sign and the card's parts can't change from file to file.
        kept = {role: text for role, text in self.inferred.items() if not Reading.parse(role, text).is_name}
        found = Inference(sample, stated, {**self.remembered, **kept}, self.kind.keeps_cards).readings(roles)
        if not found:
            return self
        if self.kind.keeps_cards and not self.choosing:
            options = printable(" ".join(f"--field {role}={text}" for role, text in found.items()))
            text = f"not written as the training data was, so read with {options}; a worker needs the same"
            note("readings", f"{name_of(self.source.data)} is {text}", warning=True)
        decoder = self.decoder and self.decoder.preferring(found)
        return replace(self, inferred={**self.inferred, **found}, decoder=decoder)

    @property
    def amounts(self) -> str:
        """The column that may hold all of a summary's amounts."""
        return self.source.fields.get("amounts", "amounts")

    @classmethod
    def of_model(cls, source: Source, scorer: Scorer, labelled: bool = False) -> Self:
        kind, fields = scorer.model.kind, scorer.model.fields
        extras = scorer.extra_fields
        return cls(
            type(kind), source, fields, kind.columns, kind.locations, extras, labelled, False, scorer.decoder
        )

    @classmethod
    def of_table(cls, source: Source, table: Table, extras: Sequence[str] = ()) -> Self:
        """What the header alone shows. Only a Princeton file has its locations in it."""
        check_roles(set(source.fields) - {"amounts"})
        header, origin, locations = Header(table.columns), table.origin, None
        unknown = [name for name in source.ignore if header.find(name) is None]
        if unknown and not source.labels and not origin.sparse:
            raise FraudscoreError(f"--ignore {unknown[0]}: {origin.name} has no such column, only {header}")
        if origin.coordinates is not None:
            locations = Locations(tuple(map(str, range(len(origin.coordinates)))), origin.coordinates)
        remembered = source.predecessor.fields if source.predecessor else {}
        sample = Sample(table, header.without(source.ignore))
        name = source.kind or kind_of(source, sample, remembered, locations)
        if name not in KINDS:
            raise UsageError(f"the kind of model must be one of {', '.join(KINDS)}")
        kind = KINDS[name]
        columns = Columns(entities=choose_entities(source, kind, table))
        inferred = first_readings(source, sample, remembered, kind)
        needs = cls(kind, source, remembered, columns, locations, extras, labelled=True, choosing=True)
        return replace(needs, inferred=inferred, inferred_for=table.columns)
