"""What a new model will know of its training data: first from the header, and then from all the rows."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fraudscore.files.columns.features import ID_REASONS, FeatureChooser
from fraudscore.files.columns.inference.amounts import is_mostly_negative
from fraudscore.files.columns.inference.sample import Sample
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.plan import make_plan
from fraudscore.files.columns.roles import is_known_as, suspect_name
from fraudscore.files.events.checking import ModelInputs, Piece
from fraudscore.files.events.parsing import read_role, with_features
from fraudscore.files.events.parts import Part
from fraudscore.files.events.readings import described, require_purchases
from fraudscore.files.findings import Finding
from fraudscore.files.formats.table import Table
from fraudscore.files.names import Header, listed
from fraudscore.files.side_tables.locations import earlier_locations, read_locations, with_row_coordinates
from fraudscore.files.side_tables.rates import read_money
from fraudscore.files.source import Source, name_of
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.batch import Events
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.readings.reading import Reading
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.decoding import EventDecoder
from fraudscore.model.features.summary import SummaryKind
from fraudscore.model.wording import printable

log = logging.getLogger(__name__)


def needs_of(source: Source, table: Table, extras: Sequence[str]) -> Needs:
    """The kind of model that the first table calls for, and its locations."""
    needs, origin = Needs.of_table(source, table, extras), table.origin
    if needs.kind.keeps_cards and not source.predecessor:
        needs = _with_sign(needs, table)
    if not needs.kind.has_spend:
        return replace(
            needs,
            locations=read_locations(source)[0] if needs.kind.keeps_cards and source.locations else None,
        )
    locations = (
        _summary_locations(needs, table) if source.locations else needs.locations or earlier_locations(source)
    )
    if locations is None:
        raise UsageError(f"{origin.name} holds summaries, so pass --locations FILE with their coordinates")
    needs = replace(needs, locations=locations)
    plan = make_plan(needs, table.columns, origin, whole=False)
    if plan.places and (others := Header(plan.rest).without(plan.places.values()).names):
        log.info("left out: %s (not among the locations)", listed(others))
    # Only the decoder reads the amounts of JSON summaries.
    kind = SummaryKind(locations, np.zeros(len(locations), np.int64))
    return replace(needs, decoder=EventDecoder(kind, [source.fields, plan.roles], extras))


def _with_sign(needs: Needs, table: Table) -> Needs:
    """Only a new model learns the sign from its data. For any other, a file of refunds could turn it."""
    plan = make_plan(needs, table.columns, table.origin, whole=False)
    column = None if "amount" in plan.readings else plan.roles.get("amount")
    if column and is_mostly_negative(Sample(table, Header(table.columns)), column):
        return replace(needs, inferred={**needs.inferred, "amount": str(Reading((column,), "negated"))})
    return needs


def _summary_locations(needs: Needs, table: Table) -> Locations:
    (locations, named), origin = read_locations(needs.source), table.origin
    if np.isnan(locations.coordinates).any():
        raise FraudscoreError(f"{needs.source.locations}: each location of a summary needs coordinates")
    rest = [
        name for name in make_plan(needs, table.columns, origin, whole=False).rest if not suspect_name(name)
    ]
    if not (named or origin.headerless or needs.locations or "amounts" in rest) and len(rest) == len(
        locations
    ):
        return Locations(tuple(rest), locations.coordinates, locations.geographic)
    if any(is_known_as(name, "amount") for name in rest) and locations.index.keys().isdisjoint(rest):
        raise FraudscoreError(
            f"{origin.name} seems to hold single transactions; name their columns with --field card=NAME and "
            f"--field location=NAME. Its columns are {Header(table.columns)}"
        )
    return locations


def places_in(part: Part, events: Events) -> Iterator[pl.DataFrame]:
    """The locations whose coordinates are on the part's rows."""
    if events.transactions and {"latitude", "longitude", "location"} <= part.plan.roles.keys():
        places = pl.DataFrame(events.transactions.coordinates, ["first", "second"], orient="row")
        places.insert_column(0, read_role(part.chunk, part.plan, "location").cast(pl.String).alias("id"))
        yield places.filter(part.chunk.good()).drop_nans().unique("id", keep="first", maintain_order=True)


def choose_inputs(
    chooser: FeatureChooser, pieces: list[Piece], roles: dict[str, str], places: list[pl.DataFrame]
) -> tuple[ModelInputs, dict[str, str]]:
    """The model's inputs, and the roles that remain. Each piece gets the values of the chosen features."""
    needs, source = chooser.needs, chooser.needs.source
    require_purchases(needs, pieces, roles)
    labels = pl.concat([piece.marks["label"].filter(piece.chunk.good()) for piece in pieces])
    columns = chooser.choose([piece.chunk for piece in pieces], labels)
    if needs.kind.only_columns and columns.amount is None:
        roles = {role: name for role, name in roles.items() if role != "currency"}
    for piece in pieces:
        events = piece.events if "currency" in roles else replace(piece.events, currencies=None)
        piece.events = with_features(events, piece.chunk, columns, {name: name for name in columns.names})
        piece.chunk = piece.chunk.only()
    ids = [name for name, reason in chooser.left_out.items() if reason in ID_REASONS]
    if source.labels and ids and "id" not in roles:
        raise FraudscoreError(
            f"{name_of(source.data)}: labels are joined by id. If that is one of {listed(ids)}, pass "
            "--field id=NAME; to join them by row number, --ignore those"
        )
    currencies = (piece.events.currencies for piece in pieces)
    money = read_money(source, {name for texts in currencies if texts for name in texts.values})
    locations = needs.locations or earlier_locations(source)
    if any(frame.height for frame in places):
        locations = with_row_coordinates(source, needs.locations, pl.concat(places), roles["latitude"])
    return ModelInputs(
        columns, locations, money, _remembered(needs, roles), bool(source.minor_units), chooser.optional
    ), roles


def _remembered(needs: Needs, roles: dict[str, str]) -> dict[str, str]:
    """Each role's name. A role that was ignored in training is turned off, so that scoring ignores it too."""
    source = needs.source
    stated = {**source.fields, **needs.inferred}
    names = {role: name for role, name in stated.items() if not name or role == "amounts"}
    for role in ("currency", "latitude", "longitude"):
        if any(is_known_as(name, role) for name in source.ignore):
            names[role] = ""
    return {role: name for role, name in (names | roles).items() if name != role}


def completed(columns: Columns, events: Events) -> Columns:
    """With each category's values, and the columns that were never empty."""
    texts = sorted(events.texts.items())
    gaps = np.isnan(events.numbers).any(axis=0)
    full = [name for name, has_gaps in zip(columns.numeric, gaps, strict=True) if not has_gaps]
    full += [name for name, column in texts if column.codes.min() >= 0]
    categories = {name: tuple(column.values) for name, column in texts}
    return Columns(columns.numeric, categories, columns.amount, tuple(full), tuple(events.entities))


def choices(chooser: FeatureChooser, columns: Columns, roles: dict[str, str], rows: int) -> Iterator[Finding]:
    """The use that was made of every column."""
    needs, roles = chooser.needs, roles | ({"amount": columns.amount} if columns.amount else {})
    yield Finding("kind", f"{name_of(needs.source.data)}: {rows:,} rows for a {needs.kind.name} model")
    yield Finding("roles", "roles: " + (printable(", ".join(map("=".join, roles.items()))) or "none"))
    yield from described(needs, roles)
    uses = {"numbers": columns.numeric, "categories": list(columns.categories), "entities": columns.entities}
    for name, chosen in uses.items():
        if chosen:
            yield Finding(name, f"{name}: {listed(chosen)}")
    if chooser.left_out:
        yield Finding("left_out", chooser.why_left_out())
