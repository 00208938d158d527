"""Matching column names as people vary them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

MAX_SHOWN_CHARACTERS = 300
"""No database allows so long a name, but a file that is no table may seem to have one."""
_PERSONAL = re.compile(r"\d{9,}|\d{4}([ -][\d*]{4,6}){2,}|\S+@\S+\.\S+")


@lru_cache(maxsize=1 << 16)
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
    """Names for a message. Long numbers and emails are hidden, in case a row was taken for a header."""
    shown = ", ".join(repr(_PERSONAL.sub("...", name[:MAX_SHOWN_CHARACTERS])) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def unnamed(position: int) -> str:
    return f"column_{position + 1}"
