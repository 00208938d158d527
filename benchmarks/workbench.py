"""What every benchmark is given: a size, a folder for its files, and a broker."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from benchmarks.topics import Kafka
from tests.kafka.cluster import Cluster

THREADS = os.cpu_count() or 1


class Skipped(Exception):
    """This machine lacks something that the benchmark needs."""


class Workbench(ExitStack):
    def __init__(self, folder: Path, scale: float, broker: str | None) -> None:
        super().__init__()
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.scale = scale
        self.scratch = Path(self.enter_context(TemporaryDirectory(dir=self.folder)))
        self._broker = broker

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    @cached_property
    def kafka(self) -> Kafka:
        if self._broker:
            return Kafka(self._broker)
        # Deleted topics leave the disk at once, so that flushing them can't slow a later benchmark.
        properties = {"log.segment.delete.delay.ms": 0}
        cluster = Cluster(self.scratch / "kafka", properties=properties, java_options=("-Xms1g", "-Xmx1g"))
        return Kafka(self.enter_context(cluster).broker)

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """An input file, which is written only if an earlier run has not left it in the folder."""
        path = self.folder / name
        if not path.exists():
            write(self.scratch / name)
            (self.scratch / name).rename(path)
        return path

    def dataset(self, name: str) -> Path:
        if not (folder := os.environ.get("FRAUDSCORE_DATASETS")):
            raise Skipped("FRAUDSCORE_DATASETS is unset, so the public data sets can't be found")
        return Path(folder, name).resolve()


def timed[Result](name: str, work: Callable[[], Result], repeats: int) -> tuple[Figure, Result]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return Figure(name, seconds, "s"), result
