"""A replay's verdicts in a JSON lines or Parquet file, which appears whole or not at all."""

import queue
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

lazy import polars as pl
lazy from polars.io.plugins import register_io_source

from fraudscore.model.atomic import replacing
from fraudscore.model.decision.verdicts import Verdict, Verdicts
from fraudscore.model.errors import FraudscoreError, UsageError
lazy from fraudscore.model.decision.verdict_table import frame_of, schema_of

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_GROUP = 32_768

Write = Callable[[Verdicts], object]


@contextmanager
def drafting(path: Path) -> Iterator[IO[bytes]]:
    """A file that has no name until the block ends, so that even a killed replay leaves nothing behind."""
    if path.is_dir() or not path.parent.is_dir():
        raise FraudscoreError(f"can't write {path}: it must be a file in a folder that exists")
    with tempfile.TemporaryFile(dir=path.parent) as draft:
        yield draft
        draft.seek(0)
        with replacing(path) as file:
            shutil.copyfileobj(draft, file, 1 << 20)


@contextmanager
def verdict_file(path: Path, copy: tuple[str, ...]) -> Iterator[Write]:
    suffix = path.suffix.lower()
    if suffix not in (".parquet", *JSON_SUFFIXES):
        raise UsageError("--out must end in .jsonl or .parquet")
    with drafting(path) as draft:
        if suffix in JSON_SUFFIXES:
            yield lambda verdicts: draft.write(verdicts.json_lines())
        else:
            with _parquet(draft, copy) as write:
                yield write


@contextmanager
def _parquet(file: IO[bytes], copy: tuple[str, ...]) -> Iterator[Write]:
    """Polars pulls what it writes, so it runs in a thread at the far end of a short queue."""
    frames: queue.Queue[pl.DataFrame | None] = queue.Queue(maxsize=2)
    waiting: list[Verdict] = []

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        while (frame := frames.get()) is not None:
            yield frame

    def put(frame: pl.DataFrame | None) -> None:
        while not writing.done():
            with suppress(queue.Full):
                return frames.put(frame, timeout=0.1)
        return writing.result()

    def write(verdicts: Verdicts) -> None:
        # Each call into Polars has a fixed cost, so small batches are gathered.
        waiting.extend(verdicts.records())
        if len(waiting) >= ROW_GROUP:
            put(frame_of(waiting, copy))
            waiting.clear()

    with ThreadPoolExecutor(1) as thread:
        lazy = register_io_source(source, schema=schema_of(copy))
        writing = thread.submit(
            lambda: lazy.sink_parquet(file, row_group_size=ROW_GROUP, compression="snappy")
        )
        try:
            yield write
            put(frame_of(waiting, copy))
        finally:
            put(None)
        writing.result()
