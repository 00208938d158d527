"""Any data file as the keys and JSON values of a topic's events, with no more in them than is needed."""

import io
import logging
from collections.abc import Collection, Iterator
from itertools import compress

import numpy as np
import polars as pl

from fraudscore.files.cells.text import UNKNOWN, UNLABELLED
from fraudscore.files.chunks import BadRows, Chunk
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.plan import LABEL_ROLES, NESTED, Plan, make_plan
from fraudscore.files.columns.private import likely_features
from fraudscore.files.columns.roles import suspect_name
from fraudscore.files.events.outgoing import ROWS_AT_ONCE, Outgoing, in_order
from fraudscore.files.events.parsing import read_amounts, read_field, read_ids, read_required, read_role
from fraudscore.files.events.parts import Part, open_data, read_parts
from fraudscore.files.events.trimming import trimmed_events
from fraudscore.files.formats.json_text import JsonTable
from fraudscore.files.names import Header, listed, plain
from fraudscore.files.source import Source, is_live, name_of
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.readings.reading import Reading, negates
lazy from fraudscore.model.decision.model import Model

log = logging.getLogger(__name__)


def read_messages(
    source: Source,
    model: Model | None = None,
    columns: Collection[str] = (),
    everything: bool = False,
    sort: bool | None = None,
) -> Iterator[Outgoing]:
    """Each row as an event, keyed by its card or else its id. JSON events keep their form, sound or not.

    An event holds what scoring needs and the further `columns`, or else `everything`. Transactions go
    oldest first if `sort` says so or, by default, if the file is out of order.
    """
    if source.minor_units is not None:
        raise UsageError("amounts are sent as they are written; give their unit to the worker instead")
    first, tables = open_data(source, model)
    needs = (
        Needs.of_model(source, Scorer(model, fields=source.fields), True)
        if model
        else Needs.of_table(source, first)
    )
    batches = _messages(read_parts(tables, needs), name_of(source.data), columns, everything)
    if needs.kind.keeps_cards:
        batches = in_order(batches, name_of(source.data), sort, is_live(source.data))
    yield from batches


def _messages(
    parts: Iterator[Part], name: str, columns: Collection[str], everything: bool
) -> Iterator[Outgoing]:
    further = None
    for part in parts:
        if further is None:
            further = set() if everything else _further_columns(part, columns)
        wanted = None if everything else further
        if part.events:
            yield Outgoing(*trimmed_events(part, wanted), time=part.plan.reading("time"))
        else:
            yield from _from_rows(part, wanted)
    if further is None:
        raise FraudscoreError(f"{name} has no rows")


def _further_columns(first: Part, asked: Collection[str]) -> set[str]:
    """What is sent besides the roles and the model's own fields. The first rows decide for all."""
    chunk, plan, needs = first.chunk, first.plan, first.plan.needs
    header, likely = Header(first.table.columns), list[str]()
    if unknown := [
        name for name in asked if not (header.find(name) or name in plan.roles or chunk.origin.sparse)
    ]:
        raise FraudscoreError(f"--column: {chunk.origin.name} has no column {listed(unknown)}, only {header}")
    if needs.choosing and set(plan.rest) - {needs.amounts}:
        if isinstance(first.table, JsonTable):
            chunk = first.table.first_chunk
            plan = make_plan(needs, chunk.frame.columns, chunk.origin, whole=False)
        likely = likely_features(chunk.on_trial(), plan)
    further = {*likely, *(header.find(name) or plan.roles.get(name, name) for name in asked)}
    used = {needs.amounts, *further, *plan.features.values(), *plan.extras.values(), *plan.places.values()}
    held_back = [*(plan.roles[role] for role in LABEL_ROLES if role in plan.roles), *plan.rest]
    if unsent := [name for name in held_back if name not in used]:
        advice = "--model sends what a model reads, and " if needs.choosing else ""
        log.info("not sent: %s. %s--column NAME adds one", listed(unsent, 40), advice)
    return further


def _from_rows(part: Part, further: set[str] | None) -> Iterator[Outgoing]:
    chunk, ids = part.chunk, read_ids(part)
    frame = pl.DataFrame(_fields(chunk, part.plan, further) or None, height=len(chunk))
    keys = pl.Series(ids, dtype=pl.String, strict=False) if isinstance(ids, list) else pl.Series(ids)
    frame.insert_column(0, keys.alias("id"))
    if "card" in frame.columns:
        keys = frame["card"].cast(pl.String).fill_null(keys.cast(pl.String))
    good = chunk.good()
    BadRows(None).add(chunk, chunk.problems)
    frame, keys = frame.filter(good), keys.filter(good).cast(pl.String).cast(pl.Binary)
    mixed_ids = list(compress(ids, good)) if isinstance(ids, list) else None
    for start in range(0, max(frame.height, 1), ROWS_AT_ONCE):
        piece, text = slice(start, start + ROWS_AT_ONCE), io.BytesIO()
        frame[piece].write_ndjson(text)
        values = text.getvalue().split(b"\n")[:-1]
        if mixed_ids:  # The whole numbers among them lose their quotes.
            pairs = zip(values, mixed_ids[piece], strict=True)
            values = [
                value.replace(b'"%d"' % id, b"%d" % id, 1) if type(id) is int else value
                for value, id in pairs
            ]
        yield Outgoing(keys[piece].to_list(), values, 0 if start else len(chunk.problems))


def _fields(chunk: Chunk, plan: Plan, further: set[str] | None) -> dict[str, pl.Series]:
    """The events' fields but the id: roles under their plain names, and other columns under their own."""
    needs, fields = plan.needs, {}
    # The files of a folder may spell a name in different ways.
    wanted = set(map(plain, chunk.columns if further is None else further))
    rest = {name for name in plan.rest if plain(name) in wanted or name == needs.amounts}

    def read(name: str) -> pl.Series:
        """Whole numbers go without their point."""
        column = read_field(chunk, plan, name)
        whole = column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 1e15)).all()
        return column.cast(pl.Int64) if whole else column

    for role, name in plan.roles.items():
        if role == "id" or (role in LABEL_ROLES and plain(name) not in wanted):
            continue
        if needs.kind.keeps_cards and role in ("card", "location"):
            fields[role] = read_required(chunk, plan, role)
        elif role != "time" or needs.kind.keeps_cards:
            fields[role] = _labels(chunk, plan) if role == "label" else read(name)
        if role in needs.kind.required_roles:
            chunk.reject(fields[role].is_null().alias(name), "is empty")
        # Among plain features, a column that seems to have a role may be a feature too.
        if not needs.kind.keeps_cards and role in ("card", "time", "currency"):
            rest.add(name)
    # A model that was trained on negative purchases turns the sign of whatever it is sent.
    if "amount" in fields and not needs.choosing and negates([needs.remembered]):
        fields["amount"] = 0 - fields["amount"]
    features = plan.features
    if needs.kind.has_spend and needs.locations:
        fields["amounts"] = _amounts(chunk, plan)
        rest -= set(plan.places.values())
    elif needs.choosing and not needs.kind.keeps_cards:
        names = (name for name in plan.rest if name in rest and name != "amounts" and not suspect_name(name))
        features = {name.removeprefix(NESTED).removeprefix("amounts."): name for name in names}
    values = {feature: read(name) for feature, name in features.items()}
    fields |= (
        {"features": pl.DataFrame(values).to_struct()} if values and not needs.kind.keeps_cards else values
    )
    # A worker prefers the names that the model was trained with, so nothing else may go under them.
    trained = (Reading.parse(role, needs.remembered.get(role, role)) for role in ("id", *fields))
    rest -= {
        "id",
        *fields,
        *features.values(),
        *(part for each in trained for part in each.parts if part != each.type),
    }
    fields |= {name: read(name) for name in chunk.columns if name in rest}
    return fields | {
        name: read(column) for name, column in plan.extras.items() if name not in {"id", *fields}
    }


def _amounts(chunk: Chunk, plan: Plan) -> pl.Series:
    """A list for each row, or an object where the table has only some of the locations."""
    amounts, ids = read_amounts(chunk, plan), plan.needs.locations.ids if plan.needs.locations else ()
    chunk.reject(pl.Series("amounts", np.isinf(amounts).any(axis=1)), "is not finite")
    whole = (amounts == np.floor(amounts)).all() and np.abs(amounts).max() < 1e15
    values = amounts.astype(np.int64) if whole else amounts
    if amounts.shape[1] == len(ids):
        return pl.Series(values)
    return pl.DataFrame(values, [ids[index] for index in plan.places], orient="row").to_struct()


def _labels(chunk: Chunk, plan: Plan) -> pl.Series:
    """As 1 and 0, or as words where some outcome is unknown. A bad label holds no event back."""
    labels = read_role(chunk.on_trial(), plan, "label")
    if (labels == UNKNOWN).any():
        return labels.replace_strict({1: "fraud", 0: "clean", UNKNOWN: "unknown"}, default=None)
    return labels.set(labels == UNLABELLED, None)
