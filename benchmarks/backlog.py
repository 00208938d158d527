"""The steady rate at which a scorer works through a topic, seen from outside in its committed offsets."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from benchmarks.figures import Figure
from benchmarks.processes import Program
from benchmarks.topics import Kafka

SLICES = 3
# The JVM reaches its full speed after about a million events.
WARMING_SHARE = 0.6
PATIENCE_SECONDS = 90


@dataclass(frozen=True)
class Commit:
    at: float
    events: int
    cpu_seconds: list[float]  # of each program


@dataclass(frozen=True)
class Pace:
    rate: Figure
    cpu_rate: Figure
    memory: Figure
    busiest_share: float  # of the CPU time, where there are several programs

    @classmethod
    def pooled(cls, paces: Sequence[Pace]) -> Pace:
        """With one sample for each run."""
        columns = zip(*((pace.rate, pace.cpu_rate, pace.memory) for pace in paces), strict=True)
        rate, cpu_rate, memory = (replace(runs[0], samples=[run.value for run in runs]) for runs in columns)
        return cls(rate, cpu_rate, memory, max(pace.busiest_share for pace in paces))


def follow(
    kafka: Kafka, group: str, programs: Sequence[Program], events: int, seconds: float = float("inf")
) -> list[Commit]:
    """Note the group's commits until they cover `events`, or for `seconds` from the first."""
    commits: list[Commit] = []
    done, moved = 0, time.perf_counter()
    while done < events and not (commits and moved - commits[0].at > seconds):
        time.sleep(0.02)
        for program in programs:
            program.check_running()
        if (committed := kafka.committed(group)) > done:
            done, moved = committed, time.perf_counter()
            commits.append(Commit(moved, done, [program.cpu_seconds() for program in programs]))
        elif time.perf_counter() - moved > PATIENCE_SECONDS:
            raise programs[0].failure()
    return commits


def steady_pace(name: str, commits: list[Commit], programs: Sequence[Program]) -> Pace:
    """Rates over equal slices of the last part of a run, which leaves out start-up and warming."""
    # The last commit may have waited for a timer after the work ran out.
    busy = commits[:-1] if len(commits) > 2 else commits
    if len(busy) == 1:
        busy = [Commit(programs[0].started, 0, [0.0] * len(programs)), *busy]
    warming = sum(commit.events < WARMING_SHARE * commits[-1].events for commit in busy)
    steady = busy[min(warming, len(busy) - 2) :]
    edges = sorted({round(i * (len(steady) - 1) / SLICES) for i in range(SLICES + 1)})
    slices = list(pairwise(steady[edge] for edge in edges))
    rates = [(b.events - a.events) / (b.at - a.at) for a, b in slices]
    cpu_rates = [(b.events - a.events) / sum(_cpu_between(a, b)) for a, b in slices]
    spent = _cpu_between(steady[0], steady[-1])
    return Pace(
        Figure(name, rates, "events/s"),
        Figure(name, cpu_rates, "events/CPU s"),
        Figure(name, [max(program.peak_mb for program in programs)], "MB"),
        max(spent) / sum(spent),
    )


def _cpu_between(first: Commit, last: Commit) -> list[float]:
    """At least one of the kernel's ticks, so that a tiny run doesn't divide by zero."""
    return [max(b - a, 0.01) for a, b in zip(first.cpu_seconds, last.cpu_seconds, strict=True)]
