"""Opening a file, a folder or standard input, and telling the format from the content."""

import codecs
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from fraudscore.files import princeton
from fraudscore.files.chunks import CHUNK_CELLS, Chunk, Documents, FloatColumns, Origin
from fraudscore.files.delimited import read_delimited
from fraudscore.files.documents import read_fetched, read_json_array, read_json_lines
from fraudscore.files.headers import column_names
from fraudscore.files.source import Input, Messages, Spelling
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.wording import printable
lazy from fraudscore.files.spreadsheets import read_workbook

log = logging.getLogger(__name__)

SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".parquet", ".jsonl", ".ndjson", ".json", ".xlsx", ".xls", ".gz"}

_PEEK_BYTES = 1 << 16
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_LINES = re.compile(rb'^\s{0,80}\{\s*("[^"\n]*"\s*:|\}\s*$)', re.MULTILINE)
_JSON_ARRAY = re.compile(rb"\s*\[\s*[{\]]")


def name_of(data: Input) -> str:
    if isinstance(data, Messages):
        return data.name
    return "standard input" if str(data) == "-" else printable(data)


def read_parts(
    data: Input, spelling: Spelling, floats: FloatColumns = lambda names, origin: ()
) -> Iterator[Chunk | Documents]:
    """Every row of `data` in order, a few megabytes at a time."""
    if isinstance(data, Messages):
        yield from read_fetched(data, Origin(data.name, spelling))
        return
    for path in _files_in(data) if str(data) != "-" and data.is_dir() else [data]:
        origin = Origin(name_of(path), spelling)
        try:
            yield from _read_file(path, origin, floats)
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise FraudscoreError(f"{origin.name} is a gzip file that is damaged or cut short") from None


def _files_in(folder: Path) -> list[Path]:
    """The data files under `folder`, by name, with day-2 before day-10."""
    found = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] in "._~" for part in path.relative_to(folder).parts)
    ]
    files = [path for path in found if path.suffix.lower() in SUFFIXES]
    if not files:
        raise FraudscoreError(f"{folder} holds no file that ends in {', '.join(sorted(SUFFIXES))}")
    if len(files) < len(found):
        log.info(
            "%s: passed over %d files whose endings aren't those of data", folder, len(found) - len(files)
        )
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _read_file(path: Path, origin: Origin, floats: FloatColumns) -> Iterator[Chunk | Documents]:
    with ExitStack() as stack:
        raw: Any = sys.stdin.fileno() if str(path) == "-" else path
        file = stack.enter_context(open(raw, "rb", _PEEK_BYTES, closefd=raw is path))
        assert isinstance(file, io.BufferedReader)
        direct, live = raw is path and path.is_file(), not file.seekable()
        if file.peek().startswith(b"\x1f\x8b"):
            file, direct, live = io.BufferedReader(gzip.GzipFile(fileobj=file), _PEEK_BYTES), False, False
        if file.peek().startswith(codecs.BOM_UTF8):
            file.read(len(codecs.BOM_UTF8))
        head = file.peek()
        if b"\r" in head[:-1] and b"\n" not in head and b"\0" not in head:  # as old Macs end lines
            file = io.BufferedReader(io.BytesIO(file.read().replace(b"\r", b"\n")), _PEEK_BYTES)
            head = file.peek()
        if head.startswith(b"PAR1"):
            yield from _read_parquet(path.resolve() if direct else io.BytesIO(file.read()), origin)
        elif head.startswith(_WORKBOOKS):
            yield read_workbook(file.read(), origin)
        elif b"\0" in head[:8] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise FraudscoreError(f"{origin.name} is not UTF-8 text, Parquet or a workbook; save it as UTF-8")
        elif not head:
            raise FraudscoreError(f"{origin.name} is empty")
        elif _JSON_ARRAY.match(head):
            yield from read_json_array(file.read(), origin)
        elif _JSON_LINES.search(head[:2000]) or {".jsonl", ".ndjson"} & set(path.suffixes[-2:]):
            yield from read_json_lines(file, origin, live)
        elif princeton.START.match(head):
            yield from princeton.read_princeton(file, origin)
        elif princeton.LOCATIONS_START.match(head):
            yield princeton.read_princeton_locations(file, origin)
        else:
            yield from read_delimited(file, origin, floats)


def _read_parquet(file: Path | IO[bytes], origin: Origin) -> Iterator[Chunk]:
    origin.unit, done = "row", 0
    try:
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        scan = scan.select(_flattened(pl.col, scan.collect_schema(), ""))
        stored = scan.collect_schema().names()
        names = column_names(stored, origin.name)
        for frame in scan.collect_batches(chunk_size=min(max(CHUNK_CELLS // len(names), 1000), 250_000)):
            frame.columns = names
            yield Chunk(origin, frame, np.arange(frame.height) + done + 1)
            done += frame.height
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise FraudscoreError(f"{origin.name} is a Parquet file that can't be read: {cause}") from None


def _flattened(field: Any, schema: Any, prefix: str) -> Iterator[pl.Expr]:
    """An expression for each column. Those in a struct are named `outer.inner`; durations are seconds."""
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            yield from _flattened(field(name).struct.field, dtype.to_schema(), f"{prefix}{name}.")
        elif isinstance(dtype, pl.Duration):
            yield field(name).dt.total_seconds(fractional=True).alias(prefix + name)
        else:
            yield field(name).alias(prefix + name)
