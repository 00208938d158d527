"""What a column of training data holds, as far as that decides whether it is a feature."""

from dataclasses import replace

import numpy as np
import polars as pl

from fraudscore.files.cells.numbers import holds_numbers, read_numbers, try_numbers
from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.model.errors import FraudscoreError

MAX_CATEGORY_VALUES = 300
"""Text with more values than this is a category only if the user says so."""


def is_varied_text(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.n_unique() > MAX_CATEGORY_VALUES + 1


def all_numbers(chunk: Chunk, name: str) -> bool:
    """Whether reading a column as numbers would cost no row."""
    trial = replace(chunk, problems=dict(chunk.problems))
    try:
        # Most text shows itself in its first cells, at a fraction of the cost.
        if not holds_numbers([trial.head(100)], name):
            return False
        read_numbers(trial, name)
    except FraudscoreError:
        return False
    return len(trial.problems) == len(chunk.problems)


def whole_column(chunks: list[Chunk], name: str, numbers: bool) -> pl.Series:
    parts = ((chunk, try_numbers(chunk, name)[0] if numbers else as_text(chunk[name])) for chunk in chunks)
    return pl.concat([part.filter(chunk.good()) if chunk.problems else part for chunk, part in parts])


def counts_rows(values: np.ndarray) -> bool:
    """Whether whole numbers are all different, and either in order or without gaps."""
    top = values[:1000]
    if (top != np.floor(top)).any() or len(np.unique(top)) < len(top) or (values != np.floor(values)).any():
        return False
    steps = np.diff(values)
    if (steps > 0).all() or (steps < 0).all():
        return len(values) >= 20 or bool((np.abs(steps) == 1).all())
    return len(values) >= 20 and np.ptp(values) < 2 * len(values) and len(np.unique(values)) == len(values)


def repeats_label(column: pl.Series, labels: pl.Series) -> bool:
    """Whether a column has two values, one for each label."""
    if len(column) < 50 or column.head(1000).n_unique() > 2:
        return False
    pairs = pl.DataFrame({"value": column, "label": labels}).filter(pl.col("label") >= 0).unique()
    return pairs.height == pairs["value"].n_unique() == pairs["label"].n_unique() == 2
