"""Records that are kept in the model file, and their form as built-in values."""

import hashlib
from typing import Any, get_args

import msgspec
import numpy as np


class Stored(
    msgspec.Struct, frozen=True, dict=True, eq=False, omit_defaults=True, forbid_unknown_fields=True
):
    """A part of a model. Fields hold built-in values, other parts, or arrays typed as in `arrays`.

    A field at its default is not written, so a new field with a default leaves old files and hashes as
    they are. For the same reason a default never changes. `__post_init__` validates, on loading too.
    """


class _Array(msgspec.Struct, forbid_unknown_fields=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes


def require(condition: object, message: str) -> None:
    """Refuse a record whose parts don't fit together."""
    if not condition:
        raise ValueError(message)


def to_plain(record: object) -> Any:
    """The record as dicts, lists, numbers, text and bytes."""
    return msgspec.to_builtins(record, enc_hook=_write_array, builtin_types=(bytes,), str_keys=True)


def from_plain[Record](plain: object, kind: type[Record]) -> Record:
    """The reverse of `to_plain`. Raises `msgspec.ValidationError`."""
    return msgspec.convert(plain, kind, dec_hook=_read_array, builtin_types=(bytes,), str_keys=True)


def digest(plain: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(plain, order="sorted")).hexdigest()


def _write_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return _Array(value.dtype.str, value.shape, value.tobytes())
    raise NotImplementedError(f"a model can't hold a {type(value).__name__}")


def _read_array(annotation: Any, plain: object) -> object:
    array = msgspec.convert(plain, _Array, builtin_types=(bytes,))
    dtype = np.dtype(get_args(get_args(annotation)[1])[0])
    require(array.dtype == dtype.str, f"expected an array of {dtype.name}")
    require(all(size >= 0 for size in array.shape), "an array has a negative size")
    # A copy is aligned and writable, so kernels compiled for fresh arrays serve it too.
    return np.frombuffer(array.data, dtype).reshape(array.shape).copy()
