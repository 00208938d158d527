"""The first step: from a file or standard input to a stream of bytes."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Buffer, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from fraudscore.files.chunks import Origin
from fraudscore.files.source import Spelling, name_of
from fraudscore.model.errors import FraudscoreError

BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 64 << 20
PARQUET_MARK = b"PAR1"
WORKBOOK_MARKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_HEAD_BYTES = 1 << 16


@dataclass(frozen=True, repr=False)
class Opened:
    """One file's content, unzipped, and past any byte-order mark. `head` is its start, still to be read."""

    path: Path
    origin: Origin
    stream: io.BufferedReader[Any]
    head: bytes
    on_disk: bool
    """Whether `path` can be opened again."""
    zipped: bool
    partition: Mapping[str, str | None]
    """The columns that the names of its folders give to every row."""

    def blocks(self, scale: int = 1, live: bool = False) -> Iterator[bytes]:
        """The rest, in blocks of lines that each end with a newline. With `live`, a pipe's come at once."""
        read = self.stream.read1 if live and not (self.on_disk or self.zipped) else self.stream.read
        while block := read(BLOCK_BYTES * scale):
            if not block.endswith(b"\n"):
                rest = self.stream.readline(MAX_LINE_BYTES)
                if len(rest) == MAX_LINE_BYTES:
                    raise FraudscoreError(
                        f"{self.origin.name} has a line of more than {MAX_LINE_BYTES >> 20} MB"
                    )
                block += rest if rest.endswith(b"\n") else rest + b"\n"
            yield block


@contextmanager
def open_file(path: Path, spelling: Spelling, partition: Mapping[str, str | None]) -> Iterator[Opened]:
    piped, name = str(path) == "-", name_of(path)
    try:
        raw = open(sys.stdin.fileno() if piped else path, "rb", _HEAD_BYTES, closefd=not piped)  # noqa: SIM115
    except OSError as error:
        raise UnopenedError(error.errno, error.strerror, error.filename) from None
    with raw:
        stream: Any = raw
        on_disk = raw.seekable() and not piped
        if zipped := stream.peek().startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(_Unzipped(raw, name), _HEAD_BYTES)
        if spelling.encoding and not stream.peek().startswith((PARQUET_MARK, *WORKBOOK_MARKS)):
            stream = io.BufferedReader(_Recoded(stream, spelling.encoding, name), _HEAD_BYTES)
        if stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        head = stream.peek()
        if b"\r" in head[:-1] and b"\n" not in head and b"\0" not in head:  # as old Macs end lines
            stream = io.BufferedReader(io.BytesIO(stream.read().replace(b"\r", b"\n")), _HEAD_BYTES)
        yield Opened(path, Origin(name, spelling), stream, stream.peek(), on_disk, zipped, partition)


def wrong_encoding(place: str, encoding: str | None = None) -> FraudscoreError:
    return FraudscoreError(
        f"{place} is not {encoding or 'UTF-8'} text; name its encoding, as in --encoding cp1252 or "
        "--encoding utf-16"
    )


def undecodable_at(text: bytes) -> int | None:
    """Where the first byte is that UTF-8 doesn't allow."""
    try:
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


class UnopenedError(FraudscoreError, OSError):
    """A file that is missing or forbidden, for callers who catch either kind of error."""

    def __str__(self) -> str:
        return f"{name_of(self.filename)}: {self.strerror}"


class _Recoded(io.RawIOBase):
    """Text in a named encoding, as UTF-8."""

    def __init__(self, file: io.BufferedReader[Any], encoding: str, name: str) -> None:
        self._texts = codecs.iterdecode(iter(partial(file.read1, _HEAD_BYTES), b""), encoding)
        self._ready, self._encoding, self._name = io.BytesIO(), encoding, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        if count := self._ready.readinto(buffer):
            return count
        try:
            self._ready = io.BytesIO(next(self._texts, "").encode())
        except UnicodeError:
            raise wrong_encoding(self._name, self._encoding) from None
        return self._ready.readinto(buffer)


class _Unzipped(io.RawIOBase):
    """Names the file where it is damaged, whichever step is reading by then."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = gzip.GzipFile(fileobj=file), name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        try:
            return self._file.readinto(buffer)
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise FraudscoreError(f"{self._name} is a gzip file that is damaged or cut short") from None
