"""The second step: telling each file's format from its content."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fraudscore.files.formats.columnar import Delta, InMemory, Parquet
from fraudscore.files.formats.delimited import Delimited
from fraudscore.files.formats.folders import files_in, partition_of, partitioned
from fraudscore.files.formats.json_text import Fetched, JsonLines, JsonTable, WholeJson
from fraudscore.files.formats.opening import Opened, open_file, wrong_encoding
from fraudscore.files.formats.princeton import Princeton, PrincetonLocations
from fraudscore.files.formats.table import Table
from fraudscore.files.formats.workbook import Workbook
from fraudscore.files.source import Frame, Input, Messages, Spelling, as_input
from fraudscore.model.errors import FraudscoreError

FORMATS: tuple[type[Table], ...] = (
    Parquet,
    Workbook,
    WholeJson,
    JsonLines,
    Princeton,
    PrincetonLocations,
    Delimited,
)
"""The first that recognises a file reads it."""

SUFFIXES = {".gz", *(suffix for each in FORMATS for suffix in each.suffixes)}

_OTHER_FORMATS = {
    b"Obj\x01": "Avro",
    b"ORC\n": "ORC",
    b"ARROW1": "Arrow",
    b"SQLite format": "SQLite",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"BZh91AY": "bzip2",
    b"\xfd7zXZ": "xz",
}
"""Named in the refusal, since asking for their encoding would mislead."""


def open_tables(data: Input, spelling: Spelling) -> Iterator[Table]:
    """A table for each file, in order. Each can be read until the next is asked for."""
    match as_input(data):
        case Messages() as messages:
            if not (fetched := Fetched(messages, spelling)).empty:
                yield fetched
        case Frame() as frame:
            yield InMemory(frame, spelling)
        case Path() as path if is_folder(path):
            yield from open_in_folder(path, files_in(path, SUFFIXES), spelling)
        case Path() as path:
            with open_file(path, spelling, {}) as file:
                if not file.head:
                    raise FraudscoreError(f"{file.origin.name} is empty")
                if not (table := sniff(file)).empty:
                    yield table


def is_folder(path: Path) -> bool:
    return str(path) != "-" and path.is_dir()


def open_in_folder(folder: Path, paths: Iterable[Path], spelling: Spelling) -> Iterator[Table]:
    """Files of no bytes are passed over: Spark writes one for each task that had no rows."""
    for path in paths:
        if path.is_dir():
            yield Delta(path, spelling)
            continue
        partition = partition_of(path, folder)
        with open_file(path, spelling, partition) as file:
            if file.head and not (table := sniff(file)).empty:
                # JSON may be read without cells, so its documents already hold the folders' columns.
                lacking = partition and not isinstance(table, JsonTable)
                yield partitioned(table, partition) if lacking else table


def sniff(file: Opened) -> Table:
    for mark, name in _OTHER_FORMATS.items():
        if file.head.startswith(mark):
            raise FraudscoreError(
                f"{file.origin.name} is in the {name} format; save it as Parquet, CSV or JSON, gzipped or not"
            )
    for candidate in FORMATS:
        if candidate.recognises(file):
            return candidate(file)
    raise wrong_encoding(file.origin.name, file.origin.spelling.encoding)
