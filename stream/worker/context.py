"""What outlives a rebalance: the checked topics, the models, and the state that may be handed back."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.ranges import Bounds, resolve
from fraudscore.stream.kafka.records.building import DEFAULT_MAX_BYTES, BatchBuilder
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import LATEST, list_offsets
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.entities.follower import Follower
from fraudscore.stream.scoring.file_history import HistoryReader
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.step import Step
from fraudscore.stream.worker import state
from fraudscore.stream.worker.models.live import Models
from fraudscore.stream.worker.settings import Settings

log = logging.getLogger(__name__)

_SMALLEST_GUESS = 16 << 10
_LARGEST_BATCH = 16 << 20


@dataclass
class WorkerContext:
    settings: Settings
    models: Models
    codec: Codec
    monitor: Monitor
    read_history: HistoryReader | None = None
    max_bytes: dict[str, int] = field(default_factory=dict)  # For each topic that the worker writes.
    compacted: set[str] = field(default_factory=set)  # Those of them that need a key in every record.
    starts: dict[int, int] = field(default_factory=dict)  # What --start meant when the worker began.
    input_ids: set[str | None] = field(default_factory=set)  # Each that the input has had since.
    output_used: bool = False  # Whether the output may hold verdicts of this group.
    placement: Placement | None = None
    kept: dict[int, state.PartitionState] = field(default_factory=dict)

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.settings.input, self.read_history, self.monitor.progressed, self.monitor.late)

    @property
    def stateful(self) -> bool:
        return self.models.stateful

    @property
    def bookmarked(self) -> bool:
        return self.settings.bookmark_topic in self.max_bytes

    def builders(self, counts: Mapping[str, int]) -> list[BatchBuilder]:
        return [
            BatchBuilder(topic, counts[topic], limit, topic in self.compacted)
            for topic, limit in self.max_bytes.items()
        ]

    def step(self) -> Step:
        return Step(self.models.scorer, self.codec, self.models.shadow, self.placement)

    async def prepare(self) -> None:
        """Refuse what can't work, and create the topics that are missing."""
        settings = self.settings
        self._check_options()
        count = await topics.require(settings.connection, settings.input)
        outputs, *_ = await asyncio.gather(
            self._ensure(settings.output, count),
            self._ensure(settings.dead_letter, count),
            self._ensure_bookmarks(),
        )
        async with Cluster.open(settings.connection.arguments()) as cluster:
            self.input_ids.add(await cluster.topic_id(settings.input))
            if settings.start:
                self.starts = (await resolve(cluster, settings.input, Bounds(settings.start))).starts
            if not self.bookmarked:
                ends = await list_offsets(cluster, settings.output, range(outputs), LATEST, stable=False)
                self.output_used = any(ends.values())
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

    async def reread_settings(self, *, too_large: bool) -> None:
        """After a batch was refused. Where the broker won't tell why, try half the size, or keys."""
        with suppress(FraudscoreError):
            for topic, limit in self.max_bytes.items():
                found = await topics.settings(self.settings.connection, topic)
                guess = max(limit // 2, _SMALLEST_GUESS) if too_large else limit
                self._note_settings(topic, found, guess, not too_large or topic in self.compacted)

    def _note_settings(self, topic: str, found: Mapping[str, str], limit: int, compacted: bool) -> None:
        """`limit` and `compacted` stand in for settings that are not found."""
        self.max_bytes[topic] = min(int(found.get("max.message.bytes", limit)), _LARGEST_BATCH)
        compacted = "compact" in found["cleanup.policy"] if "cleanup.policy" in found else compacted
        (self.compacted.add if compacted else self.compacted.discard)(topic)

    async def _ensure_bookmarks(self) -> None:
        try:
            await self._ensure(self.settings.bookmark_topic, 1, topics.COMPACTED)
        except topics.TopicError as error:
            log.warning("%s. Without it, the worker stops if the group ever loses its offsets", error)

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

    async def _ensure(self, topic: str, partitions: int, config: Mapping[str, str] | None = None) -> int:
        count = await topics.ensure(self.settings.connection, topic, partitions, config)
        found = await topics.settings(self.settings.connection, topic)
        wanted = (config or {}).get("cleanup.policy")
        if wanted and found.get("cleanup.policy", wanted) != wanted:
            raise FraudscoreError(
                f"topic {topic} needs cleanup.policy={wanted}, or it would lose records that the group needs"
            )
        self._note_settings(topic, found, DEFAULT_MAX_BYTES, False)
        return count
