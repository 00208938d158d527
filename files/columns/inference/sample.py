"""A table's first rows, from which the meaning of its columns is judged."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.columns.roles import words_in
from fraudscore.files.formats.table import Table
from fraudscore.files.names import Header

# In a name, these say only that the column is about the payment itself.
_OF_THE_PAYMENT = frozenset(["tx", "txn", "trx", "trans", "transaction", "event", "purchase", "local", "of"])


@dataclass(frozen=True)
class Sample:
    """`header` has the columns that are free to take a role. No cell is parsed until it is asked for."""

    table: Table
    header: Header

    @property
    def place(self) -> str:
        return self.table.origin.name

    def without(self, names: Iterable[str]) -> Sample:
        return replace(self, header=self.header.without(names))

    def cells(self, name: str) -> pl.Series:
        return as_text(self.table.sample[name])

    def share(self, name: str, pattern: str) -> float:
        """How many of the filled cells match."""
        cells = self.cells(name).drop_nulls()
        return int(cells.str.contains(pattern).sum()) / max(len(cells), 1)

    def named(self, words: Collection[str], beside: Collection[str] = ()) -> list[str]:
        """The columns whose names have one of `words`, and no others but those `beside` them."""
        allowed = {*words, *beside, *_OF_THE_PAYMENT}
        names = ((name, set(words_in(name.rpartition(".")[2]))) for name in self.header.names)
        return [name for name, found in names if found <= allowed and not found.isdisjoint(words)]

    def only(self, *words: str) -> str | None:
        """The one column with such a name."""
        found = self.named(words)
        return found[0] if len(found) == 1 else None
