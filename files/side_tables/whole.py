"""Any file as a plain table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import holds_numbers, read_numbers
from fraudscore.files.cells.text import read_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.roles import NAMED_LIKE_AN_ID, is_known_as, suspect_name
from fraudscore.files.formats.sniffing import open_tables
from fraudscore.files.source import Input, Spelling, name_of
from fraudscore.model.errors import FraudscoreError


def read_chunks(data: Input, spelling: Spelling) -> Iterator[Chunk]:
    return (chunk for table in open_tables(data, spelling) for chunk in table.chunks())


def read_whole(data: Input, spelling: Spelling) -> Chunk:
    """A small table as one chunk, with its cells as the file holds them."""
    chunks = [chunk for chunk in read_chunks(data, spelling) if len(chunk)]
    if not chunks:
        raise FraudscoreError(f"{name_of(data)} has no rows")
    for chunk in chunks:
        chunk.require_clean()
    frame = pl.concat([chunk.frame for chunk in chunks], how="diagonal_relaxed")
    return Chunk(chunks[0].origin, frame, np.concatenate([chunk.lines for chunk in chunks]))


def read_table(data: Input, spelling: Spelling = Spelling()) -> pl.DataFrame:  # noqa: B008
    """A whole table, with columns of numbers as floats, and ids and the rest as text."""
    chunk = read_whole(data, spelling)

    def read(name: str) -> pl.Series:
        identifies = is_known_as(name, "location") or suspect_name(name) == NAMED_LIKE_AN_ID
        numeric = not identifies and holds_numbers([chunk], name)
        return read_numbers(chunk, name) if numeric else read_text(chunk, name)

    frame = pl.DataFrame([read(name) for name in chunk.frame.columns])
    chunk.require_clean()
    return frame
