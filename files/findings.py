"""What reading the data showed. Any step may `note` it, for the terminal, --json and the report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    """Something about the data that its owner should know. `name` is for programs, and `text` for people."""

    name: str
    text: str
    warning: bool = False


_gathered: ContextVar[list[Finding]] = ContextVar("findings")


def note(name: str, text: str, warning: bool = False) -> None:
    """Log a finding. While `gathering`, it is also kept, and is said once however often a file is opened."""
    finding, gathered = Finding(name, text, warning), _gathered.get([])
    if finding not in gathered:
        gathered.append(finding)
        log.log(logging.WARNING if warning else logging.INFO, "%s", text)


@contextmanager
def gathering() -> Iterator[list[Finding]]:
    """A list that receives the findings which are noted inside the block."""
    with _gathered.set(findings := list[Finding]()):
        yield findings
