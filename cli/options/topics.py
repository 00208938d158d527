"""`topic:NAME` in the place of a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from fraudscore.cli.options.kafka import KafkaOptions, Since, Until
from fraudscore.model.errors import UsageError
lazy from fraudscore.files import Input, Messages, Source
lazy from fraudscore.stream.kafka.ranges import Bounds, read_values

PREFIX = "topic:"
DataOrTopic = Annotated[
    Path, typer.Argument(metavar="DATA", help="A file, a folder of files, or topic:NAME.")
]


def topic_of(name: Input) -> str | None:
    return str(name).removeprefix(PREFIX) if isinstance(name, Path) and str(name).startswith(PREFIX) else None


@dataclass(frozen=True, kw_only=True)
class TopicOptions(KafkaOptions):
    """For commands whose data and labels may be topics."""

    since: Since = None
    until: Until = None

    def with_topics(self, source: Source) -> Source:
        """The range applies to the data. Labels arrive later, so their topics are read whole."""
        if (self.since or self.until) and not topic_of(source.data):
            raise UsageError(f"--since and --until are for data in a topic, named as {PREFIX}NAME")
        return replace(
            source,
            data=self._opened(source.data, self.since, self.until),
            labels=tuple(map(self._opened, source.labels)),
        )

    def _opened(self, name: Input, since: str | None = None, until: str | None = None) -> Input:
        topic = topic_of(name)
        if not topic:
            return name

        return Messages(topic, read_values(self.connection(), topic, Bounds.parse(since, until)))
