"""CSV and its relatives, block by block.

Polars parses the cells. It doesn't say which line a row came from, and pads a short row in silence, so
this module adds both.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, FloatColumns, Origin, blocks
from fraudscore.files.headers import SAMPLE_ROWS, column_names, find_header
from fraudscore.model.errors import FraudscoreError

SEPARATORS = "\t;|,"
MAX_LINES_IN_CELL = 1000

_END = "\x1f"
_FLOAT = re.compile(r"(-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?)?")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


def read_delimited(file: IO[bytes], origin: Origin, floats: FloatColumns) -> Iterator[Chunk]:
    pieces = _whole_records(file, origin)
    block = next(pieces, b"")
    head = [match[0] for match in itertools.islice(_LINE.finditer(block), SAMPLE_ROWS)]
    text = [line.decode(errors="replace") for line in head]
    separator = _separator(text)
    rows, ends = _sample(text, separator)
    if not any(cell.strip() for row in rows for cell in row):
        raise FraudscoreError(f"{origin.name} holds no table")
    first, named = find_header(rows)
    line = [0, *ends][first + named]
    cells = rows[first] if named else [""] * len(rows[first])
    while named and not cells[-1].strip() and not any("".join(row[len(cells) - 1 :]).strip() for row in rows):
        cells = cells[:-1]
    names = column_names(cells, origin.place(ends[first]))
    origin.headerless, origin.typed, origin.trusts_point = not named, False, separator == ","

    sampled = dict(zip(names, itertools.zip_longest(*rows[first + named :], fillvalue=""), strict=False))
    plain = [name for name in floats(names, origin) if all(map(_FLOAT.fullmatch, sampled.get(name, ())))]
    parser = BlockParser(origin, names, separator, plain)
    for piece in itertools.chain([block[sum(map(len, head[:line])) :]], pieces):
        chunk, count = parser.parse(piece, line + 1)
        line += count
        chunk.reject_total()
        yield chunk


def _whole_records(file: IO[bytes], origin: Origin) -> Iterator[bytes]:
    """Blocks that don't end inside a quoted cell."""
    for block in blocks(file, origin):
        if b'"' in block and block.count(b'"') % 2:
            more = []
            for line in itertools.islice(file, MAX_LINES_IN_CELL):
                more.append(line if line.endswith(b"\n") else line + b"\n")
                if line.count(b'"') % 2:
                    break
            block += b"".join(more)
        yield block


def _sample(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # An enormous cell: the rows before it will do.
    return rows, ends


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        widths = Counter(len(row) for row in _sample(lines, separator)[0] if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreeing)
    return best if agreeing(best) else ","


class BlockParser:
    """Parses blocks of whole lines, each by the fastest means that accounts for every line."""

    def __init__(self, origin: Origin, names: list[str], separator: str, floats: Collection[str]) -> None:
        self._origin = origin
        self._names = names
        self._separator = separator
        self._floats = set(floats)

    def parse(self, block: bytes, first_line: int) -> tuple[Chunk, int]:
        """The block's rows, and the number of its lines."""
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
        return chunk.without_empty_rows(), len(lines)

    def _read(self, block: bytes, rows: int, marked: bool) -> pl.DataFrame | None:
        """The block as one row for each line, or None if it isn't that."""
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
                    encoding="utf8-lossy",
                    truncate_ragged_lines=marked,
                    missing_columns="insert",
                    extra_columns="ignore" if marked else "raise",
                )
            except pl.exceptions.PolarsError:
                continue
            return frame if frame.height == rows else None
        return None

    def _reads_points(self, name: str) -> bool:
        comma = self._origin.decimal_comma.get(name, self._origin.spelling.decimal_comma)
        return self._origin.trusts_point if comma is None else not comma

    def _regular(self, block: bytes, lines: np.ndarray) -> Chunk | None:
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
                cells, _ = _sample([texts[row].decode(errors="replace")], self._separator)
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
        texts = io.StringIO(block.decode(errors="replace")).readlines()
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
