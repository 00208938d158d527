"""A worker's log: quiet, as text or JSON, and free of events' contents whichever library writes to it."""

import json
import logging
import re
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from typing import Any

from aiokafka.errors import GroupCoordinatorNotAvailableError, KafkaError
from aiokafka.structs import TopicPartition

from fraudscore.model.errors import FraudscoreError

REPEAT_SECONDS = 30
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def configure_logs(level: str = "info", as_json: bool = False) -> None:
    """Send every logger, warning and uncaught exception of this process through one guarded handler."""
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter(as_json))
    handler.addFilter(LibraryRepeats())
    # The libraries warn about every ordinary rebalance, so they are heard only for errors.
    libraries = logging.INFO if level == "debug" else logging.ERROR
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.captureWarnings(True)
    own = logging.getLogger("fraudscore")
    own.handlers, own.propagate = [handler], False
    own.setLevel(level.upper())
    sys.excepthook = lambda _, error, __: own.critical("unexpected failure", exc_info=error)
    threading.excepthook = lambda crash: own.critical("a thread failed", exc_info=crash.exc_value)


def describe(error: BaseException) -> str:
    """An exception's text, where its source is known not to quote data, and otherwise only its type."""
    name = type(error).__name__
    if isinstance(error, FraudscoreError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{name}: {error.strerror}"
    # aiokafka wraps unexpected exceptions in the base class, and quotes them there.
    if isinstance(error, KafkaError) and type(error) is not KafkaError:
        return ": ".join([name, *(text for text in error.args if isinstance(text, str) and text)])
    return name


class SafeFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _own_message(record) if _is_own(record) else _library_message(record),
        }
        # The command line's last message names its own level.
        fields["message"] = fields["message"].removeprefix("error: ")
        if record.exc_info and record.exc_info[1]:
            fields["exception"] = _trace(record.exc_info[1])
        if self._as_json:
            return json.dumps(fields)
        source = "" if _is_own(record) else f"{record.name}: "
        message = _CONTROL.sub(lambda found: repr(found[0])[1:-1], fields["message"])
        line = f"{fields['time']} {fields['level']}: {source}{message}"
        return f"{line}\n{fields['exception']}" if "exception" in fields else line


class LibraryRepeats(logging.Filter):
    """Lets a library's line through once in a while: in an outage, aiokafka logs every retry."""

    def __init__(self) -> None:
        super().__init__()
        self._began = time.time()
        self._last: dict[tuple[str, int, str], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if _is_own(record):
            return True
        # A cluster's first group always meets this, while the broker makes its topic of offsets.
        starting = any(isinstance(value, GroupCoordinatorNotAvailableError) for value in record.args or ())
        if starting and record.created - self._began < REPEAT_SECONDS:
            return False
        # Many lines pass through one wrapper, so their wording counts too: its start, if already filled in.
        line = (record.pathname, record.lineno, str(record.msg)[: None if record.args else 20])
        if record.created - self._last.get(line, 0) < REPEAT_SECONDS:
            return False
        self._last[line] = record.created
        return True


class _Plain(str):
    """Text that `%r` leaves unquoted."""

    __repr__ = str.__str__


def _is_own(record: logging.LogRecord) -> bool:
    return record.name.partition(".")[0] == "fraudscore"


def _own_message(record: logging.LogRecord) -> str:
    if not (record.args and isinstance(record.args, tuple)):
        return record.getMessage()
    values = [_Plain(describe(value)) if isinstance(value, BaseException) else value for value in record.args]
    return str(record.msg) % tuple(values)


def _library_message(record: logging.LogRecord) -> str:
    """Keep the fixed wording and the values that can't be data."""
    text = str(record.msg)
    if not record.args:
        # Already filled in, as asyncio's are: a quoted value, an object or a call's arguments may follow.
        return re.split(r"""[\n(<{'"]""", text, maxsplit=1)[0].rstrip()
    if not isinstance(record.args, tuple):
        return text
    # aiokafka's strings are hosts, topics and groups. Faust's can be a whole event, already printed.
    trusted = record.name.startswith("aiokafka")
    return text % tuple(_harmless(value, trusted) for value in record.args)


def _harmless(value: Any, trust_text: bool) -> Any:
    if isinstance(value, BaseException):
        return _Plain(describe(value))
    if isinstance(value, int | float | type | TopicPartition) or (trust_text and isinstance(value, str)):
        return value
    return _Plain(f"<{type(value).__name__}>")


def _trace(error: BaseException) -> str:
    """A traceback through the chain of causes, with each exception's text left to `describe`."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "\n".join(
        "".join(traceback.format_tb(each.__traceback__)) + describe(each) for each in chain[::-1]
    )
