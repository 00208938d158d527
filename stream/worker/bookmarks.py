"""A copy of the group's offsets in a compacted topic, since Kafka's own expire after a week with no worker.

Writing it in every transaction would slow each one. So it is written once a second while events flow, and
again, marked as exact, when they pause or the worker stops.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.ranges import latest_values
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.writer import Place

FORMAT = 2
INTERVAL_SECONDS = 1.0


class Bookmark(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    topic_id: str | None
    offset: int  # Every event before this one has its answer.
    exact: bool  # Whether no later one has.
    live_from: int = 0


def add_bookmarks(builder: BatchBuilder, bookmarks: Mapping[Place, Bookmark]) -> None:
    keys = Blobs.of([msgspec.json.encode(place) for place in bookmarks])
    values = Blobs.of([msgspec.json.encode(bookmark) for bookmark in bookmarks.values()])
    builder.add_to(np.zeros(len(bookmarks), np.int64), keys, values)


async def read_bookmarks(cluster: Cluster, topic: str) -> dict[Place, Bookmark]:
    try:
        found = {
            msgspec.json.decode(key or b"", type=Place): msgspec.json.decode(value, type=Bookmark)
            for key, value in (await latest_values(cluster, topic)).items()
            if value is not None
        }
    except msgspec.MsgspecError:
        raise FraudscoreError(f"topic {topic} holds something other than a group's bookmarks") from None
    if any(bookmark.format > FORMAT for bookmark in found.values()):
        raise FraudscoreError(f"topic {topic} was written by a newer release of fraudscore")
    return found
