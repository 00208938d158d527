"""The first step: from a file, a folder or standard input to streams of bytes."""

import codecs
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Buffer, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fraudscore.files.chunks import Origin
from fraudscore.files.source import Spelling, name_of
from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)

BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 64 << 20

_HEAD_BYTES = 1 << 16


@dataclass(frozen=True, repr=False)
class Opened:
    """One file's content, unzipped and past any byte-order mark. `head` is its start, still to be read."""

    path: Path
    origin: Origin
    stream: io.BufferedReader[Any]
    head: bytes
    on_disk: bool
    """Whether `path` can be opened again."""
    zipped: bool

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


def files_in(path: Path, suffixes: Collection[str]) -> list[Path]:
    """A file itself, or the data files under a folder: by name, with day-2 before day-10."""
    if str(path) == "-" or not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] in "._~" for part in file.relative_to(path).parts)
    ]
    files = [file for file in found if file.suffix.lower() in suffixes]
    if not files:
        raise FraudscoreError(f"{path} holds no file that ends in {', '.join(sorted(suffixes))}")
    if len(files) < len(found):
        log.info("%s: passed over %d files whose endings aren't those of data", path, len(found) - len(files))
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


@contextmanager
def open_file(path: Path, spelling: Spelling) -> Iterator[Opened]:
    piped, name = str(path) == "-", name_of(path)
    with open(sys.stdin.fileno() if piped else path, "rb", _HEAD_BYTES, closefd=not piped) as raw:
        stream: Any = raw
        on_disk = raw.seekable() and not piped
        if zipped := stream.peek().startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(_Unzipped(raw, name), _HEAD_BYTES)
        if stream.peek().startswith(codecs.BOM_UTF8):
            stream.read(len(codecs.BOM_UTF8))
        if not (head := stream.peek()):
            raise FraudscoreError(f"{name} is empty")
        if b"\r" in head[:-1] and b"\n" not in head and b"\0" not in head:  # as old Macs end lines
            stream = io.BufferedReader(io.BytesIO(stream.read().replace(b"\r", b"\n")), _HEAD_BYTES)
        yield Opened(path, Origin(name, spelling), stream, stream.peek(), on_disk, zipped)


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
