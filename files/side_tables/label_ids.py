"""Which column of a labels file names the payment. A dispute has an id of its own, too."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from fraudscore.files.cells.text import read_keys
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.roles import find_roles, missing_role, words_in
from fraudscore.files.names import Header, listed, plain
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.wording import printable

_NAMES_A_PAYMENT = re.compile(
    r"(\w+ )*(charge|payment|transaction|trans|txn|tx|purchase|order|auth|authori[sz]ation|original"
    r"|source|psp)( (id|ref|reference|number|num|no|key))?|ref|reference"
)


class IdFinder:
    """Finds the column by its values, once for each header. `names` are the data's columns by role."""

    def __init__(self, ids: pl.Series, source: Source, names: Mapping[str, str]) -> None:
        self._ids, self._fields = ids, source.fields
        self._shared = {role: name for role, name in names.items() if plain(name) != "id"}
        self._found: dict[tuple[str, ...], str] = {}

    def column(self, chunk: Chunk, header: Header) -> str:
        if (key := tuple(header.names)) in self._found:
            return self._found[key]
        place, own = chunk.origin.name, header.find("id")
        known = find_roles(header.without(["id"]), ["id"], place, [self._fields, self._shared]).get("id")
        named = header.find(self._fields.get("id", "")) or known
        if found := (named if named and self._matches(chunk, named) else self._best(chunk, header)):
            self._found[key] = found
        # These rows may all be from before the data, and the next may yet match.
        if column := found or named or own or next(filter(_names_a_payment, header.names), None):
            return column
        if len(header.names) == 1 and any(map(str.isdigit, header.names[0])):
            raise FraudscoreError(f"{place} seems to have no header: add a first line that says id")
        raise missing_role("id", header, place)

    def _best(self, chunk: Chunk, header: Header) -> str | None:
        """Numbers match by chance, as amounts or the disputes' own ids may, so their names must speak too."""
        own, names = header.find("id"), header.names
        if len(names) == 1 and any(map(str.isdigit, names[0])):
            return None
        if numbers := self._ids.head(1000).str.contains(r"^-?\d{1,9}$").all():
            names = [name for name in names if name == own or _names_a_payment(name)]
        counts = {name: count for name in names if (count := self._matches(chunk, name))}
        if numbers and own in counts and _counts_rows(chunk[own]) and len(names) > 1:
            del counts[own]
        best = [name for name, count in counts.items() if count > max(counts.values()) / 2]
        if any(not chunk[name].equals(chunk[best[0]]) for name in best) and numbers:
            raise FraudscoreError(
                f"{chunk.origin.name}: the payment's id could be in any of the columns {listed(best)}; "
                f"choose one, as in --field id={printable(best[-1])}"
            )
        return max(best, key=counts.__getitem__, default=None)

    def _matches(self, chunk: Chunk, name: str) -> int:
        keys = read_keys(chunk.on_trial(), name).cast(pl.String)
        return int(self._ids.is_in(keys.drop_nulls().implode()).sum())


def _names_a_payment(name: str) -> bool:
    return bool(_NAMES_A_PAYMENT.fullmatch(" ".join(words_in(name))))


def _counts_rows(column: pl.Series) -> bool:
    numbers = column.cast(pl.Int64, strict=False).drop_nulls().sort().to_numpy()
    return bool((np.diff(numbers) == 1).all())
