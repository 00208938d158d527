"""How each tool for change data capture writes a change to a row."""

import base64
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.json_cells import NOT_JSON, decode_each
from fraudscore.files.formats.table import Table

WRITE, DELETE, TRUNCATE, NOTHING = "write", "delete", "truncate", "nothing"
EFFECTS = {
    **dict.fromkeys(["c", "r", "u", "i", "insert", "update", "load", "bootstrap-insert"], WRITE),
    **dict.fromkeys(["update_postimage", "false"], WRITE),
    **dict.fromkeys(["d", "delete", "true"], DELETE),
    **dict.fromkeys(["t", "truncate", "truncate-table"], TRUNCATE),
    **dict.fromkeys(["m", "update_preimage", "bootstrap-start", "bootstrap-complete"], NOTHING),
}
"""True and false are the values of a column that says whether the row was deleted."""
TOMBSTONE = {"schema": None, "payload": None}
SCHEMA_CHANGE = r"^(table|database)-|-(table|column|columns|type)$"


@dataclass(frozen=True)
class Envelope:
    """The columns that describe a change. `after` and `before` are the prefixes of the row's own."""

    operation: str
    after: str = ""
    before: str = ""
    time: str = ""
    table: str = ""
    beside: str = ""
    """A column that must be there too, where the others have everyday names."""
    own: tuple[str, ...] = ()
    """Where the row isn't nested, the prefixes of the columns that the tool adds."""

    def fits(self, columns: list[str]) -> bool:
        has_row = any(name.startswith((self.after, self.before)) for name in columns)
        return has_row and {self.operation, self.beside or self.operation} <= set(columns)

    def row_of(self, columns: list[str]) -> dict[str, str]:
        """The row's columns, and the name of each without the envelope."""
        return {
            name: name.removeprefix(self.after)
            for name in columns
            if name.startswith(self.after) and name != self.operation and not name.startswith(self.own)
        }


ENVELOPES = (
    Envelope("op", "after.", "before.", "ts_ms", "source.table"),  # Debezium, and next with its schema
    Envelope("payload.op", "payload.after.", "payload.before.", "payload.ts_ms", "payload.source.table"),
    Envelope("type", "data.", "data.", "ts", "table", beside="database"),  # Maxwell
    Envelope("metadata.operation", "data.", "data.", "metadata.timestamp", "metadata.table-name"),  # AWS DMS
    # Debezium, flattened
    *(Envelope(name, time="__ts_ms", table="__table", own=("__",)) for name in ("__op", "__deleted")),
    Envelope("Op"),  # AWS DMS in S3
    Envelope("_change_type", time="_commit_version", own=("_commit_",)),  # Delta's change feed
    Envelope("_fivetran_deleted", time="_fivetran_synced", own=("_fivetran_",)),
)
PLAIN_ROWS = Envelope("")
"""A full load that lies beside the changes."""


def envelope_of(table: Table) -> Envelope | None:
    for envelope in ENVELOPES:
        if envelope.fits(table.columns):
            words = as_text(table.sample[envelope.operation])
            # In a bank's own column of that name, C and D are credit and debit.
            doubtful = envelope.operation == "Op" and not words.is_in(["I", "U"]).any()
            if not doubtful and effects(table.sample, envelope).count() > words.count() / 2:
                return envelope
    return None


def effects(chunk: Chunk, envelope: Envelope) -> pl.Series:
    """What each change does, or None where that isn't known."""
    if envelope is PLAIN_ROWS:
        return pl.repeat(WRITE, len(chunk), eager=True)
    words = as_text(chunk[envelope.operation]).str.to_lowercase()
    known = words.replace_strict(EFFECTS, default=None, return_dtype=pl.String)
    return known.set(known.is_null() & words.str.contains(SCHEMA_CHANGE).fill_null(False), NOTHING)


def is_tombstone(document: bytes | None) -> bool:
    """Kafka's mark after a delete, as tools print it."""
    try:
        return msgspec.json.decode(document or b"null") in (None, TOMBSTONE)
    except NOT_JSON:
        return False


def with_declared_types(chunk: Chunk, envelope: Envelope) -> Chunk:
    """Kafka Connect writes a decimal as bytes and a date as a count of days, and says so in `schema`."""
    frame = chunk.frame
    for name, declared in _declared(chunk).items():
        column = chunk[envelope.after + name]
        match next(filter(None, declared)).name.rpartition(".")[2]:
            case "Decimal" if column.dtype == pl.String:
                scales = [each and each.parameters.get("scale") for each in declared]
                frame = frame.with_columns(_decimals(column, scales))
            case "VariableScaleDecimal" if f"{column.name}.value" in chunk.columns:
                digits, scale = chunk[f"{column.name}.value"], chunk[f"{column.name}.scale"]
                numbers = _decimals(digits, scale.to_list()).alias(column.name)
                frame = frame.drop(digits.name, scale.name).with_columns(numbers)
            case "Date" if column.dtype.is_integer():
                frame = frame.with_columns(column.cast(pl.Date, strict=False))
    return replace(chunk, frame=frame)


class _Field(msgspec.Struct):
    field: str = ""
    name: str = ""
    parameters: dict[str, Any] = {}
    fields: list[_Field] = []


class _Message(msgspec.Struct):
    schema: msgspec.Raw = msgspec.Raw()


def _declared(chunk: Chunk) -> dict[str, list[_Field | None]]:
    """Each field that has a logical type, as each change declares it: a table may be altered midway."""
    if "schema.type" not in chunk.columns:
        return {}

    @cache
    def fields_in(schema: bytes) -> dict[str, _Field]:
        try:
            parts = msgspec.json.decode(schema, type=_Field).fields
        except NOT_JSON:
            return {}
        return {
            each.field: each for part in parts if part.field == "after" for each in part.fields if each.name
        }

    messages, _ = decode_each(msgspec.json.Decoder(_Message).decode, chunk.documents, _Message())
    rows = [fields_in(bytes(message.schema)) for message in messages]
    return {name: [row.get(name) for row in rows] for name in sorted(set().union(*rows))}


def _decimals(column: pl.Series, scales: list[Any]) -> pl.Series:
    """As text, so that one which can't be decoded is reported as any other cell that is no number."""

    def decoded(text: str | None, scale: Any) -> str | None:
        try:
            digits = int.from_bytes(base64.b64decode(text or "", validate=True), signed=True)
            return text and f"{Decimal(digits).scaleb(-int(scale)):f}"
        except ValueError, TypeError, ArithmeticError:
            return text and "unreadable"

    return pl.Series(column.name, list(map(decoded, column, scales, strict=True)), pl.String)
