"""What CSV files and sheets have around their rows: a title, the header, empty rows and a total."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.files.names import listed, unnamed
from fraudscore.model.errors import FraudscoreError

SAMPLE_ROWS = 60

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d\d?:\d\d")
_TOTALS = ("total", "totals", "grand total", "sum")


def find_header(rows: Sequence[Sequence[str]], name: str) -> tuple[int, bool]:
    """The index of the table's first row, below any title, and whether that row holds names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    counts = sorted(len(cells) for cells in filled if cells)
    if not counts:
        raise FraudscoreError(f"{name} holds no table")
    usual = counts[len(counts) * 3 // 4]
    # Rows may end with a separator that the header lacks.
    widths = sorted(
        len(row) - (not row[-1].strip()) for row, cells in zip(rows, filled, strict=True) if cells
    )
    narrowest = min(widths[len(widths) * 3 // 4], usual)
    wide = [
        index
        for index, cells in enumerate(filled)
        if len(cells) >= max(min(2, usual), usual * 0.6) and len(rows[index]) >= min(narrowest, 3)
    ]
    first = wide[0]
    for index in wide[:10]:
        # A note such as "Exported, 2026-03-01" is as wide as a narrow table.
        if not any(cell[0].isdigit() for cell in filled[index]):
            first = index
            break
        if len(filled[index]) > 2:
            break
    cells = filled[first]
    counted = len(cells) > 2 and cells == [str(number) for number in range(len(cells))]
    return first, counted or not all(_NUMBER.fullmatch(cell) for cell in cells)


def column_names(cells: Sequence[str], place: str) -> list[str]:
    """The names in a header row. A column without one is named by its position."""
    moments = sum(bool(_MOMENT.match(cell.strip())) for cell in cells)
    if 0 < moments <= 2 and any(_NUMBER.fullmatch(cell.strip()) for cell in cells):
        raise FraudscoreError(f"{place} holds values, not a header: add a first row that names the columns")
    names = [
        _CONTROLS.sub(" ", unicodedata.normalize("NFC", cell)).strip() or unnamed(at)
        for at, cell in enumerate(cells)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FraudscoreError(f"{place}: the header has more than one column called {listed(repeated)}")
    return names


def tidied(chunk: Chunk) -> Chunk:
    """Without its empty rows, and with a last row that is a total as a bad one."""
    if all(column.has_nulls() for column in chunk.frame):
        kept = (
            chunk.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy(writable=True)
        )
        kept[list(chunk.problems)] = True
        position = np.cumsum(kept) - 1
        problems = {int(position[row]): fault for row, fault in chunk.problems.items()}
        chunk = Chunk(chunk.origin, chunk.frame.filter(kept), chunk.lines[kept], problems)
    if len(chunk) and str(chunk.frame[-1, 0]).strip(" :").casefold() in _TOTALS:
        chunk.problems[len(chunk) - 1] = "the row is a total"
    return chunk
