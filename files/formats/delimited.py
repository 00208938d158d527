"""CSV and its relatives: the separator, the header, and then blocks of lines."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.csv_blocks import MAX_LINES_IN_CELL, BlockParser, require_text, split_rows
from fraudscore.files.formats.grids import SAMPLE_ROWS, column_names, find_header
from fraudscore.files.formats.opening import Opened
from fraudscore.files.formats.table import SAMPLE_BYTES, SAMPLE_LENGTH, Table

SEPARATORS = "\t;|,"
COLUMNS_IN_BLOCK = 500
"""Wider tables get larger blocks, or the work for each column of each would grow as the width squared."""

_FLOAT = re.compile(r"(-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?)?")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


class Delimited(Table):
    suffixes = (".csv", ".tsv", ".txt", ".data")

    @staticmethod
    def recognises(file: Opened) -> bool:
        return b"\0" not in file.head[:8]

    def __init__(self, file: Opened) -> None:
        self.file: Opened = file
        block = next(_whole_records(file))
        head = [match[0] for match in itertools.islice(_LINE.finditer(block), SAMPLE_ROWS)]
        require_text(b"".join(head), file.origin, 1)
        text = [line.decode() for line in head]
        self._separator = separator = _separator(text)
        rows, ends = split_rows(text, separator)
        first, named = find_header(rows, file.origin.name)
        cells = list(rows[first]) if named else [""] * len(rows[first])
        while named and not any("".join(row[len(cells) - 1 :]).strip() for row in rows):
            cells.pop()
        self.origin = replace(file.origin, headerless=not named, typed=False, trusts_point=separator == ",")
        self.columns = column_names(cells, self.origin.place(ends[first]))
        self._top, self._lines_read = rows[first + named :], [0, *ends][first + named]
        self._blocks = [block[sum(map(len, head[: self._lines_read])) :]]

    @cached_property
    def sample(self) -> Chunk:
        block = self._blocks[0]
        top = block[: block.find(b"\n", SAMPLE_BYTES) + 1 or None]
        parser = BlockParser(self.origin, self.columns, self._separator, (), self._lines_read)
        return parser.parse(top).head(SAMPLE_LENGTH)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        top = dict(zip(self.columns, itertools.zip_longest(*self._top, fillvalue=""), strict=False))
        plain = [name for name in floats if all(map(_FLOAT.fullmatch, top.get(name, ())))]
        parser = BlockParser(self.origin, self.columns, self._separator, plain, self._lines_read)
        yield parser.parse(self._blocks.pop())
        yield from map(parser.parse, _whole_records(self.file, 1 + len(self.columns) // COLUMNS_IN_BLOCK))


def _whole_records(file: Opened, scale: int = 1) -> Iterator[bytes]:
    """Blocks that don't end inside a quoted cell."""
    for block in file.blocks(scale):
        if b'"' in block and block.count(b'"') % 2:
            more = []
            for line in itertools.islice(file.stream, MAX_LINES_IN_CELL):
                more.append(line if line.endswith(b"\n") else line + b"\n")
                if line.count(b'"') % 2:
                    break
            block += b"".join(more)
        yield block


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreeing(separator: str) -> int:
        widths = Counter(len(row) for row in split_rows(lines, separator)[0] if len(row) > 1)
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreeing)
    return best if agreeing(best) else ","
