"""--join: a second table's columns, added to each row by the column that the two share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.files.findings import note
from fraudscore.files.formats.json_text import JsonTable
from fraudscore.files.formats.table import Table, Widened
from fraudscore.files.names import Header, listed, plain
from fraudscore.files.side_tables.whole import read_whole
from fraudscore.files.source import Input, Spelling
from fraudscore.files.tables.choosing import role_of
from fraudscore.model.errors import FraudscoreError

ROWS_THAT_MUST_MATCH = 100
"""Among fewer, it may be chance that none is in the other table."""

type Key = dict[str, str]
"""The data's columns, and the other table's column for each."""


class Join:
    """The other table is held in memory. Rows that it doesn't list get empty cells."""

    def __init__(self, data: Input, spelling: Spelling) -> None:
        self._other = read_whole(data, spelling)
        self._name = self._other.origin.name
        self._stem = data.name.partition(".")[0] if isinstance(data, Path) else "joined"
        self._rows = self._other.frame.unique(maintain_order=True)
        self._indexes: dict[tuple[str, ...], pl.DataFrame] = {}
        self._on: list[str] = []
        self._seen = self._matched = 0

    def onto(self, table: Table) -> Table:
        columns = table.first_chunk.frame.columns if isinstance(table, JsonTable) else table.columns
        key, sample = self._key(table, columns), replace(table.sample)
        header, roles = Header(columns), set(map(role_of, columns)) - {None}
        # A merchant's own `created_at` must not become the time of its payments.
        added = {
            name: f"{self._stem}.{name}" if header.find(name) or role_of(name) in roles else name
            for name in self._rows.columns
            if name not in key.values()
        }
        origin = replace(
            table.origin,
            sparse=False,
            trusts_point=table.origin.trusts_point and self._other.origin.trusts_point,
        )

        def widen(chunk: Chunk) -> Chunk:
            rows = self._matches(chunk, key)
            if chunk is not sample:
                self._seen, self._matched = self._seen + len(rows), self._matched + rows.count()
            found = self._rows.select(pl.all().gather(rows))
            cells = [column.alias(added[column.name]) for column in found if column.name in added]
            return replace(chunk, origin=origin, frame=chunk.frame.with_columns(cells), documents=())

        joined = Widened(table, origin, [*columns, *added.values()], widen)
        joined.sample = widen(sample)
        return joined

    def report(self) -> None:
        on = listed(self._on)
        if not self._matched and self._seen >= ROWS_THAT_MUST_MATCH:
            raise FraudscoreError(f"--join: none of the {self._seen:,} rows is in {self._name}, by {on}")
        text = f"joined {self._name} by {on}: {self._matched:,} of {self._seen:,} rows are in it"
        note("joined", text, warning=not self._matched)

    def _matches(self, chunk: Chunk, key: Key) -> pl.Series:
        """Each row's row in the other table, or None. A join would hash that table again for each chunk."""
        theirs, ours = self._index(key), _as_key([chunk[name] for name in key])
        if theirs.is_empty():
            return pl.repeat(None, len(ours), dtype=pl.UInt32, eager=True)
        nearest = theirs[theirs["key"].search_sorted(ours).clip(0, theirs.height - 1)]
        return nearest["row"].set(nearest["key"].ne_missing(ours), None)

    def _index(self, key: Key) -> pl.DataFrame:
        """The other table's keys in order, each with its row."""
        if (names := tuple(key.values())) not in self._indexes:
            keys = _as_key([self._rows[name] for name in names]).to_frame("key")
            self._indexes[names] = keys.with_row_index("row").drop_nulls().sort("key")
        return self._indexes[names]

    def _key(self, table: Table, columns: list[str]) -> Key:
        """Of the shared columns that tell the other table's rows apart, the one that matches most rows."""
        pairs = list(self._shared(columns))
        if not pairs:
            raise FraudscoreError(
                f"--join: {self._name} shares no column with {table.origin.name}; give its key the name that "
                f"the data uses. Its columns are {listed(self._rows.columns)}"
            )
        keys = [{ours: theirs} for ours, theirs in pairs]
        together = {ours: theirs for ours, theirs in pairs if plain(ours) == plain(theirs)}
        usable = [*filter(self._is_unique, keys)] or [*filter(self._is_unique, filter(None, [together]))]
        if not usable:
            raise FraudscoreError(
                f"--join: {self._name} has several rows for the same {listed([*dict(pairs).values()])}, "
                "so a payment would match more than one"
            )
        key = max(usable, key=lambda each: self._matches(table.sample, each).count())
        self._on = list(key)
        return key

    def _is_unique(self, key: Key) -> bool:
        keys = self._index(key)["key"]
        return keys.n_unique() == len(keys)

    def _shared(self, columns: list[str]) -> Iterator[tuple[str, str]]:
        """Columns of the same name or role. The `id` of merchants.csv is the data's `merchant_id`."""
        header, own_id = Header(columns), Header(self._rows.columns).find("id")
        subject = plain(self._stem).removeprefix("dim").removesuffix("s")
        referring = [
            name
            for name in columns
            if plain(name).removesuffix("id") == subject or role_of(name) == (role_of(subject) or "")
        ]
        if own_id and referring:
            yield from ((name, own_id) for name in referring)
        for theirs in self._rows.columns:
            role = role_of(theirs)
            if (theirs == own_id and referring) or role in ("amount", "label"):
                continue
            if ours := header.find(theirs):
                yield ours, theirs
            elif role in ("id", "card", "location"):
                yield from ((name, theirs) for name in columns if role_of(name) == role)


def _as_key(columns: Sequence[pl.Series]) -> pl.Series:
    """As text, so that 7, 7.0 and "7" are one key."""
    texts = {str(at): as_text(each).str.replace(r"^(-?\d+)\.0$", "$1") for at, each in enumerate(columns)}
    return pl.DataFrame(texts).select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
