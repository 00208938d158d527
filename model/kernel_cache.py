"""Compiled kernels on disk, each in a file named after all that went into it.

Numba's own cache keeps the old value of a constant from another module, stops the program on a full disk or a
damaged file, and imports the whole compiler even to load code. This one fills in the same private interface.
"""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps
from xxhash import xxh3_128_digest, xxh3_128_hexdigest
lazy from platformdirs import user_cache_path

from fraudscore.model.atomic import replacing
from fraudscore.model.errors import FraudscoreError

_CHECKSUM_BYTES = 16


class KernelCache(NullCache):
    """A kernel that can't be loaded is compiled, and one that can't be saved is compiled again next time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context.codegen())
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if xxh3_128_digest(stored[_CHECKSUM_BYTES:]) == stored[:_CHECKSUM_BYTES]:
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(stored[_CHECKSUM_BYTES:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # It holds an address in this process.
            return
        name, compiled = self._file_name(sig, cres.codegen), dumps(cres._reduce())
        for folder in _folders():
            with suppress(OSError, FraudscoreError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name, durable=False) as file:
                    file.write(xxh3_128_digest(compiled) + compiled)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        compiler = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        inputs = _inputs(self._function), str(signature), codegen.magic_tuple(), compiler
        return f"{self._function.__name__}-{xxh3_128_hexdigest(repr(inputs).encode())}.kernel"


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
        return
    yield Path(__file__).with_name("__pycache__")
    with suppress(RuntimeError):  # The user has no home.
        yield user_cache_path("fraudscore") / "kernels"


@cache
def _inputs(function: FunctionType) -> str:
    """A hash of the function's code, and of every constant and kernel that it names."""
    names, namespace = function.__code__.co_names, function.__globals__
    used = [namespace[name] for name in names if name in namespace]
    ours = [
        vars(each) for each in used if isinstance(each, ModuleType) and each.__name__.startswith("fraudscore")
    ]
    used += [module[name] for module in ours for name in names if name in module]
    parts = function.__module__, function.__qualname__, function.__defaults__, function.__code__, *used
    return xxh3_128_hexdigest(repr([_content(part) for part in parts]).encode())


def _content(value: Any) -> object:
    match getattr(value, "py_func", value):
        case FunctionType() as function:
            return _inputs(function)
        case CodeType() as code:
            return code.co_code, code.co_names, code.co_varnames, [_content(each) for each in code.co_consts]
        case np.ndarray() as array:
            return str(array.dtype), array.shape, array.tobytes()
        case ModuleType() as module:
            return module.__name__
        case type() as kind:  # An enumeration's members, or a named tuple's fields.
            return kind.__name__, [each for each in vars(kind).items() if isinstance(each[1], int | tuple)]
        case _:
            return repr(value)
