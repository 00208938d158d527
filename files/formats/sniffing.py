"""The second step: telling each file's format from its content."""

from collections.abc import Iterator

from fraudscore.files.formats.delimited import Delimited
from fraudscore.files.formats.json_text import Fetched, JsonArray, JsonLines
from fraudscore.files.formats.opening import Opened, files_in, open_file
from fraudscore.files.formats.parquet import Parquet
from fraudscore.files.formats.princeton import Princeton, PrincetonLocations
from fraudscore.files.formats.table import Table
from fraudscore.files.formats.workbook import Workbook
from fraudscore.files.source import Input, Messages, Spelling
from fraudscore.model.errors import FraudscoreError

FORMATS: tuple[type[Table], ...] = (
    Parquet,
    Workbook,
    JsonArray,
    JsonLines,
    Princeton,
    PrincetonLocations,
    Delimited,
)
"""The first that recognises a file reads it."""


def open_tables(data: Input, spelling: Spelling) -> Iterator[Table]:
    """A table for each file, in order. Each can be read until the next is asked for."""
    if isinstance(data, Messages):
        if not (fetched := Fetched(data, spelling)).empty:
            yield fetched
        return
    for path in files_in(data, {".gz", *(suffix for each in FORMATS for suffix in each.suffixes)}):
        with open_file(path, spelling) as file:
            if not (table := sniff(file)).empty:
                yield table


def sniff(file: Opened) -> Table:
    for candidate in FORMATS:
        if candidate.recognises(file):
            return candidate(file)
    raise FraudscoreError(f"{file.origin.name} is not UTF-8 text, Parquet or a workbook; save it as UTF-8")
