"""Any data file as the keys and JSON values of a topic's events."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files import rows
from fraudscore.files.batches import event_texts
from fraudscore.files.cells import UNKNOWN, UNLABELLED, read_labels
from fraudscore.files.chunks import BadRows, Chunk, Documents, Origin
from fraudscore.files.documents import as_chunk
from fraudscore.files.fields import read_field
from fraudscore.files.files import name_of, read_parts
from fraudscore.files.headers import Header
from fraudscore.files.layout import NESTED, Layout, Plan
from fraudscore.files.planning import plan_without_model
from fraudscore.files.roles import find_roles, suspect_name
from fraudscore.files.source import Source
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.json_fields import JsonFields, Path, paths_of
lazy from fraudscore.model.decision.model import Model

ROWS_AT_ONCE = 25_000  # As events, rows take many times the memory that they do as a table.


@dataclass(frozen=True, repr=False)
class Outgoing:
    """Events to send. `bad` counts the rows beside them that couldn't become events, and have been logged."""

    keys: list[bytes | None]
    values: list[bytes]
    bad: int = 0


def read_messages(source: Source, model: Model | None = None) -> Iterator[Outgoing]:
    """Each row as an event, keyed by its card or else its id. JSON events go as they are, sound or not."""
    if source.minor_units is not None:
        raise UsageError("amounts are sent as they are written; give their unit to the worker instead")
    return _Sender(source, model).read()


class _Sender:
    def __init__(self, source: Source, model: Model | None) -> None:
        self._source = source
        self._scorer = Scorer(model, fields=source.fields) if model else None
        self._plan = Plan.of(source, self._scorer, labelled=True) if self._scorer else None
        self._paths: dict[str, dict[str, list[Path]]] = {}

    def read(self) -> Iterator[Outgoing]:
        done = 0
        for part in filter(len, read_parts(self._source.data, self._source.spelling, self._float_columns)):
            numbering = range(done, done + len(part))
            done += len(part)
            if isinstance(part, Chunk):
                yield from self._from_rows(part, numbering)
            elif events := self._from_events(part, numbering):
                yield events
            else:
                yield from self._from_rows(as_chunk(part), numbering)
        if not done:
            raise FraudscoreError(f"{name_of(self._source.data)} has no rows")

    def _planned(self, names: list[str], origin: Origin) -> Plan:
        self._plan = self._plan or plan_without_model(self._source, names, origin)
        return self._plan

    def _float_columns(self, names: list[str], origin: Origin) -> list[str]:
        return self._planned(names, origin).float_columns(names, origin)

    def _from_events(self, documents: Documents, numbering: range) -> Outgoing | None:
        """None if the documents are a table's rows."""
        origin = documents.origin
        if origin.name not in self._paths:
            header = Header(
                as_chunk(Documents(origin, documents.values[:1000], documents.lines[:1000])).frame.columns
            )
            named = [self._source.fields, self._plan.remembered if self._plan else {}]
            roles = find_roles(header, ("card", "id", "amounts"), origin.name, named)
            self._paths[origin.name] = {
                role: paths_of(roles.get(role, role)) for role in ("card", "id", "amounts")
            }
        paths = self._paths[origin.name]
        values = event_texts(documents, paths, self._plan or Plan("features", self._source), numbering)
        if values is None:
            return None
        if self._source.ignore:
            raise UsageError("JSON events are sent as they are written, so --ignore can't leave a field out")
        keyed = [*paths["card"], *paths["id"]]
        fields = JsonFields(keyed)
        keys = fields.column(fields.parse(values, {}), keyed)
        return Outgoing(
            [str(key).encode() if type(key) in (str, int) else None for key in keys],
            [value or b"" for value in values],
        )

    def _from_rows(self, chunk: Chunk, numbering: range) -> Iterator[Outgoing]:
        plan = self._planned(chunk.frame.columns, chunk.origin)
        layout = plan.layout(chunk.frame.columns, chunk.origin)
        ids = rows.read_ids(chunk, layout, numbering)
        frame = pl.DataFrame(_fields(chunk, plan, layout) or None, height=len(chunk))
        keys = pl.Series(ids, dtype=pl.String, strict=False) if isinstance(ids, list) else pl.Series(ids)
        frame.insert_column(0, keys.alias("id"))
        if "card" in frame.columns:
            keys = frame["card"].cast(pl.String).fill_null(keys.cast(pl.String))
        good, bad = chunk.good(), BadRows()
        bad.add(chunk, chunk.problems)
        frame, keys = frame.filter(good), keys.filter(good).cast(pl.String).cast(pl.Binary)
        mixed_ids = list(compress(ids, good)) if isinstance(ids, list) else None
        for start in range(0, max(frame.height, 1), ROWS_AT_ONCE):
            piece, text = slice(start, start + ROWS_AT_ONCE), io.BytesIO()
            frame[piece].write_ndjson(text)
            values = text.getvalue().split(b"\n")[:-1]
            if mixed_ids:
                values = _with_integer_ids(values, mixed_ids[piece])
            yield Outgoing(keys[piece].to_list(), values, 0 if start else bad.count)


def _with_integer_ids(values: list[bytes], ids: list[Any]) -> list[bytes]:
    """Unquote the whole numbers in a column of ids that also holds text."""
    return [
        value.replace(b'"%d"' % id, b"%d" % id, 1) if isinstance(id, int) else value
        for value, id in zip(values, ids, strict=True)
    ]


def _fields(chunk: Chunk, plan: Plan, layout: Layout) -> dict[str, pl.Series]:
    """The events' fields but the id: roles under their plain names, and other columns under their own."""

    def read(name: str) -> pl.Series:
        return _compact(read_field(chunk, layout, plan.columns, name))

    fields, rest = {}, set(layout.rest)
    for role, name in layout.roles.items():
        if plan.kind == "transaction" and role in ("card", "location"):
            fields[role] = rows.read_required_keys(chunk, layout, role)
        elif role == "label":
            fields[role] = _labels(chunk, name)
        elif role != "id" and (role != "time" or plan.kind == "transaction"):
            fields[role] = read(name)
        # Among plain features, a column that seems to have a role may be a feature too.
        if plan.kind != "transaction" and role in ("card", "time", "currency"):
            rest.add(name)
    if plan.kind == "transaction":
        for role in ("time", "amount"):
            chunk.reject(fields[role].is_null().alias(layout.roles[role]), "is empty")
    features = layout.features
    if plan.kind == "summary" and plan.locations:
        fields["amounts"] = _amounts(chunk, plan, layout)
        rest -= set(layout.places.values())
    elif plan.kind != "transaction" and not plan.columns.names:
        features = {
            name.removeprefix(NESTED).removeprefix("amounts."): name
            for name in layout.rest
            if name != "amounts" and not suspect_name(name)
        }
    values = {feature: read(name) for feature, name in features.items()}
    fields |= (
        {"features": pl.DataFrame(values).to_struct()} if values and plan.kind != "transaction" else values
    )
    # A worker prefers the names that the model was trained with, so nothing else may go under them.
    rest -= {"id", *fields, *features.values(), *(plan.remembered.get(role) for role in ("id", *fields))}
    fields |= {name: read(name) for name in chunk.frame.columns if name in rest}
    return fields | {
        name: read(column) for name, column in layout.extras.items() if name not in {"id", *fields}
    }


def _amounts(chunk: Chunk, plan: Plan, layout: Layout) -> pl.Series:
    """A list for each row, or an object where the table has only some of the locations."""
    assert plan.locations is not None
    amounts = rows.read_amounts(chunk, plan, layout)
    chunk.reject(pl.Series("amounts", np.isinf(amounts).sum(axis=1) > 0), "is not finite")
    whole = (amounts == np.floor(amounts)).all() and np.abs(amounts).max() < 1e15
    values = amounts.astype(np.int64) if whole else amounts
    if amounts.shape[1] == len(plan.locations):
        return pl.Series(values)
    return pl.DataFrame(
        values, [plan.locations.ids[index] for index in layout.places], orient="row"
    ).to_struct()


def _labels(chunk: Chunk, name: str) -> pl.Series:
    """As 1 and 0, or as words where some outcome is unknown. A bad label holds no event back."""
    labels = read_labels(Chunk(chunk.origin, chunk.frame, chunk.lines), name)
    if (labels == UNKNOWN).any():
        return labels.replace_strict({1: "fraud", 0: "clean", UNKNOWN: "unknown"}, default=None)
    return labels.set(labels == UNLABELLED, None)


def _compact(column: pl.Series) -> pl.Series:
    """Whole numbers without their point."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 1e15)).all():
        return column.cast(pl.Int64)
    return column
