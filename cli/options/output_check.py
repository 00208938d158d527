"""Checking where a result will go, before the long work that makes it."""

from collections.abc import Iterable
from pathlib import Path

from fraudscore.model.errors import FraudscoreError, UsageError


def check_output(path: Path | None, others: Iterable[Path | None] = ()) -> None:
    """Refuse a `path` that can't be written, or that is one of the command's `others`."""
    if path is None:
        return
    if any(other and other.resolve() == path.resolve() for other in others):
        raise UsageError(f"{path} is named twice, and would be written over")
    if path.is_dir():
        raise FraudscoreError(f"can't write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        raise FraudscoreError(f"can't write {path}: there is no folder {path.parent}")
