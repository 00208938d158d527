"""What a worker finds out from Kafka before it joins its group."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fraudscore.model.decision.scorer import Scorer
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.ranges import Bounds, open_cluster, resolve
from fraudscore.stream.kafka.wire.offsets import Group, committed
from fraudscore.stream.scoring.sampling import refuse_misfit, sample
from fraudscore.stream.worker.bookmarks import read_bookmarks
from fraudscore.stream.worker.committer import Note
from fraudscore.stream.worker.settings import Settings


@dataclass(frozen=True)
class GroupHistory:
    """A new group has none. Offsets that another program committed name no model."""

    model: str | None = None  # The hash of the one that the group last ran.
    latest_events: Sequence[bytes | None] = field(default=(), repr=False)  # Oldest first.


async def preflight(settings: Settings, scorer: Scorer, bookmarked: bool) -> None:
    """Refuse a new group's topic if it doesn't suit the model.

    A group that has begun is never stopped: an attack could look the same, and that is when verdicts matter.
    """
    async with open_cluster(settings.connection, settings.input) as cluster:
        partitions = range(await cluster.partition_count(settings.input))
        if await committed(cluster, Group(settings.group), settings.input, partitions, stable=False):
            return
        if bookmarked and await read_bookmarks(cluster, settings.bookmark_topic):
            return  # Its offsets have expired.
        span = await resolve(cluster, settings.input, Bounds(settings.start))
        await refuse_misfit(cluster, span, scorer, _codec(settings))


async def group_history(settings: Settings) -> GroupHistory:
    async with open_cluster(settings.connection, settings.input) as cluster:
        span = await resolve(cluster, settings.input)
        positions = await committed(cluster, Group(settings.group), settings.input, span.ends, stable=False)
        if not positions:
            return GroupHistory()
        records = await sample(cluster, span, _codec(settings), latest=True)
    models = {partition: model for partition, at in positions.items() if (model := Note.of(at).model)}
    if records is None:
        return GroupHistory(next(iter(models.values()), None))
    records = records.take(np.argsort(records.timestamps, kind="stable"))
    # The offset of a partition that has gone quiet may name a model of long ago.
    liveliest = [*records.partitions[::-1].tolist(), *models]
    return GroupHistory(next((models[p] for p in liveliest if p in models), None), records.values.tolist())


def _codec(settings: Settings) -> Codec:
    return Codec(settings.connection.registry, topic=settings.input)
