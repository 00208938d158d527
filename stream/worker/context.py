"""What outlives a rebalance: the checked topics, the models, and the state that may be handed back."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.ranges import Bounds, resolve
from fraudscore.stream.kafka.records.building import DEFAULT_MAX_BYTES
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.file_history import FileHistory
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.step import Step
from fraudscore.stream.worker import state
from fraudscore.stream.worker.models import Models
from fraudscore.stream.worker.settings import Settings

_SMALLEST_GUESS = 16 << 10
_LARGEST_BATCH = 16 << 20


@dataclass
class WorkerContext:
    settings: Settings
    models: Models
    codec: Codec
    monitor: Monitor
    read_history: Callable[[], FileHistory] | None = None
    max_bytes: dict[str, int] = field(default_factory=dict)  # For each topic that the worker writes.
    starts: dict[int, int] = field(default_factory=dict)  # What --start meant when the worker began.
    placement: Placement | None = None
    kept: dict[int, state.PartitionState] = field(default_factory=dict)

    @property
    def stateful(self) -> bool:
        return self.models.stateful

    def step(self) -> Step:
        return Step(self.models.scorer, self.codec, self.models.shadow, self.placement)

    async def prepare(self) -> None:
        """Refuse what can't work, and create the topics that are missing."""
        settings = self.settings
        self._check_options()
        count = await topics.require(settings.connection, settings.input)
        await asyncio.gather(self._ensure(settings.output, count), self._ensure(settings.dead_letter, count))
        if settings.start:
            async with Cluster.open(settings.connection.arguments()) as cluster:
                self.starts = (await resolve(cluster, settings.input, Bounds(settings.start))).starts
        if not self.stateful:
            return
        if settings.repartition:
            count = await self._ensure(settings.repartition_topic, count, {"cleanup.policy": "delete"})
        else:
            self.placement = Placement(count, settings.partitioner)
        self.check_partitions(count, await self._ensure(settings.state_topic, count, state.TOPIC_CONFIG))

    def check_partitions(self, count: int, state_count: int) -> None:
        if count != state_count:
            raise FraudscoreError(
                f"the partition count of topic {self.settings.scored_topic} has changed to {count}, but the "
                f"card state in {self.settings.state_topic} has {state_count}, so cards have moved away from "
                "their history. Start a new group with --repartition, and --start at the time of the change"
            )

    async def reread_limits(self) -> None:
        """After a batch was refused for its size. Where the broker won't tell the limit, try half."""
        with suppress(FraudscoreError):
            for topic, limit in self.max_bytes.items():
                found = await topics.settings(self.settings.connection, topic)
                self._set_limit(topic, found, max(limit // 2, _SMALLEST_GUESS))

    def _set_limit(self, topic: str, found: Mapping[str, str], otherwise: int) -> None:
        self.max_bytes[topic] = min(int(found.get("max.message.bytes", otherwise)), _LARGEST_BATCH)

    def _check_options(self) -> None:
        settings = self.settings
        if self.stateful and not settings.exactly_once:
            raise UsageError(
                "a transaction model needs --guarantee exactly-once: a card's history must be committed "
                "together with its verdicts"
            )
        for option, given in (
            ("--repartition", settings.repartition),
            ("--partitioner", settings.partitioner),
            ("--warm", self.read_history),
        ):
            if given and not self.stateful:
                raise UsageError(f"{option} is for transaction models; this one keeps no card history")

    async def _ensure(self, topic: str, partitions: int, config: dict[str, str] | None = None) -> int:
        count = await topics.ensure(self.settings.connection, topic, partitions, config)
        found = await topics.settings(self.settings.connection, topic)
        self._set_limit(topic, found, DEFAULT_MAX_BYTES)
        wanted = (config or {}).get("cleanup.policy")
        if wanted and found.get("cleanup.policy", wanted) != wanted:
            raise FraudscoreError(
                f"topic {topic} needs cleanup.policy={wanted}, or it would lose card history"
            )
        return count
