"""Blocks of CSV lines as chunks.

Polars parses the cells. It doesn't say which line a row came from, and pads a short row in silence, so
this module adds both.
"""

import csv
import io
from collections.abc import Collection

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.grids import tidied
from fraudscore.files.formats.opening import undecodable_at, wrong_encoding

MAX_LINES_IN_CELL = 1000

_END = "\x1f"


def require_text(block: bytes, origin: Origin, first_line: int) -> None:
    if (at := undecodable_at(block)) is not None:
        raise wrong_encoding(origin.place(first_line + block.count(b"\n", 0, at)))


def split_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows of a few lines, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # An enormous cell: the rows before it will do.
    return rows, ends


class BlockParser:
    """Parses blocks of whole lines, each by the fastest means that accounts for every line."""

    def __init__(
        self, origin: Origin, names: list[str], separator: str, floats: Collection[str], lines_read: int
    ) -> None:
        self._origin, self._names, self._separator = origin, names, separator
        self._floats, self._lines_read = floats, lines_read

    def parse(self, block: bytes) -> Chunk:
        first_line = self._lines_read + 1
        require_text(block, self._origin, first_line)
        count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        lines = np.arange(first_line, first_line + count)
        chunk = self._regular(block, lines)
        if chunk is None and b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            lines = np.arange(first_line, first_line + block.count(b"\n"))
        if chunk is None:
            chunk = self._ragged(block, lines)
        if chunk is None:
            chunk = self._oddly_quoted(block, first_line)
        self._lines_read += len(lines)
        return tidied(chunk)

    def _read(self, block: bytes, rows: int, marked: bool) -> pl.DataFrame | None:
        """The block as one row for each line, or None if it isn't that.

        Floats are tried first: with 28 columns of them, `score` takes a third of the time that text costs.
        """
        floats = {name for name in self._floats if self._reads_points(name)}
        names = [*self._names, _END] if marked else self._names
        for typed in (floats, set()) if floats else (set(),):
            try:
                frame = pl.read_csv(
                    # Polars would take a block that starts like "x^" for compressed data.
                    b"\n" + block if block[:1] in b"x(" else block,
                    skip_lines=int(block[:1] in b"x("),
                    has_header=False,
                    separator=self._separator,
                    schema={name: pl.Float64 if name in typed else pl.String for name in names},
                    truncate_ragged_lines=marked,
                    missing_columns="insert",
                    extra_columns="ignore" if marked else "raise",
                )
            except pl.exceptions.PolarsError:
                continue
            return frame if frame.height == rows else None
        return None

    def _reads_points(self, name: str) -> bool:
        comma = self._origin.habits.decimal_comma.get(name, self._origin.spelling.decimal_comma)
        return self._origin.trusts_point if comma is None else not comma

    def _regular(self, block: bytes, lines: np.ndarray) -> Chunk | None:
        """`_ragged` would do, but `score` takes 11 to 15% less time on a narrow file without its marks."""
        if self._spaced_quotes(block) or (frame := self._read(block, len(lines), marked=False)) is None:
            return None
        separators = (len(self._names) - 1) * len(lines)
        if frame[:, -1].has_nulls() and (
            b'"' in block or block.count(self._separator.encode()) != separators
        ):
            return None
        return Chunk(self._origin, frame, lines)

    def _spaced_quotes(self, block: bytes) -> bool:
        return b'"' in block and f'{self._separator} "'.encode() in block

    def _ragged(self, block: bytes, lines: np.ndarray) -> Chunk | None:
        """Add a mark to each line: it lands in an extra column only where the line has the right length."""
        marked = block.replace(b"\n", f"{self._separator}{_END}\n".encode())
        if self._spaced_quotes(block) or (frame := self._read(marked, len(lines), marked=True)) is None:
            return None
        odd = frame[_END].ne_missing(_END).arg_true().to_list()
        frame, problems = frame.drop(_END), {}
        if odd:
            texts, blank = block.split(b"\n"), np.zeros(len(lines), bool)
            for row in odd:
                cells, _ = split_rows([texts[row].decode()], self._separator)
                if not cells or not "".join(cells[0]).strip():
                    blank[row] = True
                elif fault := self._length_fault(cells[0]):
                    problems[row] = fault
                    blank[row] = True
            frame = frame.select(pl.when(pl.Series(~blank)).then(pl.all()))
        return Chunk(self._origin, frame, lines, problems)

    def _length_fault(self, cells: list[str]) -> str | None:
        width = len(self._names)
        if len(cells) < width or "".join(cells[width:]).strip():
            return f"the row has {len(cells)} cells, and the table has {width} columns"
        return None

    def _oddly_quoted(self, block: bytes, first_line: int) -> Chunk:
        """Cells that span lines, and stray quotes, which would cost Polars the line numbers or the block."""
        texts = io.StringIO(block.decode()).readlines()
        rows: list[list[str | None]] = []
        lines, problems, at = [], {}, 0
        while at < len(texts):
            ahead = map(texts.__getitem__, range(at, min(at + MAX_LINES_IN_CELL, len(texts))))
            reader = csv.reader(ahead, delimiter=self._separator, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
                fault, used = self._length_fault(cells), reader.line_num
            except csv.Error:
                cells, fault, used = ['"'], "a quoted cell isn't closed where it should be", 1
            if "".join(cells).strip():
                if fault:
                    problems[len(rows)] = fault
                width = len(self._names)
                rows.append([None] * width if fault else [cell or None for cell in cells[:width]])
                lines.append(first_line + at)
            at += used
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self._names, pl.String), orient="row")
        return Chunk(self._origin, frame, np.array(lines, np.int64), problems)
