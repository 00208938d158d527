"""Following a topic of verdicts as it grows, without joining a group."""

import time
from collections import Counter, deque
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import msgspec

from fraudscore.model.decision.verdicts import Verdict
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import Bound, Bounds, open_cluster, resolve
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.fetcher import Fetcher

NEWEST_ALERTS = 10
WINDOW_SECONDS = 10.0
MOST_NAMES = 1000
_DECODER = msgspec.json.Decoder(Verdict)


class Tally:
    """Counts of all that was seen, the rate of the last few seconds, and the newest alerts."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.verdicts = self.flagged = self.unreadable = 0
        self.model: str | None = None
        self.alerts: deque[Verdict] = deque(maxlen=NEWEST_ALERTS)
        self.actions: Counter[str] = Counter()
        self.rules: Counter[str] = Counter()
        self.shadow_rules: Counter[str] = Counter()
        self._clock = clock
        self._marks = deque([(clock(), 0)])

    def add(self, records: Records) -> list[Verdict]:
        """Count the records, and return the alerts among them, oldest first."""
        alerts = []
        for value in records.values.take(records.timestamps.argsort(kind="stable")).tolist():
            try:
                verdict = _DECODER.decode(value or b"")
            except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
                self.unreadable += 1
                continue
            self.verdicts += 1
            self.model = verdict.model
            if verdict.action:
                _count(self.actions, verdict.action)
            if verdict.rule:
                _count(self.rules, verdict.rule)
            for name in verdict.shadow_rules or ():
                _count(self.shadow_rules, name)
            if verdict.verdict == "fraud":
                alerts.append(verdict)
        self.flagged += len(alerts)
        self.alerts += alerts
        now = self._clock()
        self._marks.append((now, self.verdicts))
        while len(self._marks) > 2 and now - self._marks[1][0] >= WINDOW_SECONDS:
            self._marks.popleft()
        return alerts

    @property
    def rate(self) -> float:
        """Verdicts a second."""
        then, count = self._marks[0]
        return (self.verdicts - count) / max(self._clock() - then, 1.0)

    @property
    def share_flagged(self) -> float:
        return self.flagged / max(self.verdicts, 1)


def _count(counts: Counter[str], name: str) -> None:
    """Whoever writes the topic chooses the names, so there is a limit to how many are kept."""
    counts[name[:200] if name[:200] in counts or len(counts) < MOST_NAMES else "others"] += 1


async def follow(connection: Connection, topic: str, since: Bound | None) -> AsyncGenerator[Records]:
    """Committed records as JSON, from `since` or else from now. While none come, empty batches do."""
    codec = Codec(connection.registry, topic=topic)
    async with open_cluster(connection, topic) as cluster:
        span = await resolve(cluster, topic, Bounds(since))
        fetcher = Fetcher(cluster, topic, span.starts if since else span.ends)
        async with aclosing(aiter(fetcher)) as fetches:
            async for fetched in fetches:
                yield await codec.readable(fetched.records)
