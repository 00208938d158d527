"""Writing a file so that readers see all of it or none of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fraudscore.model.errors import FraudscoreError


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block ends without an error.

    With `durable`, it is on the disk by then, and so outlives a crash of the machine.
    """
    partial = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, partial, str(partial)):
            raise  # The block failed on some other file.
        raise FraudscoreError(f"can't write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
