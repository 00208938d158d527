"""Settling how a file writes 1.234 and 01/02/2026, from as much of it as that takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import tee

import polars as pl

from fraudscore.files.cells.numbers import decimal_doubt, learn_decimal_mark
from fraudscore.files.cells.times import date_doubt
from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.sniffing import open_tables
from fraudscore.files.formats.table import Table


def settled(
    table: Table, chunks: Iterator[Chunk], numbers: Sequence[str], times: Sequence[str]
) -> Iterator[Chunk]:
    """The table's chunks, each once the file has shown how to read these columns of it, if it ever does."""
    while (chunk := next(chunks, None)) is not None:
        if not _is_clear(chunk, numbers, times):
            # A file is read again, to keep memory constant. What a pipe gives has to be held.
            if table.file and table.file.on_disk:
                again = open_tables(table.file.path, table.origin.spelling)
                ahead: Iterator[Chunk] = (later for each in again for later in each.chunks())
            else:
                chunks, ahead = tee(chunks)
            if not _cleared_by(ahead, chunk, numbers, times):
                numbers = times = ()  # The whole file has been heard.
            del ahead
        yield chunk


def _is_clear(chunk: Chunk, numbers: Sequence[str], times: Sequence[str]) -> bool:
    texts = (chunk[name] for name in numbers if chunk[name].dtype == pl.String)
    return not any(decimal_doubt(chunk, text) for text in texts) and not any(
        date_doubt(chunk, name) for name in times
    )


def _cleared_by(ahead: Iterator[Chunk], chunk: Chunk, numbers: Sequence[str], times: Sequence[str]) -> bool:
    for later in ahead:
        later = replace(later, origin=chunk.origin)
        learn_decimal_mark(later)
        for name in times:
            date_doubt(later, name)
        if _is_clear(chunk, numbers, times):
            return True
    return False
