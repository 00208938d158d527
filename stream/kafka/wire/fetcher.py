"""Reading committed records from some partitions of a topic, a fetch at a time."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from aiokafka.errors import CorruptRecordException

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.records.reading import NO_END, RecordReader
from fraudscore.stream.kafka.wire.cluster import PATIENCE_SECONDS, BrokerError, Cluster, check
from fraudscore.stream.kafka.wire.topic_requests import Fetch

FETCH_BYTES = 2 << 20
PARTITION_BYTES = 1 << 20
WAIT_MS = 250
_OUT_OF_RANGE = 1
_OTHER_TOPIC_ID = 100, 103


class OutOfRangeError(FraudscoreError):
    def __init__(self, topic: str, partition: int, offset: int) -> None:
        super().__init__(f"topic {topic}, partition {partition} has no offset {offset}")
        self.topic, self.partition, self.offset = topic, partition, offset


@dataclass(frozen=True, slots=True)
class Fetched:
    topic: str
    records: Records
    positions: dict[int, int]  # The next offset of each partition that moved, if only past a marker.
    behind: frozenset[int]  # The partitions that are known to hold more, or have not answered yet.

    def batches(self) -> Iterator[Records]:
        """The records, in parts that are small enough to score."""
        return self.records.slices()


class Fetcher:
    """Iterating gives what each broker answers, which may be nothing. On a backlog it fetches ahead.

    With `ends` it stops at those offsets, and otherwise follows the topic for ever. A `glance` takes one
    answer for each partition, without waiting for records, and beside any other fetch of the topic.
    """

    def __init__(
        self, cluster: Cluster, topic: str, starts: Mapping[int, int], ends: Mapping[int, int] | None = None,
        *, glance: bool = False,
    ) -> None:  # fmt: skip
        self._glance = glance
        self._cluster = cluster
        self._topic = topic
        self._topic_id: str | None = None
        self._ends = {partition: NO_END if ends is None else ends[partition] for partition in starts}
        self._positions = {p: offset for p, offset in starts.items() if offset < self._ends[p]}
        self._behind = set(self._positions)
        self.paused: set[int] = set()  # Partitions that the caller has enough of for now.
        self.partition_bytes = PARTITION_BYTES
        self.partition_count = len(self._positions)
        self._requests: dict[asyncio.Task[Any], tuple[int, list[int]]] = {}
        self._answered = dict.fromkeys(self._positions, time.monotonic())

    @property
    def awaits_answers(self) -> bool:
        return bool(self._requests)

    async def __aiter__(self) -> AsyncGenerator[Fetched]:
        self._topic_id = await self._cluster.topic_id(self._topic)
        try:
            while self._positions:
                try:
                    yield await self._next()
                except OutOfRangeError:
                    await self._cluster.identify(self._topic)
                    raise
                except BrokerError as error:
                    if error.code in _OTHER_TOPIC_ID:
                        await self._cluster.identify(self._topic)
                    waited = time.monotonic() - min(self._answered[p] for p in self._positions)
                    if not error.passing or waited > PATIENCE_SECONDS:
                        raise
                    await self._cluster.refresh()
                    await asyncio.sleep(0.05)
        finally:
            for request in self._requests:
                if not request.cancel() and not request.cancelled():
                    request.exception()

    async def _next(self) -> Fetched:
        self._request()
        if not self._requests:
            raise BrokerError(f"find the leaders of topic {self._topic}", 3)
        done, _ = await asyncio.wait(self._requests, return_when=asyncio.FIRST_COMPLETED)
        oldest = next(request for request in self._requests if request in done)
        del self._requests[oldest]
        try:
            fetched = self._read(oldest.result())
        except CorruptRecordException as error:
            raise FraudscoreError(f"topic {self._topic} is damaged: {error.args[0]}") from error
        if fetched.behind:
            self._request()
        return fetched

    def _request(self) -> None:
        """Keep one fetch open to each leader."""
        busy = {node for node, _ in self._requests.values()}
        asked = {partition for _, partitions in self._requests.values() for partition in partitions}
        leaders = defaultdict(list)
        for partition in self._positions:
            if partition not in asked and partition not in self.paused:
                leaders[self._cluster.leader(self._topic, partition)].append(partition)
        share = FETCH_BYTES // max(len(busy | set(leaders)), 1)
        for node, partitions in leaders.items():
            if node is None:
                self._cluster.refresh_soon()
            elif node not in busy:
                wanted = [(p, self._positions[p], self.partition_bytes) for p in partitions]
                wait = 0 if self._glance else 1 if self.paused & self._behind else WAIT_MS
                request = Fetch(self._topic, self._topic_id, wanted, wait, share)
                task = asyncio.create_task(
                    self._cluster.send(node, request, lane=(self._topic, self._glance))
                )
                self._requests[task] = node, partitions

    def _read(self, response: Any) -> Fetched:
        action = f"read topic {self._topic}"
        check(action, getattr(response, "error_code", 0))
        answers = [answer for _, partitions in response.topics for answer in partitions]
        failed = [answer for answer in answers if answer[1]]
        for partition, code, *_ in failed:
            if code == _OUT_OF_RANGE:
                raise OutOfRangeError(self._topic, partition, self._positions[partition])
        check(action, *(answer[1] for answer in failed))
        reader, moved, now = RecordReader(), {}, time.monotonic()
        for partition, _, _, stable_end, *rest in answers:
            aborted = rest[-3 if response.API_VERSION >= 11 else -2]
            start, end = self._positions[partition], self._ends[partition]
            position = reader.add(partition, rest[-1], start, end, aborted or ()) if rest[-1] else start
            self._answered[partition] = now
            (self._behind.add if position < min(stable_end, end) else self._behind.discard)(partition)
            if position > start:
                moved[partition] = position
            if position > start or self._glance:
                # A broker fills its answer in the order asked, so those just served go to the back.
                del self._positions[partition]
        if not self._glance:
            self._positions.update({p: offset for p, offset in moved.items() if offset < self._ends[p]})
        return Fetched(self._topic, reader.finish(), moved, frozenset(self._behind))
