"""Which files to read, and what the user has said about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fraudscore.model.wording import printable
lazy from fraudscore.model.decision.model import Model


@dataclass(frozen=True)
class Messages:
    """JSON messages fetched from a topic, in batches. They are read once, in order."""

    name: str
    batches: Iterable[Sequence[bytes | None]]


Input = Path | Messages
"""A file, a folder of files, `Path("-")` for standard input, or messages."""


def name_of(data: Input) -> str:
    if isinstance(data, Messages):
        return data.name
    return "standard input" if str(data) == "-" else printable(data)


@dataclass(frozen=True)
class Spelling:
    """Answers for files whose numbers or dates can be read in two ways. None: let the file show."""

    decimal_comma: bool | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Source:
    """Data, the files that go with it, and how to read them."""

    data: Input
    locations: Path | None = None
    labels: Sequence[Input] = ()
    warm: Sequence[Input] = ()
    fields: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    kind: str | None = None
    numeric: Sequence[str] = ()
    categories: Sequence[str] = ()
    rates: Path | None = None
    base_currency: str | None = None
    minor_units: bool | None = None
    """None: as the model was trained, or whole units where there is no model."""
    label_delay_days: float = 7.0
    maturity_days: float = 30.0
    spelling: Spelling = Spelling()
    predecessor: Model | None = None
    """The model that a new one is to replace. Its names, rates and locations serve where none are given."""
