"""A registry's `current.json`: the one file of it that changes."""

from pathlib import Path
from typing import Annotated

import msgspec

from fraudscore.model.atomic import replacing
from fraudscore.model.errors import ModelError

FORMAT_VERSION = 2
ENTRY_NAME = r"\d{6,}-[0-9a-f]+\.joblib"

_Entry = Annotated[str, msgspec.Meta(pattern=f"^{ENTRY_NAME}$")]


class Served(msgspec.Struct, frozen=True):
    """From `at`, verdicts named the hash `model`, which is that of this entry under these rules."""

    at: int
    model: str
    entry: _Entry
    rules: int | None


class Pointer(msgspec.Struct, frozen=True):
    promoted: list[_Entry] = []  # and not rolled back. The last is current.
    rules: int | None = None  # the version in force, or None for the model's own
    served: list[Served] = []
    format_version: int = FORMAT_VERSION


class _Version(msgspec.Struct):
    format_version: int


def read_pointer(path: Path) -> Pointer | None:
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format_version) > FORMAT_VERSION:
            raise ModelError(f"{path} has the newer format version {version}: upgrade fraudscore")
        return msgspec.json.decode(text, type=Pointer)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ModelError(f"can't read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ModelError(f"{path} is damaged ({error}): delete it, and promote a model") from None


def write_pointer(pointer: Pointer, path: Path) -> None:
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(pointer)) + b"\n")
