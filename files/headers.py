"""Finding the header among a table's first rows, and matching column names as people vary them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fraudscore.model.errors import FraudscoreError

SAMPLE_ROWS = 60

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_MOMENT = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ]\d\d?:\d\d")


@lru_cache(maxsize=1 << 14)
def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


class Header:
    """A table's column names. A name matches exactly or, failing that, by its plain form."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        shared = Counter(map(plain, self.names))
        self._by_plain = {plain(name): name for name in self.names if shared[plain(name)] == 1}
        self._exact = set(self.names)

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._by_plain.get(plain(name))

    def without(self, names: Iterable[str]) -> Header:
        dropped = set(map(self.find, names))
        return Header(name for name in self.names if name not in dropped)

    def __str__(self) -> str:
        return listed(self.names)


def listed(names: Sequence[str], most: int = 12) -> str:
    """Names for a message. Long runs of digits are hidden, in case a row of cards was taken for a header."""
    shown = ", ".join(repr(re.sub(r"\d{9,}", "...", name)[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, bool]:
    """The index of the table's first row, below any title, and whether that row holds names."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    counts = sorted(len(cells) for cells in filled if cells)
    usual = counts[len(counts) * 3 // 4]
    # Rows may end with a separator that the header lacks.
    widths = sorted(
        len(row) - (not row[-1].strip()) for row, cells in zip(rows, filled, strict=True) if cells
    )
    narrowest = min(widths[len(widths) * 3 // 4], usual)
    wide = [
        index
        for index, cells in enumerate(filled)
        if len(cells) >= max(min(2, usual), usual * 0.6) and len(rows[index]) >= min(narrowest, 3)
    ]
    first = wide[0]
    for index in wide[:10]:
        # A note such as "Exported, 2026-03-01" is as wide as a narrow table.
        if not any(cell[0].isdigit() for cell in filled[index]):
            first = index
            break
        if len(filled[index]) > 2:
            break
    cells = filled[first]
    counted = len(cells) > 2 and cells == [str(number) for number in range(len(cells))]
    return first, counted or not all(_NUMBER.fullmatch(cell) for cell in cells)


def column_names(cells: Sequence[str], place: str) -> list[str]:
    """The names in a header row. A column without one is named by its position."""
    moments = sum(bool(_MOMENT.match(cell.strip())) for cell in cells)
    if 0 < moments <= 2 and any(_NUMBER.fullmatch(cell.strip()) for cell in cells):
        raise FraudscoreError(f"{place} holds values, not a header: add a first row that names the columns")
    names = [
        _CONTROLS.sub(" ", unicodedata.normalize("NFC", cell)).strip() or unnamed(at)
        for at, cell in enumerate(cells)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FraudscoreError(f"{place}: the header has more than one column called {listed(repeated)}")
    if any("\ufffd" in name for name in names):
        raise FraudscoreError(f"{place}: the header is not UTF-8 text; save the file as UTF-8")
    return names


def unnamed(position: int) -> str:
    return f"column_{position + 1}"
