"""Any file as a plain table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fraudscore.files.cells import read_text
from fraudscore.files.chunks import Chunk, Documents
from fraudscore.files.documents import as_chunk
from fraudscore.files.files import name_of, read_parts
from fraudscore.files.numbers import read_numbers, try_numbers
from fraudscore.files.roles import NAMED_LIKE_AN_ID, is_known_as, suspect_name
from fraudscore.files.source import Input, Spelling
from fraudscore.model.errors import FraudscoreError

NUMERIC_SHARE = 0.9
"""A column holds numbers if this share of its filled cells do. Its other cells are then mistakes."""


def read_chunks(data: Input, spelling: Spelling) -> Iterator[Chunk]:
    for part in read_parts(data, spelling):
        yield as_chunk(part) if isinstance(part, Documents) else part


def read_whole(data: Input, spelling: Spelling) -> Chunk:
    """A small table as one chunk, with its cells as the file holds them."""
    chunks = [chunk for chunk in read_chunks(data, spelling) if len(chunk)]
    if not chunks:
        raise FraudscoreError(f"{name_of(data)} has no rows")
    for chunk in chunks:
        chunk.require_clean()
    frame = pl.concat([chunk.frame for chunk in chunks], how="diagonal_relaxed")
    return Chunk(chunks[0].origin, frame, np.concatenate([chunk.lines for chunk in chunks]))


def holds_numbers(chunks: list[Chunk], name: str) -> bool:
    """Whether a column holds numbers, judged on all its rows."""
    numeric = other = 0
    present = [chunk for chunk in chunks if name in chunk.frame.columns]
    filled = sum(chunk.frame[name].count() for chunk in present)
    for chunk in present:
        if chunk.frame[name].dtype == pl.Boolean or other > max(1, (1 - NUMERIC_SHARE) * filled):
            return False
        numbers, wrong = try_numbers(chunk, name)
        numeric, other = numeric + numbers.count(), other + int(wrong.sum())
    return numeric >= NUMERIC_SHARE * (numeric + other) or (other == 1 and numeric > 1)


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
