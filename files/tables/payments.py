"""An input as tables of payments: without lookup tables, with changes applied, and with --join's columns."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain, compress
from pathlib import Path

from fraudscore.files.formats.folders import files_in
from fraudscore.files.formats.sniffing import SUFFIXES, is_folder, open_in_folder, open_tables
from fraudscore.files.formats.table import Table
from fraudscore.files.source import Input, Source, name_of
from fraudscore.files.tables.changes import apply_changes
from fraudscore.files.tables.choosing import Candidate, payments_among
from fraudscore.files.tables.envelopes import TOMBSTONE, Envelope, envelope_of
from fraudscore.files.tables.joining import Join
lazy from fraudscore.model.decision.model import Model


def open_payments(data: Input, source: Source, model: Model | None = None) -> Iterator[Table]:
    """Of the source's data, or of one of its warm files. Each can be read until the next is asked for."""
    if isinstance(data, Path) and is_folder(data):
        paths, envelope = _survey(data, source)
        tables = open_in_folder(data, paths, source.spelling)
    else:
        tables, envelope = open_tables(data, source.spelling), None
    if (first := next(tables, None)) is None:
        return
    tables = chain([first], tables)
    if envelope := envelope or envelope_of(first):
        model = model or source.predecessor
        known = [*source.fields.values(), *source.numeric, *source.categories]
        known += [*model.fields.values(), *model.kind.columns.names] if model else []
        fields = {**(model.fields if model else {}), **source.fields}
        tables = iter([apply_changes(tables, envelope, name_of(data), fields, known)])
    joins = [Join(other, source.spelling) for other in source.join]
    for table in tables:
        yield reduce(lambda joined, join: join.onto(joined), joins, table)
    for join in joins if data is source.data else ():
        join.report()


def _survey(folder: Path, source: Source) -> tuple[list[Path], Envelope | None]:
    """The files of payments, and how they wrap changes, if they do. Every header is read before any row."""
    beside = (source.locations, source.rates, *source.labels, *source.join)
    others = {each.resolve() for each in beside if isinstance(each, Path)} - {folder.resolve()}
    paths = files_in(folder, SUFFIXES)
    paths = [path for path in paths if not any(map(path.resolve().is_relative_to, others))] or paths
    if len(paths) == 1:
        return paths, None
    found, usual = {}, None
    for path in paths:
        for table in open_in_folder(folder, [path], source.spelling):
            columns = table.columns
            if envelope := envelope_of(table):
                usual, columns = envelope, list(envelope.row_of(columns).values())
            elif set(columns) == TOMBSTONE.keys():
                continue
            found[path] = Candidate(table.origin.name, tuple(columns), path.stat().st_size)
    chosen = payments_among(list(found.values()), source.fields, name_of(folder)) if found else []
    return list(compress(found, chosen)), usual
