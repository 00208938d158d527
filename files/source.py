"""Which files to read, and what the user has said about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from fraudscore.model.errors import UsageError
from fraudscore.model.wording import printable
lazy from fraudscore.model.decision.model import Model


@dataclass(frozen=True)
class Messages:
    """JSON messages fetched from a topic, in batches. They are read once, in order."""

    name: str
    batches: Iterable[Sequence[bytes | None]]


class DataFrame(Protocol):
    """A pandas or Polars frame."""

    def head(self, n: int = ...) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """A user's frame, wrapped so that no message or comparison touches its cells."""

    name: str
    native: Any

    def __repr__(self) -> str:
        return self.name


type Input = Path | str | DataFrame | Frame | Messages
"""A file, a folder of files, `-` for standard input, a frame, or messages."""


def as_input(data: Input, name: str = "the frame") -> Path | Frame | Messages:
    if isinstance(data, str | PathLike):
        return Path(data)
    if isinstance(data, Frame | Messages):
        return data
    if not hasattr(data, "head"):
        raise UsageError(f"expected a path, or a pandas or Polars frame, not a {type(data).__name__}")
    return Frame(name, data)


def name_of(data: Input) -> str:
    data = as_input(data)
    if not isinstance(data, Path):
        return data.name
    return "standard input" if str(data) == "-" else printable(data)


def is_live(data: Input) -> bool:
    """Whether it is a pipe, whose next rows may be a long time coming."""
    return isinstance(data, Path) and not (data.is_file() or data.is_dir())


@dataclass(frozen=True)
class Spelling:
    """Answers for files whose text, numbers or dates can be read in several ways."""

    decimal_comma: bool | None = None
    """None, here and below: let the file show."""
    day_first: bool | None = None
    encoding: str | None = None
    """None is UTF-8."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise UsageError(
                f"--encoding: {self.encoding!r} is not an encoding; try cp1252, utf-16 or shift_jis"
            ) from None


@dataclass(frozen=True)
class Source:
    """Data, the files that go with it, and how to read them."""

    data: Input
    locations: Input | None = None
    labels: Sequence[Input] = ()
    warm: Sequence[Input] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    kind: str | None = None
    numeric: Sequence[str] = ()
    categories: Sequence[str] = ()
    rates: Input | None = None
    base_currency: str | None = None
    minor_units: bool | None = None
    """None: as the model was trained, or whole units where there is no model."""
    label_delay_days: float = 7.0
    maturity_days: float = 30.0
    spelling: Spelling = Spelling()
    predecessor: Model | None = None
    """The model that a new one is to replace. Its names, rates and locations serve where none are given."""
    join: Sequence[Input] = ()
    """Tables whose columns are added to the data's, by the column that they share."""
    entities: Sequence[str] = ()
    """Columns that cards share, such as an address or a device."""

    def __post_init__(self) -> None:
        """Strings become paths and frames are wrapped. One input may stand for a list of one."""
        object.__setattr__(self, "data", as_input(self.data))
        for option in ("locations", "rates"):
            if (given := getattr(self, option)) is not None:
                object.__setattr__(self, option, as_input(given, f"the {option} frame"))
        for option in ("labels", "warm", "join"):
            given = getattr(self, option)
            several = given if isinstance(given, list | tuple) else () if given is None else [given]
            object.__setattr__(self, option, tuple(as_input(each, f"the {option} frame") for each in several))
