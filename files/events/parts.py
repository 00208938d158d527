"""The steps from tables to planned chunks, which scoring, sending and training share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from fraudscore.files.cells.numbers import try_numbers
from fraudscore.files.cells.spellings import settled
from fraudscore.files.cells.times import read_times
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.needs import Needs
from fraudscore.files.columns.plan import Plan, make_plan
from fraudscore.files.columns.roles import is_known_as
from fraudscore.files.formats.json_text import Fetched, JsonTable
from fraudscore.files.formats.table import Table
from fraudscore.files.source import Source, name_of
from fraudscore.files.tables.payments import open_payments
from fraudscore.model.errors import FraudscoreError
lazy from fraudscore.model.decision.model import Model

WARM_IDS = -(1 << 62)
"""Where the numbers of warm rows without ids start, so that no scored row looks like a repeat of one."""


@dataclass(frozen=True, repr=False)
class Part:
    table: Table
    chunk: Chunk
    plan: Plan
    numbering: range
    """The rows' ids, where they have none of their own."""
    events: Sequence[bytes | None] = ()
    """The rows as JSON, where they are events as a worker takes them."""


def open_data(source: Source, model: Model | None = None) -> tuple[Table, Iterator[Table]]:
    """The first table of the data, and all of them."""
    tables = open_payments(source.data, source, model)
    if (first := next(tables, None)) is None:
        raise FraudscoreError(f"{name_of(source.data)} has no rows")
    return first, chain([first], tables)


def open_warm(source: Source, model: Model | None = None) -> Iterator[Table]:
    return (table for data in source.warm for table in open_payments(data, source, model))


def read_parts(tables: Iterator[Table], needs: Needs, start: int = 0, cells: bool = False) -> Iterator[Part]:
    """Every row in order. JSON events are split into cells only if `cells` are wanted."""
    done, by_header = start, dict[tuple[str, ...], Needs]()
    for table in tables:
        # A folder's files are read alike, and what sets them apart from the model's is said once.
        its_needs = by_header.get(tuple(table.columns)) or needs.for_table(table)
        if its_needs is not needs:
            by_header[tuple(table.columns)] = its_needs
        if isinstance(table, JsonTable):
            parts = _json_parts(table, its_needs, done, cells, first=done == start)
        else:
            plan = make_plan(its_needs, table.columns, table.origin)
            # Whoever wants all the cells wants numbers. Others keep the digits of a column of unknown use.
            chunks = table.chunks(plan.maybe_numbers if cells else plan.numbers)
            parts = _numbered(table, settled(table, chunks, plan.maybe_numbers, plan.times), plan, done)
        for part in parts:
            done = part.numbering.stop
            yield part


def _numbered(table: Table, chunks: Iterator[Chunk], plan: Plan, done: int) -> Iterator[Part]:
    for chunk in filter(len, chunks):
        yield Part(table, chunk, plan, range(done, done := done + len(chunk)))


def _json_parts(table: JsonTable, needs: Needs, done: int, cells: bool, first: bool) -> Iterator[Part]:
    """Each chunk of cells has columns of its own, and so its own plan."""
    try:
        plan = make_plan(needs, table.columns, table.origin, whole=False)
    except FraudscoreError:  # Events need no plan, and rows will meet the fault again.
        plan = Plan(needs, {}, table.columns, {}, {}, {})
    literal = isinstance(table, Fetched) or _is_literal(table, plan)
    are_events, lack_ids = _are_events(table, plan) if literal else (False, False)
    split = cells or not are_events
    chunks = table.chunks() if split else table.documents()
    if not literal:
        chunks = settled(table, chunks, plan.maybe_numbers, plan.times)
    for part in _numbered(table, chunks, plan, done):
        events = part.chunk.documents if are_events else ()
        if lack_ids:
            pairs = zip(events, part.numbering, strict=True)
            events = [text and text.replace(b"{", b'{"id":%d,' % number, 1) for text, number in pairs]
        if split:
            plan = make_plan(needs, part.chunk.frame.columns, table.origin, whole=first)
        yield replace(part, chunk=replace(part.chunk, literal=literal), plan=plan, events=events)
        first = False


def _is_literal(table: JsonTable, plan: Plan) -> bool:
    """Whether the first rows do without spellings that only a table may have, such as $1,234 or 14.03.2026.

    Every command asks this, so what `train` reads is what `score` reads, whichever the answer.
    """
    quoted = [name for name in plan.maybe_numbers if table.sample[name].dtype == pl.String]
    chunk = (table.first_chunk if quoted else table.sample).on_trial()
    literal = replace(chunk, literal=True)
    try:
        gains = [
            try_numbers(chunk, name)[0].count() - try_numbers(literal, name)[0].count() for name in quoted
        ]
        gains += [read_times(chunk, name).count() - read_times(literal, name).count() for name in plan.times]
    except FraudscoreError:  # A spelling is in doubt, which no event's is.
        return False
    return max(gains, default=0) <= 0


def _are_events(table: JsonTable, plan: Plan) -> tuple[bool, bool]:
    """Whether documents are events, and whether they need ids. A topic holds events, whatever they lack."""
    needs, fields = plan.needs, {*table.columns, *(name.partition(".")[0] for name in table.columns)}
    if not fields or isinstance(table, Fetched):
        return True, False
    if needs.decoder:
        has = {
            name for name, paths in needs.decoder.paths.items() if any(path[0] in fields for path in paths)
        }
        # Under another well-known name, such as an API's `created`, a role is found only as a table's is.
        if (plan.roles.keys() - has) & {*needs.kind.required_roles, "location"} & needs.decoder.paths.keys():
            return False, False
    else:
        has = {*plan.roles, *(["amounts"] if needs.amounts in fields else [])}
    if (
        "amounts" not in has
        and needs.kind.has_spend
        and needs.locations
        and fields & needs.locations.index.keys()
    ):
        return False, False
    if "id" in has or "id" in needs.source.fields:
        return True, False
    return "amounts" in has, "amounts" in has and not any(is_known_as(name, "id") for name in fields)
