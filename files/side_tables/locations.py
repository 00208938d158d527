"""Locations, from a file of their own or from the coordinates on each transaction."""

import logging

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import read_numbers
from fraudscore.files.cells.text import read_keys
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.roles import KNOWN_NAMES, find_roles, missing_role
from fraudscore.files.names import Header, plain
from fraudscore.files.side_tables.whole import read_whole
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.locations import Locations

log = logging.getLogger(__name__)

_NAMES = {**KNOWN_NAMES, "location": KNOWN_NAMES["location"] + " | id | code | name place"}


def is_geographic(first_column: str) -> bool:
    """Whether coordinates are degrees, judged by the name of their first column."""
    return not plain(first_column).startswith(("x", "column"))


def read_locations(source: Source) -> tuple[Locations, bool]:
    """The locations in `source.locations`, and whether they have ids. If not, they are numbered from 0."""
    assert source.locations is not None
    chunk = read_whole(source.locations, source.spelling)
    roles = _roles(chunk, source)
    geographic = is_geographic(roles["latitude"])
    first, second = read_numbers(chunk, roles["latitude"]), read_numbers(chunk, roles["longitude"])
    chunk.reject(first.is_null() & second.is_not_null(), "is empty, and the other coordinate isn't")
    chunk.reject(second.is_null() & first.is_not_null(), "is empty, and the other coordinate isn't")
    if geographic:
        chunk.reject(first.abs() > 90, "is not a latitude; call the columns x and y if they are on a plane")
        chunk.reject(second.abs() > 360, "is not a longitude")
    named = "location" in roles
    ids = read_keys(chunk, roles["location"]) if named else pl.int_range(len(chunk), eager=True)
    chunk.reject(ids.is_null(), "is empty")
    frame = pl.DataFrame({"id": ids.cast(pl.String), "first": first, "second": second})
    fresh = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    moved = (fresh & ~ids.is_first_distinct()).alias(ids.name)
    chunk.reject(moved, "repeats an earlier location, with other coordinates")
    chunk.require_clean()
    log.info(
        "%s: %s",
        chunk.origin.name,
        ", ".join(f"{name}" for name in roles.values()) + (" (degrees)" if geographic else " (a plane)"),
    )
    return _locations_of(frame.filter(fresh), geographic), named


def earlier_locations(source: Source) -> Locations | None:
    """Those of the model that is being replaced, unless a file gives others."""
    if source.locations or source.predecessor is None:
        return None
    return source.predecessor.kind.locations


def _roles(chunk: Chunk, source: Source) -> dict[str, str]:
    header, place = Header(chunk.frame.columns), chunk.origin.name
    wanted = ("location", "latitude", "longitude")
    if chunk.origin.headerless and len(header.names) in (2, 3):
        return dict(zip(wanted[-len(header.names) :], header.names, strict=True))
    roles = find_roles(header, wanted, place, [source.fields], _NAMES)
    for role in wanted[1:]:
        if role not in roles:
            raise missing_role(role, header, place)
    rest = header.without([*roles.values(), *source.ignore]).names
    if "location" not in roles and len(rest) > 1:
        raise missing_role("location", header, place)
    return {"location": rest[0], **roles} if rest and "location" not in roles else roles


def _locations_of(frame: pl.DataFrame, geographic: bool) -> Locations:
    """From columns of ids, first coordinates and second coordinates."""
    coordinates = frame[:, 1:].to_numpy(order="c", writable=True).reshape(-1, 2)
    return Locations(tuple(frame[:, 0].to_list()), coordinates, geographic)


def with_row_coordinates(
    source: Source, listed: Locations | None, places: pl.DataFrame, latitude: str
) -> Locations:
    """The listed locations, and after them those that only the transactions give coordinates for."""
    if geographic := is_geographic(latitude):
        places = places.filter(pl.col("first").abs() <= 90, pl.col("second").abs() <= 360)
    seen = _locations_of(places.unique("id", keep="first", maintain_order=True).sort("id"), geographic)
    if (earlier := earlier_locations(source)) and earlier.geographic == geographic:
        listed, seen = seen, earlier
    if listed is None:
        return seen
    if listed.geographic != seen.geographic:
        raise FraudscoreError(
            "the locations file and the rows disagree on whether coordinates are degrees or on a plane; "
            "--ignore the rows' coordinates, or leave out --locations"
        )
    new = [index for index, name in enumerate(seen.ids) if name not in listed.index]
    ids = (*listed.ids, *(seen.ids[index] for index in new))
    return Locations(ids, np.concatenate([listed.coordinates, seen.coordinates[new]]), listed.geographic)
