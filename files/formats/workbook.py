"""Excel workbooks. A sheet holds about a million rows at most, so it is read whole."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl
lazy import fastexcel

from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.grids import SAMPLE_ROWS, column_names, find_header, tidied
from fraudscore.files.formats.opening import WORKBOOK_MARKS, Opened
from fraudscore.files.formats.table import Chunked
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)
# It warns of every empty column.
logging.getLogger("fastexcel").setLevel(logging.ERROR)


class Workbook(Chunked):
    """The table on the largest sheet."""

    suffixes = (".xlsx", ".xls")

    @staticmethod
    def recognises(file: Opened) -> bool:
        return file.head.startswith(WORKBOOK_MARKS)

    def __init__(self, file: Opened) -> None:
        name = file.origin.name
        try:
            book = fastexcel.read_excel(file.stream.read())
            tops = [
                book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
                for sheet in book.sheet_names
            ]
            top = max(tops, key=lambda sheet: sheet.total_height * sheet.width)
            rows = top.to_polars().fill_null("").rows()
            first, named = find_header(rows, name)
            frame, start = (
                pl.DataFrame(schema=dict.fromkeys(map(str, range(top.width)), pl.String)),
                first + named,
            )
            if start < top.total_height:
                frame = book.load_sheet(
                    top.name, header_row=None, skip_rows=start, schema_sample_rows=None
                ).to_polars()
        except fastexcel.FastExcelError:
            raise FraudscoreError(f"{name} is damaged, or is an archive and not a workbook") from None
        if sum(sheet.width > 0 for sheet in tops) > 1:
            log.info("%s: reading %r, the largest sheet", name, top.name)
        self.origin = replace(file.origin, unit="row", headerless=not named, typed=False)
        self.columns = column_names(rows[first] if named else [""] * top.width, self.origin.place(first + 1))
        frame.columns = self.columns
        self._chunks = iter([tidied(Chunk(self.origin, frame, np.arange(frame.height) + start + 1))])
