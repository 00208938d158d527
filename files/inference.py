"""What a new model will need to know of its training data, worked out once every row has been read."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from fraudscore.files.features import ID_REASONS
from fraudscore.files.files import name_of
from fraudscore.files.gathering import Gatherer, Shape
from fraudscore.files.headers import Header, listed
from fraudscore.files.locations import (
    earlier_locations,
    is_geographic,
    locations_of,
    with_row_coordinates,
)
from fraudscore.files.rates import read_money
from fraudscore.files.roles import find_roles, is_known_as
from fraudscore.files.rows import with_features
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events, fingerprints
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.kinds import Columns
from fraudscore.model.wording import printable

log = logging.getLogger(__name__)


def infer_shape(gatherer: Gatherer) -> Shape:
    """This also gives each of the gatherer's pieces the values of the features that were chosen."""
    source, columns = gatherer.plan.source, _choose_columns(gatherer)
    if gatherer.plan.kind == "features" and columns.amount is None:
        gatherer.roles.pop("currency", None)
    for piece in gatherer.pieces:
        events = piece.events if "currency" in gatherer.roles else replace(piece.events, currencies=None)
        piece.events = with_features(
            events, piece.chunk, columns, {name: name for name in piece.chunk.frame.columns}
        )
        piece.chunk = replace(piece.chunk, frame=pl.DataFrame())
    ids = [name for name, reason in gatherer.chooser.left_out.items() if reason in ID_REASONS]
    if source.labels and ids and "id" not in gatherer.roles:
        raise FraudscoreError(
            f"{name_of(source.data)}: labels are joined by id. If that is one of {listed(ids)}, pass "
            "--field id=NAME; to join them by row number, --ignore those"
        )
    currencies = (piece.events.currencies for piece in gatherer.pieces)
    money = read_money(source, {name for texts in currencies if texts for name in texts.values})
    return Shape(columns, _locations(gatherer), money, _remembered(gatherer), bool(source.minor_units))


def _choose_columns(gatherer: Gatherer) -> Columns:
    source, pieces = gatherer.plan.source, gatherer.pieces
    labels = pl.concat([piece.marks["label"].filter(piece.chunk.good()) for piece in pieces])
    numeric, categories = gatherer.chooser.choose([piece.chunk for piece in pieces], labels)
    amount, place = None, name_of(source.data)
    if gatherer.plan.kind == "features":
        if not numeric and not categories:
            raise FraudscoreError(f"{place} has no column to learn from. {_left_out(gatherer)}")
        named = source.fields.get("amount")
        if named and Header(numeric).find(named) is None:
            raise FraudscoreError(f"--field amount={named}: {place} has no such column of numbers")
        amount = (
            None
            if named == ""
            else find_roles(Header(numeric), ["amount"], place, [source.fields]).get("amount")
        )
    return Columns(tuple(numeric), dict.fromkeys(categories, ()), amount)


def _locations(gatherer: Gatherer) -> Locations | None:
    earlier = earlier_locations(gatherer.plan.source)
    if not any(places.height for places in gatherer.places):
        return gatherer.plan.locations or earlier
    geographic = is_geographic(gatherer.roles["latitude"])
    places = pl.concat(gatherer.places)
    if geographic:
        places = places.filter(pl.col("first").abs() <= 90, pl.col("second").abs() <= 360)
    places = places.unique("id", keep="first", maintain_order=True).sort("id")
    seen = locations_of(places, geographic)
    if earlier and earlier.geographic == geographic:
        return with_row_coordinates(seen, earlier)
    return with_row_coordinates(gatherer.plan.locations, seen)


def _remembered(gatherer: Gatherer) -> dict[str, str]:
    """Each role's name. A role that was ignored in training is turned off, so that scoring ignores it too."""
    source = gatherer.plan.source
    names = {role: name for role, name in source.fields.items() if not name or role == "amounts"}
    for role in ("currency", "latitude", "longitude"):
        if any(is_known_as(name, role) for name in source.ignore):
            names[role] = ""
    return {role: name for role, name in (names | gatherer.roles).items() if name != role}


def completed(columns: Columns, events: Events) -> Columns:
    """With each category's values, and the columns that were never empty."""
    texts = sorted(events.texts.items())
    gaps = np.isnan(events.numbers).sum(axis=0)
    full = [name for name, count in zip(columns.numeric, gaps, strict=True) if not count]
    full += [name for name, column in texts if column.codes.min() >= 0]
    return Columns(
        columns.numeric, {name: tuple(column.values) for name, column in texts}, columns.amount, tuple(full)
    )


def announce(gatherer: Gatherer, shape: Shape, events: Events) -> None:
    """Log the role of every column."""
    source, columns = gatherer.plan.source, shape.columns
    roles = gatherer.roles | ({"amount": columns.amount} if columns.amount else {})
    log.info("%s: %s rows for a %s model", name_of(source.data), f"{len(events):,}", gatherer.plan.kind)
    log.info("roles: %s", printable(", ".join(f"{role}={name}" for role, name in roles.items())) or "none")
    if columns.numeric:
        log.info("numbers: %s", listed(columns.numeric))
    if columns.categories:
        log.info("categories: %s", listed(list(columns.categories)))
    if gatherer.chooser.left_out:
        log.info("%s", _left_out(gatherer))
    if events.transactions and shape.locations:
        known = pl.Series(fingerprints(shape.locations.ids)).implode()
        unlisted = len(events) - int(pl.Series(events.transactions.locations).is_in(known).sum())
        if unlisted == len(events) and source.locations:
            raise FraudscoreError(f"{source.locations} lists none of the locations in {name_of(source.data)}")
        if unlisted:
            log.info("%s rows are at locations that aren't listed, and have no coordinates", f"{unlisted:,}")


def _left_out(gatherer: Gatherer) -> str:
    by_reason = defaultdict(list)
    for name, reason in gatherer.chooser.left_out.items():
        by_reason[reason].append(name)
    reasons = "; ".join(f"{listed(names, 40)} ({reason})" for reason, names in by_reason.items())
    return f"left out: {reasons}. --numeric NAME or --category NAME takes one in" if reasons else ""
