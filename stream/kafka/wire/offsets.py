"""Where a topic's partitions begin and end, and how far a group has come."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka.client import CoordinationType
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.offset import OffsetRequest

from fraudscore.stream.kafka.wire.cluster import Cluster, check
from fraudscore.stream.kafka.wire.requests import StableOffsetFetch

EARLIEST, LATEST = -2, -1
STALE_MEMBER_CODES = (22, 25)
_REBALANCING = 27


@dataclass(frozen=True, slots=True)
class Group:
    """A consumer group, and one member's place in it. The defaults suit a group that has no members."""

    name: str
    generation: int = -1
    member: str = ""

    async def ask(self, cluster: Cluster, request: Any) -> Any:
        return await cluster.ask_coordinator(CoordinationType.GROUP, self.name, request)


@dataclass(frozen=True, slots=True)
class Position:
    """The next offset to read, and a note that the group stores with it."""

    offset: int
    metadata: str = ""


Positions = Mapping[tuple[str, int], Position]


def by_topic(positions: Positions) -> list[tuple[str, list[tuple[int, int, str]]]]:
    topics = defaultdict(list)
    for (topic, partition), position in positions.items():
        topics[topic].append((partition, position.offset, position.metadata))
    return list(topics.items())


async def list_offsets(
    cluster: Cluster, topic: str, partitions: Iterable[int], when: int, *, stable: bool = True
) -> dict[int, int]:
    """The first offset at or after `when`: EARLIEST, LATEST or epoch milliseconds. It is the end if none is.

    The end is the last stable offset, or without `stable` the high watermark.
    """
    wanted = list(partitions)

    async def attempt() -> dict[int, int]:
        leaders = defaultdict(list)
        for partition in wanted:
            leaders[cluster.require_leader(topic, partition)].append((partition, when))
        found = {}
        for node, queries in leaders.items():
            response = await cluster.send(node, OffsetRequest(-1, int(stable), [(topic, queries)]))
            for partition, code, _, offset, *_ in response.topics[0][1]:
                check(f"list the offsets of topic {topic}", code)
                found[partition] = offset
        return found

    # The end is read first, so that a record which arrives between the two requests is not passed over.
    ends = await list_offsets(cluster, topic, wanted, LATEST, stable=stable) if when >= 0 else {}
    offsets = await cluster.retry(attempt)
    return {partition: ends[partition] if offset < 0 else offset for partition, offset in offsets.items()}


async def committed(
    cluster: Cluster, group: Group, topic: str, partitions: Iterable[int], *, stable: bool = True
) -> dict[int, Position]:
    """The partitions that have a committed offset. With `stable`, waits for open transactions to settle."""
    request = StableOffsetFetch(group.name, topic, list(partitions), stable)

    async def attempt() -> dict[int, Position]:
        answer = (await group.ask(cluster, request)).to_object()
        rows = [row for entry in answer["topics"] for row in entry["partitions"]]
        check(
            f"read the offsets of group {group.name}", answer["error_code"], *(r["error_code"] for r in rows)
        )
        return {r["partition"]: Position(r["offset"], r["metadata"] or "") for r in rows if r["offset"] >= 0}

    return await cluster.retry(attempt)


async def confirm_membership(cluster: Cluster, group: Group) -> None:
    """Raise if the group has gone on without this member."""

    async def attempt() -> None:
        response = await group.ask(cluster, HeartbeatRequest(group.name, group.generation, group.member))
        if response.error_code != _REBALANCING:
            check(f"stay in group {group.name}", response.error_code)

    await cluster.retry(attempt)
