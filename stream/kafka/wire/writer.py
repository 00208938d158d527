"""Writing batches, and the offsets of the input that they came from."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from aiokafka.client import CoordinationType
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import InitProducerIdRequest

from fraudscore.stream.kafka.records.building import RecordBatch
from fraudscore.stream.kafka.wire.cluster import REQUEST_TIMEOUT_MS, Cluster, check
from fraudscore.stream.kafka.wire.offsets import Group, Positions, by_topic
from fraudscore.stream.kafka.wire.receipts import Receipt
from fraudscore.stream.waiting import together

TRANSACTION_TIMEOUT_MS = 30_000
SEQUENCES = 2**31  # After the last sequence number comes 0.
_REQUEST_BYTES = 8 << 20
_ALREADY_WRITTEN = 46
_ALL_REPLICAS = -1
_LEAST_SHARE = 1 / 16
LANE = "writing"  # A quota mutes the connection that passed it, and should hold up no other request.

Place = tuple[str, int]


class Writer:
    """Writes each partition's batches in order, and waits until all its replicas in sync have them.

    Once started, it has a producer id, by which brokers drop a batch that is sent twice. Make one call at a
    time, and after a failure `start` again, since it isn't known which batches were written.
    """

    transaction: str | None = None

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = self._epoch = -1
        self.sequences: defaultdict[Place, int] = defaultdict(int)
        self._stamp_ms: int | None = None
        # How much of its usual size the next commit should have. Under a quota, a full one would time out.
        self.share = 2 * _LEAST_SHARE

    async def start(self) -> None:
        request = InitProducerIdRequest(self.transaction, TRANSACTION_TIMEOUT_MS)
        response = await self._call("start a producer", request)
        self._producer, self._epoch = response.producer_id, response.producer_epoch
        self.sequences.clear()

    async def write(self, batches: Iterable[RecordBatch]) -> None:
        queues: dict[Place, deque[RecordBatch]] = defaultdict(deque)
        for batch in batches:
            queues[batch.topic, batch.partition].append(batch)
        throttles = self._cluster.throttles
        while queues:
            # A request may hold only one batch for each partition.
            unsent, size = {}, 0
            for place in list(queues):
                unsent[place] = self._encode(place, queues[place].popleft())
                size += len(unsent[place])
                if not queues[place]:
                    del queues[place]
                if size > _REQUEST_BYTES:
                    break
            await self._produce(unsent)
        throttled = self._cluster.throttles > throttles
        self.share = _LEAST_SHARE if throttled else min(self.share * 2, 1)

    async def begin(self, places: Iterable[Place], group: Group | None) -> None:
        """Optional: take the round trips that precede any batch, for partitions that `commit` will use."""

    async def commit(self, batches: Sequence[RecordBatch], group: Group, positions: Positions) -> None:
        """At least once: the offsets move only after every batch is written."""
        await self.write(batches)
        request = OffsetCommitRequest(group.name, group.generation, group.member, -1, by_topic(positions))
        await self._commit_offsets(group, request)

    def receipt(self) -> Receipt | None:
        """What the next commit should store with its offsets, so that a successor can check it."""
        return None

    async def abort(self) -> None:
        """Outside a transaction, what is written stays."""

    async def settle(self) -> None:
        """Make sure that readers can see the last commit. Call it when no other follows soon."""

    def _encode(self, place: Place, batch: RecordBatch) -> bytes:
        if self._producer < 0:
            return batch.encode()
        sequence = self.sequences[place]
        self.sequences[place] = (sequence + batch.count) % SEQUENCES
        return batch.encode(
            self._producer, self._epoch, sequence, self.transaction is not None, self._stamp_ms
        )

    async def _produce(self, unsent: dict[Place, bytes]) -> None:
        async def send(node: int, topics: dict[str, list[tuple[int, bytes]]]) -> None:
            request = ProduceRequest(
                self.transaction, _ALL_REPLICAS, REQUEST_TIMEOUT_MS // 2, list(topics.items())
            )
            answers = [
                (topic, partition, code)
                for topic, partitions in (await self._cluster.send(node, request, LANE)).topics
                for partition, code, *_ in partitions
            ]
            for topic, partition, code in sorted(answers, key=lambda answer: answer[2] != 0):
                if code != _ALREADY_WRITTEN:
                    check(f"write to topic {topic}", code)
                del unsent[topic, partition]

        async def attempt() -> None:
            leaders: dict[int, dict[str, list[tuple[int, bytes]]]] = defaultdict(lambda: defaultdict(list))
            for (topic, partition), data in unsent.items():
                leaders[self._cluster.require_leader(topic, partition)][topic].append((partition, data))
            await together(send(node, topics) for node, topics in leaders.items())

        await self._cluster.retry(attempt)

    async def _commit_offsets(self, group: Group, request: Any) -> None:
        async def attempt() -> None:
            check(
                f"commit the offsets of group {group.name}",
                *partition_codes((await group.ask(self._cluster, request)).topics),
            )

        await self._cluster.retry(attempt)

    async def _call(
        self,
        action: str,
        request: Any,
        codes: Callable[[Any], list[int]] = lambda answer: [answer.error_code],
    ) -> Any:
        async def attempt() -> Any:
            if self.transaction is None:
                response = await self._cluster.ask_any(request)
            else:
                kind = CoordinationType.TRANSACTION
                response = await self._cluster.ask_coordinator(kind, self.transaction, request)
            check(action, *codes(response))
            return response

        return await self._cluster.retry(attempt)


def partition_codes(topics: Iterable[Sequence[Any]]) -> list[int]:
    return [partition[1] for topic in topics for partition in topic[1]]
