"""What a model needs of any table: as the model says, or as the first table of its training data shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from fraudscore.files.columns.entities import choose_entities
from fraudscore.files.columns.roles import check_roles, find_roles
from fraudscore.files.formats.table import Table
from fraudscore.files.names import Header
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.decoding import EventDecoder
from fraudscore.model.features.kind import Kind
from fraudscore.model.features.kinds import KINDS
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
        name = source.kind or _kind(source, header.without(source.ignore), origin.name, locations)
        if name not in KINDS:
            raise UsageError(f"the kind of model must be one of {', '.join(KINDS)}")
        columns = Columns(entities=choose_entities(source, KINDS[name], table))
        remembered = source.predecessor.fields if source.predecessor else {}
        return cls(KINDS[name], source, remembered, columns, locations, extras, labelled=True, choosing=True)


def _kind(source: Source, header: Header, place: str, locations: Locations | None) -> str:
    if len(find_roles(header, ("card", "location"), place, [source.fields])) == 2:
        return "transaction"
    amounts = source.fields.get("amounts", "amounts")
    summarised = any(name == amounts or name.startswith(f"{amounts}.") for name in header.names)
    return "summary" if source.locations or locations or summarised else "features"
