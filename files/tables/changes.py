"""A log of inserts, updates and deletes, as the rows that are left. They are held in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress

import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.columns.roles import find_roles
from fraudscore.files.findings import note
from fraudscore.files.formats.columnar import chunk_rows
from fraudscore.files.formats.table import Chunked, Table
from fraudscore.files.names import Header
from fraudscore.files.tables.choosing import Candidate, payments_among
from fraudscore.files.tables.envelopes import (
    NOTHING,
    PLAIN_ROWS,
    TOMBSTONE,
    TRUNCATE,
    WRITE,
    Envelope,
    effects,
    envelope_of,
    is_tombstone,
    with_declared_types,
)
from fraudscore.model.errors import FraudscoreError

# No column's name holds a control character.
_EFFECT, _TIME, _TABLE, _LINE, _LOADED, _KEY, _ORDER = (f"\x01{number}" for number in range(7))


def apply_changes(
    tables: Iterable[Table], usual: Envelope, name: str, fields: Mapping[str, str], known: Collection[str]
) -> Table:
    """The last version of each row, in the place of its first.

    Columns lose the envelope's prefix, unless a name that is `known` to the user or the model has it.
    """
    frames, origins, prefix = [], list[Origin](), usual.after
    for table in tables:
        envelope = envelope_of(table) or (PLAIN_ROWS if _is_load(table, usual) else usual)
        origins.append(table.origin)
        frames += [_unwrapped(chunk, envelope) for chunk in table.chunks()]
    log = pl.concat(frames, how="diagonal_relaxed")
    origin = replace(origins[0], sparse=False)
    if len(origins) > 1:
        origin = replace(origin, name=name, unit="change", typed=all(each.typed for each in origins))
        log = log.with_columns(pl.int_range(1, pl.len() + 1).alias(_LINE))
    fields = {role: column.removeprefix(prefix) for role, column in fields.items()}
    log = _of_payments(log.filter(pl.col(_EFFECT) != NOTHING), fields, name)
    rows = _last_versions(log, fields, origin)
    note("changes", f"{name}: applied {log.height:,} changes, which leave {rows.height:,} rows")
    frame = rows.select(_own_columns(rows))
    if any(each.startswith(prefix) for each in known):
        frame = frame.rename(lambda column: prefix + column)
    return Chunked(origin, frame.columns, _chunks(origin, frame, rows[_LINE]))


def _is_load(table: Table, usual: Envelope) -> bool:
    """A file may also hold nothing but deletes, or tombstones."""
    return usual.operation not in table.columns and not {*table.columns} <= TOMBSTONE.keys()


def _chunks(origin: Origin, frame: pl.DataFrame, lines: pl.Series) -> Iterator[Chunk]:
    size = chunk_rows(frame.width)
    for start in range(0, frame.height, size):
        yield Chunk(origin, frame.slice(start, size), lines.slice(start, size).to_numpy())


def _own_columns(log: pl.DataFrame) -> list[str]:
    return [name for name in log.columns if not name.startswith("\x01")]


def _unwrapped(chunk: Chunk, envelope: Envelope) -> pl.DataFrame:
    """A lost change could leave any row wrong, so one that can't be read stops the command."""
    effect = effects(chunk, envelope).alias(envelope.operation)
    tombstones = [
        row for row in effect.is_null().arg_true() if chunk.documents and is_tombstone(chunk.documents[row])
    ]
    for row in tombstones:
        chunk.problems.pop(row, None)
    effect = effect.scatter(tombstones, NOTHING) if tombstones else effect
    chunk.reject(effect.is_null(), "doesn't name an insert, an update or a delete")
    chunk.require_clean()
    left_by_tombstones = [name for name in TOMBSTONE if chunk[name].dtype == pl.Null]
    chunk = replace(chunk, frame=chunk.frame.drop(left_by_tombstones, strict=False))
    chunk = with_declared_types(chunk, envelope)
    written = pl.DataFrame(
        [chunk[name].alias(bare) for name, bare in envelope.row_of(chunk.frame.columns).items()] or None,
        height=len(chunk),
    )
    if envelope.before != envelope.after:
        # A delete needs only its key, but which column that is isn't known yet.
        earlier = replace(envelope, after=envelope.before).row_of(chunk.frame.columns)
        written = written.with_columns(chunk[name].alias(_KEY + bare) for name, bare in earlier.items())
    return written.with_columns(
        effect.alias(_EFFECT),
        chunk[envelope.time].alias(_TIME),
        as_text(chunk[envelope.table]).alias(_TABLE),
        pl.Series(_LINE, chunk.lines, pl.Int64),
        pl.lit(envelope is PLAIN_ROWS).alias(_LOADED),
    )


def _of_payments(log: pl.DataFrame, fields: Mapping[str, str], name: str) -> pl.DataFrame:
    """One log may follow every table of a database."""
    if log[_TABLE].drop_nulls().n_unique() <= 1:
        return log
    candidates = [
        Candidate(str(table), tuple(each for each in _own_columns(part) if part[each].count()), part.height)
        for (table,), part in log.drop_nulls(_TABLE).partition_by(_TABLE, as_dict=True).items()
    ]
    chosen = list(compress(candidates, payments_among(candidates, fields, name)))
    unused = set(_own_columns(log)).difference(*(each.columns for each in chosen))
    return log.filter(pl.col(_TABLE).is_in([each.name for each in chosen]).fill_null(True)).drop(unused)


def _last_versions(log: pl.DataFrame, fields: Mapping[str, str], origin: Origin) -> pl.DataFrame:
    # A full load comes first. Changes go by their own time, since a folder's files may be in any order.
    timed = [pl.col(_TIME)] if log[_TIME].count() == (~log[_LOADED]).sum() else []
    log = log.sort(~pl.col(_LOADED), *timed, maintain_order=True).with_row_index(_ORDER)
    emptied = pl.col(_ORDER).filter(pl.col(_EFFECT) == TRUNCATE).max().over(_TABLE)
    log = log.filter((pl.col(_ORDER) > emptied).fill_null(True))
    header = Header(_own_columns(log))
    key = header.find("id") or find_roles(header, ["id"], origin.name, [fields]).get("id")
    if key is None:
        raise FraudscoreError(
            f"{origin.name} is a log of changes, which are applied by each row's key; name it with "
            f"--field id=NAME. Its columns are {header}"
        )
    keys = as_text(log[key])
    if _KEY + key in log.columns:
        keys = keys.fill_null(as_text(log[_KEY + key]))
    if keys.has_nulls():
        line = log[_LINE].filter(keys.is_null())[0]
        raise FraudscoreError(f"{origin.place(line)}: the change has no {key!r}, so it can't be applied")
    return (
        log.with_columns(keys.alias(_KEY))
        .with_columns(pl.col(_ORDER).min().over(_KEY))
        .filter(pl.col(_KEY).is_last_distinct() & (pl.col(_EFFECT) == WRITE))
        .sort(_ORDER)
    )
