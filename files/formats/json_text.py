"""JSON lines, whole JSON files, and a topic's messages: documents, which may be events or a table's rows."""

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
from fraudscore.files.formats.json_pages import rows_of_pages
from fraudscore.files.formats.opening import Opened, undecodable_at, wrong_encoding
from fraudscore.files.formats.table import SAMPLE_BYTES, Table
from fraudscore.files.source import Messages, Spelling
from fraudscore.model.arrays import Ints
from fraudscore.model.errors import FraudscoreError

CHUNK_DOCUMENTS = 50_000

_ARRAY = re.compile(rb"\s*\[\s*[{\]]")
_INDENTED = re.compile(rb'\s*\{([^\n]+[\[{][ \r]*\n|([^\n]*,)?[ \r]*\n\s*")')
_OBJECT = re.compile(rb'^\s{0,80}\{\s*("[^"\n]*"\s*:|\}\s*$)', re.MULTILINE)


class JsonTable(Table):
    """JSON has no header, so the `sample`, which is the first documents, stands in for one."""

    def _start_file(self, file: Opened, documents: Iterator[Chunk]) -> None:
        documents = rows_of_pages(documents)
        if file.partition:
            # At the front, where a row's own field of the same name overrules it.
            fields = msgspec.json.encode(dict(file.partition))[:-1] + b","
            documents = (
                replace(chunk, documents=[text and text.replace(b"{", fields, 1) for text in chunk.documents])
                for chunk in documents
            )
        self._start(documents)

    def _start(self, documents: Iterator[Chunk]) -> None:
        self._first, self._rest = list(itertools.islice(documents, 1)), documents
        self.empty, self.columns = not self._first, []
        for first in self._first:
            sizes = itertools.accumulate(len(text or b"") for text in first.documents)
            count = 20 + len(list(itertools.takewhile(SAMPLE_BYTES.__gt__, sizes)))
            self.sample = with_cells(first.head(count), {})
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
        self._start_file(file, self._lines(file))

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
            if undecodable_at(block) is not None:
                _require_text(values, lines, self.origin)
            if values:
                yield Chunk(self.origin, pl.DataFrame(), lines, documents=values)


def _require_text(values: list[bytes], lines: Ints, origin: Origin) -> None:
    """Stop at an object in another encoding. Bytes that no encoding would make one are only a bad row."""
    for value, line in zip(values, lines, strict=True):
        if undecodable_at(value) is not None and _OBJECT.match(value) and value.rstrip().endswith(b"}"):
            raise wrong_encoding(origin.place(line))


class WholeJson(JsonTable):
    """An array, or objects that aren't one to a line: indented, or run together."""

    suffixes = (".json",)

    @staticmethod
    def recognises(file: Opened) -> bool:
        run_together = b"\n" not in file.head.rstrip() and re.match(rb'\s*\{.*?\}\s*\{"', file.head)
        return bool(run_together or _ARRAY.match(file.head) or _INDENTED.match(file.head))

    def __init__(self, file: Opened) -> None:
        self.origin, text = replace(file.origin, unit="item", sparse=True), file.stream.read()
        if undecodable_at(text) is not None:
            raise wrong_encoding(self.origin.name)
        try:
            if _ARRAY.match(file.head):
                items = [*itertools.chain(*msgspec.json.Decoder(list[msgspec.Raw]).decode_lines(text))]
            else:
                items = msgspec.json.Decoder(msgspec.Raw).decode_lines(text)
        except NOT_JSON as error:
            raise FraudscoreError(
                f"{self.origin.name} is neither JSON lines nor well-formed JSON: {error}"
            ) from None
        self._start_file(file, self._counted(map(bytes, items)))


class Fetched(JsonTable):
    def __init__(self, messages: Messages, spelling: Spelling) -> None:
        self.origin = Origin(messages.name, spelling, unit="message", sparse=True)
        self._start(self._counted(itertools.chain.from_iterable(messages.batches)))
