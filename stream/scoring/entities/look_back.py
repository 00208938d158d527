"""Finding where a topic's events reach a time. Kafka's own index is of when records were written."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import aclosing

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.stream.kafka.ranges import Offsets, Range
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetcher
from fraudscore.stream.scoring.entities.pacing import middle
from fraudscore.stream.scoring.step import Step

PROBE_OFFSETS = 100
_PROBE_BYTES = 32 << 10
NEAR_ENOUGH = 5000  # Reading this many offsets is quicker than searching among them.


async def times_at(
    cluster: Cluster,
    topic: str,
    starts: Mapping[int, int],
    ends: Mapping[int, int],
    step: Step,
    unwrap: Callable[[Records], Records] | None = None,
) -> dict[int, int]:
    """The usual time of the events at each start, where there are any."""
    found: defaultdict[int, list[Ints]] = defaultdict(list)
    fetcher = Fetcher(
        cluster, topic, starts, {p: min(at + PROBE_OFFSETS, ends[p]) for p, at in starts.items()}
    )
    fetcher.partition_bytes = _PROBE_BYTES
    async with aclosing(aiter(fetcher)) as fetches:
        async for fetched in fetches:
            for partition, wrapped in fetched.records.by_partition():
                await step.codec.prepare(records := unwrap(wrapped) if unwrap else wrapped)
                if len(times := step.read(records).times):
                    found[partition].append(times)
    return {partition: middle(np.concatenate(parts)) for partition, parts in found.items()}


async def offsets_before(cluster: Cluster, span: Range, since: int, step: Step) -> Offsets:
    """In each partition, an offset shortly before its events reach `since`. In doubt it errs early."""
    lows, highs = dict(span.oldest), dict(span.ends)
    wide = {p: low for p, low in lows.items() if highs[p] - low > NEAR_ENOUGH}
    low_times = await times_at(cluster, span.topic, wide, span.ends, step)
    while halves := {p: (lows[p] + highs[p]) // 2 for p in wide if highs[p] - lows[p] > NEAR_ENOUGH}:
        times = await times_at(cluster, span.topic, halves, span.ends, step)
        for partition, half in halves.items():
            # A date before that of an earlier offset is wrong, and says nothing of what lies between them.
            if low_times.get(partition, 0) <= times.get(partition, since) < since:
                lows[partition], low_times[partition] = half, times[partition]
            else:
                highs[partition] = half
    return lows
