"""What a folder holds: data files, the columns that its subfolders name, and tables that have a log."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.files.findings import note
from fraudscore.files.formats.table import Table, Widened
from fraudscore.files.names import Header
from fraudscore.files.source import name_of
from fraudscore.model.errors import FraudscoreError

_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")
_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
    "a Paimon": "snapshot/snapshot-*",
}
"""Such a table keeps replaced and deleted rows in its files, and only its log says which those are."""


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The data files and Delta tables under a folder: by name, with day-2 before day-10."""
    for above in () if _is_delta(folder) else folder.resolve().parents:
        _refuse_logged(above, f"{name_of(folder)} is part of")
    found = list(_walk(folder))
    # Hive, Athena and Redshift give their parts a number and no ending.
    files = [
        file
        for file in found
        if file.suffix.lower() in suffixes or re.fullmatch(r"[^.]*\d{3}[^.]*", file.name) or file.is_dir()
    ]
    if not files:
        raise FraudscoreError(f"{name_of(folder)} holds no file that ends in {', '.join(sorted(suffixes))}")
    if others := len(found) - len(files):
        note(
            "other_files",
            f"{name_of(folder)}: passed over {others:,} files whose endings aren't those of data",
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _walk(folder: Path) -> Iterator[Path]:
    if _is_delta(folder):
        yield folder
        return
    _refuse_logged(folder, f"{name_of(folder)} is")
    for path in folder.iterdir():
        hidden = path.name[0] in ".~" or (path.name[0] == "_" and "=" not in path.name)
        if not hidden and path.is_dir(follow_symlinks=False):
            yield from _walk(path)
        elif not hidden and path.is_file():
            yield path


def _is_delta(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def _refuse_logged(folder: Path, subject: str) -> None:
    for kind, pattern in _LOGS.items():
        if any(folder.glob(pattern)):
            remedy = (
                f"give the whole table, {name_of(folder)}"
                if _is_delta(folder)
                else "export its current rows as Parquet"
            )
            raise FraudscoreError(
                f"{subject} {kind} table, whose files also hold replaced and deleted rows; {remedy}"
            )


def partition_of(file: Path, folder: Path) -> dict[str, str | None]:
    """The columns in names such as date=2026-03-14, between the folder and the file."""
    pairs = (name.partition("=") for name in file.relative_to(folder).parts[:-1])
    return {
        unquote(name): None if value in _NO_VALUE else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def partitioned(table: Table, partition: dict[str, str | None]) -> Table:
    """A file's table, with those of its folders' columns that it doesn't have itself."""
    header = Header(table.columns)
    added = {name: pl.lit(value, pl.String) for name, value in partition.items() if not header.find(name)}

    def widen(chunk: Chunk) -> Chunk:
        return replace(
            chunk, frame=chunk.frame.with_columns(cell.alias(name) for name, cell in added.items())
        )

    widened = Widened(table, table.origin, [*table.columns, *added], widen)
    widened.file = table.file
    return widened
