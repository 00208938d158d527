"""The model file: a joblib pickle of built-in values, read by an unpickler that can't run code.

A model that holds cards is sealed whole, as MessagePack, so that nothing is left to check a guess against.
"""

import io
import os
import pickle
from pathlib import Path
from typing import Any, NoReturn

import msgspec
lazy import joblib

from fraudscore.model.atomic import replacing
from fraudscore.model.decision.card_lists import holds_cards
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import ModelError
from fraudscore.model.secret import Secret
from fraudscore.model.stored import digest, from_plain, require, to_plain

FORMAT = "fraudscore model"
FORMAT_VERSION = 2
MAX_FILE_BYTES = 1 << 30
_MAX_DEPTH = 16


class _RunsCodeError(Exception):
    pass


class _DataUnpickler(pickle._Unpickler):
    """The Python unpickler, because the C one allocates whatever memory a file's opcodes ask for."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise _RunsCodeError


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model atomically."""
    content = to_plain(model)
    from_plain(content, Model)  # never write what couldn't be read back
    stored: dict[str, Any] = {"format": FORMAT, "format_version": FORMAT_VERSION}
    if holds_cards(model):
        stored["sealed"] = Secret.for_writing().seal(msgspec.msgpack.encode(content), FORMAT.encode())
    else:
        stored |= {"checksum": digest(content), "model": content}
    with replacing(Path(path)) as file:
        joblib.dump(stored, file, protocol=4)


def load(path: str | os.PathLike[str]) -> Model:
    """Read and validate a model. Raises `ModelError`, or `SecretError` if another secret sealed it."""
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise ModelError(f"{path} is over the limit of 1 GiB for a model file")
        data = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror}") from None
    stored = _unpickle(data, path)
    try:
        _check_size(stored, 20 * len(data))
        if isinstance(sealed := stored.get("sealed"), bytes):
            what = f"the model {path}, which holds cards,"
            opened = Secret.for_reading(what).unseal(sealed, FORMAT.encode(), what)
            return from_plain(msgspec.msgpack.decode(opened), Model)
        model = from_plain(stored.get("model"), Model)
        require(stored.get("checksum") == digest(stored["model"]), "its checksum doesn't match")
    except (msgspec.ValidationError, ValueError, TypeError, OverflowError) as error:
        raise ModelError(f"the model {path} is damaged: {error}") from None
    return model


def is_version_1(path: Path) -> bool:
    """From its first bytes. That version sealed nothing."""
    with path.open("rb") as file:
        return b"format_version" + pickle.MEMOIZE + pickle.BININT1 + b"\x01" in file.read(100)


def _unpickle(data: bytes, path: object) -> dict[str, Any]:
    try:
        stored = _DataUnpickler(io.BytesIO(data)).load()
    except _RunsCodeError:
        if not data.startswith(pickle.PROTO):  # text that begins with "id" or "card" reads as a call too
            raise ModelError(f"{path} is refused: it is not a fraudscore model") from None
        raise ModelError(
            f"{path} is refused: it would run code, and a fraudscore model is only data"
        ) from None
    except Exception:  # unpickling damaged bytes can raise almost anything
        raise ModelError(f"{path} is cut short, damaged or not a fraudscore model") from None
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int) or not 0 < version < 2**31 or stored.get("format") != FORMAT:
        raise ModelError(f"{path} is not a fraudscore model")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has the newer format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade fraudscore"
        )
    return stored


def _check_size(stored: object, budget: int) -> None:
    """A pickle can refer to one value many times, and so stand for far more than its size."""
    level: list[Any] = [stored]
    for _ in range(_MAX_DEPTH):
        inner: list[Any] = []
        for value in level:
            budget -= (
                len(value) if isinstance(value, dict | list | tuple | set | frozenset | str | bytes) else 0
            )
            require(budget >= 0, "it expands to far more than its size")
            if isinstance(value, dict):
                inner += [*value, *value.values()]
            elif isinstance(value, list | tuple | set | frozenset):
                inner += value
        level = inner
    require(not level, "it is nested too deeply")
