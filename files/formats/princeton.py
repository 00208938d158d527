"""The text format of Princeton's COS 226: n and m, then m locations, n labels, and n rows of m amounts."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.files.formats.csv_blocks import BlockParser
from fraudscore.files.formats.opening import Opened
from fraudscore.files.formats.table import Chunked
from fraudscore.model.arrays import Floats
from fraudscore.model.errors import FraudscoreError


class _Words:
    """Reads a given number of words, wherever the lines break."""

    def __init__(self, file: Opened) -> None:
        self.file, self.line, self.spare = file, 0, list[bytes]()

    def take(self, count: int, what: str) -> list[bytes]:
        words = self.spare
        while len(words) < count:
            if not (text := self.file.stream.readline()):
                raise FraudscoreError(
                    f"{self.file.origin.name} ends after {len(words):,} of {count:,} {what}"
                )
            words += text.split()
            self.line += 1
        self.spare = words[count:]
        return words[:count]

    def coordinates(self, count: int) -> Floats:
        try:
            coordinates = np.array(self.take(2 * count, "coordinates"), np.float64).reshape(count, 2)
        except ValueError:
            coordinates = np.array(np.nan)
        if not count or not np.isfinite(coordinates).all():
            raise FraudscoreError(
                f"{self.file.origin.name}: lines 2 to {self.line} aren't {count} pairs of numbers"
            )
        return coordinates


class PrincetonLocations(Chunked):
    """A file of locations alone: m, then m lines of x and y."""

    @staticmethod
    def recognises(file: Opened) -> bool:
        return bool(re.match(rb"\s*\d+\s*\n\s*[-+.\deE]+[ \t]+[-+.\deE]+\s", file.head))

    def __init__(self, file: Opened) -> None:
        self.origin, self.columns, words = file.origin, ["x", "y"], _Words(file)
        frame = pl.DataFrame(words.coordinates(int(words.take(1, "counts")[0])), self.columns, orient="row")
        if words.spare or file.stream.read().strip():
            raise FraudscoreError(f"{self.origin.name} holds more locations than its first line says")
        self._chunks = iter([Chunk(self.origin, frame, np.arange(frame.height) + 2)])


class Princeton(Chunked):
    """A column for each location, named by its number, and a column `label`."""

    @staticmethod
    def recognises(file: Opened) -> bool:
        """By two counts and then a coordinate."""
        return bool(
            re.match(rb"\s*\d+[ \t]+\d+(\s*\n\s*[-+.\d][-+.\deE]*(\s|$)|( +[-+.\deE]+){6})", file.head)
        )

    def __init__(self, file: Opened) -> None:
        self._words = words = _Words(file)
        rows, width = map(int, words.take(2, "counts"))
        self.origin = replace(file.origin, coordinates=words.coordinates(width))
        self.columns = [*map(str, range(width)), "label"]
        labels = [word.decode(errors="replace") for word in words.take(rows, "labels")]
        self._labels = pl.Series("label", labels, pl.String)
        self._chunks = self._read()

    def _read(self) -> Iterator[Chunk]:
        origin, words, names = self.origin, self._words, self.columns[:-1]
        rows, width, line, done = len(self._labels), len(names), words.line, 0
        first = next(words.file.blocks(), b"")
        blocks: Iterator[bytes] = itertools.chain([first], words.file.blocks())
        if words.spare or not any(len(text.split()) == width for text in first.split(b"\n", 20)[:20]):
            amounts = words.spare + b"".join(blocks).split()
            if len(amounts) != rows * width:
                raise FraudscoreError(
                    f"{origin.name} holds {len(amounts):,} amounts, not {rows:,} x {width:,}"
                )
            origin, line = replace(origin, unit="row"), 0
            blocks = iter(
                [b"".join(b" ".join(row) + b"\n" for row in itertools.batched(amounts, width, strict=True))]
            )
        for chunk in map(BlockParser(origin, names, " ", names, line).parse, map(_single_spaced, blocks)):
            if done + len(chunk) > rows:
                raise FraudscoreError(
                    f"{chunk.place(rows - done)}: more rows than the {rows:,} that line 1 gives"
                )
            yield replace(chunk, frame=chunk.frame.with_columns(self._labels.slice(done, len(chunk))))
            done += len(chunk)
        if done < rows:
            raise FraudscoreError(f"{origin.name} ends after {done:,} of {rows:,} rows")


def _single_spaced(block: bytes) -> bytes:
    if block.startswith(b" ") or any(gap in block for gap in (b"  ", b"\t", b"\r", b" \n", b"\n ")):
        return b"\n".join(b" ".join(line.split()) for line in block.split(b"\n"))
    return block
