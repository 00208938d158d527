"""The text format of Princeton's COS 226: n and m, then m locations, n labels, and n rows of m amounts."""

import itertools
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Origin, blocks
from fraudscore.files.delimited import BlockParser
from fraudscore.model.arrays import Floats
from fraudscore.model.errors import FraudscoreError

START = re.compile(rb"\s*\d+[ \t]+\d+(\s*\n\s*[-+.\d][-+.\deE]*(\s|$)|( +[-+.\deE]+){6})")
"""Two counts and then a coordinate."""

LOCATIONS_START = re.compile(rb"\s*\d+\s*\n\s*[-+.\deE]+[ \t]+[-+.\deE]+\s")
"""A file of locations alone: m, then m lines of x and y."""


class _Words:
    """Reads a given number of words, wherever the lines break."""

    def __init__(self, file: IO[bytes], origin: Origin) -> None:
        self.line = 0
        self.spare: list[bytes] = []
        self._file = file
        self._origin = origin

    def take(self, count: int, what: str) -> list[bytes]:
        words = self.spare
        while len(words) < count:
            if not (text := self._file.readline()):
                raise FraudscoreError(f"{self._origin.name} ends after {len(words):,} of {count:,} {what}")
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
                f"{self._origin.name}: lines 2 to {self.line} aren't {count} pairs of numbers"
            )
        return coordinates


def read_princeton_locations(file: IO[bytes], origin: Origin) -> Chunk:
    words = _Words(file, origin)
    coordinates = words.coordinates(int(words.take(1, "counts")[0]))
    if words.spare or file.read().strip():
        raise FraudscoreError(f"{origin.name} holds more locations than its first line says")
    return Chunk(origin, pl.DataFrame(coordinates, ["x", "y"], orient="row"), np.arange(len(coordinates)) + 2)


def read_princeton(file: IO[bytes], origin: Origin) -> Iterator[Chunk]:
    """Chunks with a column for each location, named by its number, and a column `label`."""
    words = _Words(file, origin)
    rows, width = map(int, words.take(2, "counts"))
    origin.coordinates = words.coordinates(width)
    labels = pl.Series(
        "label", [word.decode(errors="replace") for word in words.take(rows, "labels")], pl.String
    )
    names = [str(location) for location in range(width)]
    parser = BlockParser(origin, names, " ", names)

    line, done = words.line + 1, 0
    pieces = blocks(file, origin)
    first = next(pieces, b"")
    pieces = itertools.chain([first], pieces)
    if words.spare or not any(len(text.split()) == width for text in first.split(b"\n", 20)[:20]):
        amounts = words.spare + b"".join(pieces).split()
        if len(amounts) != rows * width:
            raise FraudscoreError(f"{origin.name} holds {len(amounts):,} amounts, not {rows:,} x {width:,}")
        origin.unit, line = "row", 1
        pieces = iter(
            [b"".join(b" ".join(amounts[at * width : (at + 1) * width]) + b"\n" for at in range(rows))]
        )
    for piece in pieces:
        chunk, count = parser.parse(_single_spaced(piece), line)
        line += count
        if done + len(chunk) > rows:
            raise FraudscoreError(
                f"{chunk.place(rows - done)}: more rows than the {rows:,} that line 1 gives"
            )
        yield Chunk(
            origin, chunk.frame.with_columns(labels.slice(done, len(chunk))), chunk.lines, chunk.problems
        )
        done += len(chunk)
    if done < rows:
        raise FraudscoreError(f"{origin.name} ends after {done:,} of {rows:,} rows")


def _single_spaced(block: bytes) -> bytes:
    if block.startswith(b" ") or any(gap in block for gap in (b"  ", b"\t", b"\r", b" \n", b"\n ")):
        return b"\n".join(b" ".join(line.split()) for line in block.split(b"\n"))
    return block
