"""Files of labels by id, such as chargebacks and reviews."""

import logging
from collections.abc import Iterator, Mapping

import polars as pl

from fraudscore.files.cells.spellings import settled
from fraudscore.files.cells.text import CLEAN, FRAUD, UNLABELLED, as_text, read_keys, read_labels
from fraudscore.files.cells.times import read_times
from fraudscore.files.chunks import BadRows, Chunk
from fraudscore.files.columns.roles import find_role, find_roles, missing_role
from fraudscore.files.formats.sniffing import open_tables
from fraudscore.files.names import Header, plain, unnamed
from fraudscore.files.source import Input, Messages, Source
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)

SCHEMA = {"id": pl.String, "label": pl.Int8, "stated": pl.Int64, "surely_known": pl.Boolean}

_ANY_TIME = {"time": "timestamp datetime | date | created_at"}
# How a review clears a payment. A file that says so in any column doesn't list only frauds.
_CLEARED = r"(?i)^(false.?positive|legit(imate)?|genuine|(no|non|not).?fraud)$"


def read_label_files(source: Source, names: Mapping[str, str]) -> pl.DataFrame:
    """Every label in `source.labels`, in order.

    `stated` is its time, and `surely_known` says that the column's name marks this as the label's own time.
    """
    frames, bad, announced = [pl.DataFrame(schema=SCHEMA)], BadRows(), None
    for data in source.labels:
        for chunk in _settled_chunks(data, source):
            if not chunk.frame.width:
                bad.add(chunk, chunk.problems)
                continue
            roles = _roles(chunk, source, names)
            frame = _read(chunk, roles)
            if announced != (data, roles):
                announced = data, roles
                log.info("%s: %s", chunk.origin.name, _describe(roles, source))
            # A topic can't be corrected, but a file can, and a lost chargeback would count as clean.
            if not isinstance(data, Messages):
                chunk.require_clean()
            bad.add(chunk, chunk.problems)
            frames.append(frame.filter(chunk.good() & (frame["label"] != UNLABELLED)))
    return pl.concat(frames)


def _settled_chunks(data: Input, source: Source) -> Iterator[Chunk]:
    for table in open_tables(data, source.spelling):
        yield from settled(table, table.chunks(), (), table.columns)


def _roles(chunk: Chunk, source: Source, names: Mapping[str, str]) -> dict[str, str]:
    place, header = chunk.origin.name, Header(chunk.frame.columns).without(source.ignore)
    if chunk.origin.headerless and len(header.names) <= 2:
        return dict(zip(("id", "label"), map(unnamed, range(len(header.names))), strict=False))
    # Beside a transaction_id, a column called id numbers the chargebacks.
    named = [source.fields, {role: name for role, name in names.items() if plain(name) != "id"}]
    roles = find_roles(header.without(["id"]), ("id", "label", "label_time"), place, named)
    if (own := header.find("id")) and ("id" not in roles or source.fields.get("id") == own):
        roles["id"] = own
    if "id" not in roles and len(header.names) == 1 and any(map(str.isdigit, header.names[0])):
        raise FraudscoreError(f"{place} seems to have no header: add a first line that says id")
    if "id" not in roles:
        raise missing_role("id", header, place)
    rest = header.without(["id", *roles.values()])
    if "label_time" not in roles and (time := find_role(rest, "time", place, _ANY_TIME)):
        roles["time"] = time
    if "label" not in roles:
        for name in rest.names:
            marks = read_labels(chunk.on_trial(), name)
            mostly = (marks != UNLABELLED).sum() > chunk[name].count() / 2
            if ((marks == CLEAN).any() and mostly) or as_text(chunk[name]).str.contains(_CLEARED).any():
                raise FraudscoreError(
                    f"{place}: does column {name!r} hold the labels? If so pass --field label={name}; "
                    f"if every row is a fraud, pass --ignore {name}"
                )
    return roles


def _read(chunk: Chunk, roles: dict[str, str]) -> pl.DataFrame:
    ids = read_keys(chunk, roles["id"])
    chunk.reject(ids.is_null(), "is empty")
    time = roles.get("label_time", roles.get("time"))
    frame = ids.cast(pl.String).to_frame("id")
    return frame.with_columns(
        label=read_labels(chunk, roles["label"]) if "label" in roles else pl.lit(FRAUD, pl.Int8),
        stated=read_times(chunk, time) if time else pl.lit(None, pl.Int64),
        surely_known=pl.lit("label_time" in roles),
    )


def _describe(roles: dict[str, str], source: Source) -> str:
    time = roles.get("label_time", roles.get("time"))
    label = f"label={roles['label']}" if "label" in roles else "every row a fraud"
    known = f"label_time={time}" if time else f"known after {source.label_delay_days:g} days (--label-delay)"
    return f"id={roles['id']}, {label}, {known}"
