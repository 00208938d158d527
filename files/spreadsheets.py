"""Excel workbooks. A sheet holds about a million rows at most, so it is read whole."""

import logging

import fastexcel
import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.headers import SAMPLE_ROWS, column_names, find_header
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)
# It warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)


def read_workbook(content: bytes, origin: Origin) -> Chunk:
    """The table on the workbook's largest sheet."""
    try:
        return _read(fastexcel.read_excel(content), origin)
    except fastexcel.FastExcelError:
        raise FraudscoreError(f"{origin.name} is damaged, or is an archive and not a workbook") from None


def _read(book: fastexcel.ExcelReader, origin: Origin) -> Chunk:
    tops = [
        book.load_sheet(name, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
        for name in book.sheet_names
    ]
    top = max(tops, key=lambda sheet: sheet.total_height * sheet.width)
    if sum(sheet.width > 0 for sheet in tops) > 1:
        log.info("%s: reading %r, the largest sheet", origin.name, top.name)
    rows = top.to_polars().fill_null("").rows()
    if not any(cell.strip() for row in rows for cell in row):
        raise FraudscoreError(f"{origin.name} holds no table")
    first, named = find_header(rows)
    origin.unit, origin.headerless, origin.typed = "row", not named, False
    names = column_names(rows[first] if named else [""] * top.width, origin.place(first + 1))
    start = first + named
    if start == top.total_height:
        return Chunk(origin, pl.DataFrame(schema=dict.fromkeys(names, pl.String)), np.arange(0))
    sheet = book.load_sheet(top.name, header_row=None, skip_rows=start, schema_sample_rows=None)
    frame = sheet.to_polars()
    frame.columns = names
    chunk = Chunk(origin, frame, np.arange(frame.height) + start + 1).without_empty_rows()
    chunk.reject_total()
    return chunk
