"""What a worker is asked to do, and the names of the topics that it keeps for itself."""

import hashlib
import re
from dataclasses import dataclass

from fraudscore.model.errors import UsageError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import Bound


def parse_start(text: str) -> Bound | None:
    named = {"earliest": None, "latest": Bound(2**63 - 1, is_time=False)}
    return (
        named[text.lower()]
        if text.lower() in named
        else Bound.parse(text, "--start, besides earliest and latest,")
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    connection: Connection
    input: str
    output: str
    dead_letter: str
    group: str
    exactly_once: bool = True
    start: Bound | None = None  # Where a new group begins, if not at the earliest offset.
    repartition: bool = False
    partitioner: str | None = None
    session_seconds: float = 8.0

    def __post_init__(self) -> None:
        if not self.group.strip():
            raise UsageError("--group needs a name")
        for option, topic in ("--output", self.output), ("--dead-letter", self.dead_letter):
            if topic == self.input:
                raise UsageError(
                    f"{option} is the input topic, {topic}: the worker would read its own records"
                )
        if self.output == self.dead_letter:
            raise UsageError("--output and --dead-letter must differ, or bad events would sit among verdicts")
        own = {self.state_topic, self.repartition_topic, self.bookmark_topic}
        for topic in {self.input, self.output, self.dead_letter} & own:
            raise UsageError(f"group {self.group} keeps the topic name {topic} for itself: choose another")

    @property
    def state_topic(self) -> str:
        return f"{self._prefix}-card-state"

    @property
    def repartition_topic(self) -> str:
        return f"{self._prefix}-by-card"

    @property
    def bookmark_topic(self) -> str:
        return f"{self._prefix}-bookmarks"

    @property
    def scored_topic(self) -> str:
        """The topic whose partitions hold whole cards."""
        return self.repartition_topic if self.repartition else self.input

    @property
    def subscriptions(self) -> list[str]:
        return [self.input, self.repartition_topic] if self.repartition else [self.input]

    def transactional_id(self, topic: str, partition: int) -> str:
        return f"{self.group}-{'' if topic == self.input else 'r'}{partition}"

    @property
    def _prefix(self) -> str:
        """A group's name may hold what a topic's can't. The hash keeps two such groups apart."""
        plain = re.sub(r"[^A-Za-z0-9._-]", "_", self.group)[:200]
        if plain == self.group:
            return plain
        return f"{plain}-{hashlib.sha256(self.group.encode()).hexdigest()[:8]}"
