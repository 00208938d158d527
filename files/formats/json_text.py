"""JSON lines, a JSON array, and a topic's messages: documents, which may be events or a table's rows."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.json_cells import NOT_JSON, with_cells
from fraudscore.files.formats.opening import Opened
from fraudscore.files.formats.table import Table
from fraudscore.files.source import Messages, Spelling
from fraudscore.model.errors import FraudscoreError

CHUNK_DOCUMENTS = 50_000
SAMPLE_BYTES = 1 << 18

_OBJECT = re.compile(rb'^\s{0,80}\{\s*("[^"\n]*"\s*:|\}\s*$)', re.MULTILINE)


class JsonTable(Table):
    """JSON has no header, so the `sample`, which is the first documents, stands in for one."""

    def _start(self, documents: Iterator[Chunk]) -> None:
        self._first, self._rest = list(itertools.islice(documents, 1)), documents
        self.empty = not self._first
        for first in self._first:
            sizes = itertools.accumulate(len(text or b"") for text in first.documents)
            count = 20 + len(list(itertools.takewhile(SAMPLE_BYTES.__gt__, sizes)))
            top = replace(first, lines=first.lines[:count], documents=first.documents[:count])
            self.sample = with_cells(top, {})
            self.columns = self.sample.frame.columns

    @cached_property
    def first_chunk(self) -> Chunk:
        return self.sample if len(self.sample) == len(self._first[0]) else with_cells(self._first[0], {})

    def documents(self) -> Iterator[Chunk]:
        """Chunks without cells, for those who decode events."""
        return itertools.chain(self._first, self._rest)

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        yield (chunk := self.first_chunk)
        for documents in self._rest:
            yield (chunk := with_cells(documents, chunk.frame.schema))

    def _counted(self, values: Iterable[bytes | None]) -> Iterator[Chunk]:
        for index, batch in enumerate(itertools.batched(values, CHUNK_DOCUMENTS, strict=False)):
            lines = np.arange(len(batch)) + index * CHUNK_DOCUMENTS + 1
            yield Chunk(self.origin, pl.DataFrame(), lines, documents=list(batch))


class JsonLines(JsonTable):
    suffixes = (".jsonl", ".ndjson")

    @staticmethod
    def recognises(file: Opened) -> bool:
        named = set(JsonLines.suffixes) & set(file.path.suffixes[-2:]) and b"\0" not in file.head[:8]
        return bool(named or _OBJECT.search(file.head[:2000]))

    def __init__(self, file: Opened) -> None:
        self.file, self.origin = file, replace(file.origin, sparse=True)
        self._start(self._lines(file))

    def _lines(self, file: Opened) -> Iterator[Chunk]:
        line = 1
        for block in file.blocks(live=True):
            values = block.split(b"\n")
            values.pop()
            lines = np.arange(line, line + len(values))
            line += len(values)
            if not all(values) or any(map(bytes.isspace, values)):
                filled = [bool(value.strip()) for value in values]
                values, lines = list(itertools.compress(values, filled)), lines[filled]
            if values:
                yield Chunk(self.origin, pl.DataFrame(), lines, documents=values)


class JsonArray(JsonTable):
    suffixes = (".json",)

    @staticmethod
    def recognises(file: Opened) -> bool:
        return bool(re.match(rb"\s*\[\s*[{\]]", file.head))

    def __init__(self, file: Opened) -> None:
        self.origin = replace(file.origin, unit="item", sparse=True)
        try:
            items = msgspec.json.decode(file.stream.read(), type=list[msgspec.Raw])
        except NOT_JSON as error:
            raise FraudscoreError(
                f"{self.origin.name} is neither JSON lines nor one JSON array: {error}"
            ) from None
        self._start(self._counted(map(bytes, items)))


class Fetched(JsonTable):
    def __init__(self, messages: Messages, spelling: Spelling) -> None:
        self.origin = Origin(messages.name, spelling, unit="message", sparse=True)
        self._start(self._counted(itertools.chain.from_iterable(messages.batches)))
