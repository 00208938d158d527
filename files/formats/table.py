"""What every format gives: a table whose header is known, and whose rows are yet to be read."""

from collections.abc import Collection, Iterator
from typing import ClassVar

from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.formats.opening import Opened


class Table:
    """Making one from an opened file reads no further than it takes to know `origin` and `columns`."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of the files that are taken from a folder."""
    origin: Origin
    columns: list[str]
    file: Opened | None = None
    """Where the table is too large to hold, the file that can be read a second time."""
    empty = False
    """True where there is not even a header."""

    def __init__(self, file: Opened) -> None:
        raise NotImplementedError

    @staticmethod
    def recognises(file: Opened) -> bool:
        raise NotImplementedError

    def chunks(self, floats: Collection[str] = ()) -> Iterator[Chunk]:
        """Every row, once. A format of text may parse `floats` as numbers at once, which is faster."""
        raise NotImplementedError
