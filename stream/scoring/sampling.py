"""A sample of a topic's events, by which to judge a model before it gives any verdict."""

from contextlib import aclosing

from fraudscore.model.decision.fit import misfit
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import UsageError
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.ranges import Range
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetcher

_OFFSETS = 2000
_MOST_BYTES = 8 << 20


async def sample(cluster: Cluster, span: Range, codec: Codec, *, latest: bool = False) -> Records | None:
    """The first records of each partition, or else the latest, with JSON values. None if there are none."""
    filled = [partition for partition, start in span.starts.items() if start < span.ends[partition]]
    share = _OFFSETS // max(len(filled), 1) + 1
    starts = {p: max(span.starts[p], span.ends[p] - share) if latest else span.starts[p] for p in filled}
    ends = {p: min(span.ends[p], starts[p] + share) for p in filled}
    parts: list[Records] = []
    async with aclosing(aiter(Fetcher(cluster, span.topic, starts, ends))) as fetches:
        async for fetched in fetches:
            if len(fetched.records):
                parts.append(
                    Records.joined([fetched.records])
                )  # A copy, which lets the rest of the fetch go.
            if sum(len(part.values.data) for part in parts) > _MOST_BYTES:
                break
    return await codec.readable(Records.joined(parts)) if parts else None


async def refuse_misfit(cluster: Cluster, span: Range, scorer: Scorer, codec: Codec) -> None:
    """Raise if the range begins with events that, as a whole, don't suit the model."""
    records = await sample(cluster, span, codec)
    if records and (fault := misfit(scorer, scorer.decode(records.values))):
        raise UsageError(f"topic {span.topic} doesn't suit the model: {fault}")
