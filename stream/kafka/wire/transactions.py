"""Committing batches and offsets as one, also on brokers that fail to finish a transaction.

A transaction ends with a marker, commit or abort, on each of its partitions. Kafka 4.3 and 4.4 skip the
marker of a partition that has no leader at that moment (KAFKA-20734). Its records stay undecided, and share
the fate of the producer's next transaction there: an abort loses them, and a commit publishes aborted ones.
So where that may have happened, the ending is repeated first, by an empty transaction on every partition.
If a second failure comes between, the next holder of the id finds out from the receipt, in receipts.py.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from aiokafka.protocol.admin import ApiVersionRequest
from aiokafka.protocol.transaction import AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest

from fraudscore.stream.kafka.records.building import RecordBatch
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.leaders import Leaders
from fraudscore.stream.kafka.wire.offsets import Group, Positions, by_topic
from fraudscore.stream.kafka.wire.receipts import Receipt, lost_batches
from fraudscore.stream.kafka.wire.requests import FencedOffsetCommit, TransactionState
from fraudscore.stream.kafka.wire.writer import LANE, Place, Writer, partition_codes
from fraudscore.stream.waiting import together

# No outage is shorter than this. So leaders seen since still hold, and a longer wait may have been one.
CALM_SECONDS = 1.0
_CLAIM_SECONDS = 5
_KAFKA_4_3 = 35, 5  # Brokers don't tell their release, but DescribeLogDirs gained this version in it.
_UNFINISHED, _UNKNOWN_ID = 51, 105
_COMMITS = "PrepareCommit", "CompleteCommit"
_NO_PRODUCER = "", "Dead"


class TransactionalWriter(Writer):
    """Starting it aborts and fences any earlier holder of its id.

    An ending is repeated on `topics` and `group`, so they must be all that its transactions write to.
    """

    transaction: str

    def __init__(
        self, cluster: Cluster, transaction: str, topics: Collection[str], group: Group | None = None
    ) -> None:
        super().__init__(cluster)
        self.transaction, self._topics, self._group = transaction, topics, group
        self._added: set[Place | Group] = set()
        self._filled = False  # Whether the open transaction may hold records or offsets.
        self._last_was_commit = False
        self._unchecked = False  # Whether the last transaction may lack a marker.
        self._leaders: Leaders | None = None  # As seen before that transaction ended.
        self._wary = False  # Whether the brokers may skip markers.
        self._since_ms = 0  # The timestamp of the first transaction that may lack a marker.
        self._found_aborted = False  # Whether `start` found, or caused, an abort.

    async def start(self) -> None:
        self._added.clear()
        self._filled = self._last_was_commit = self._found_aborted = False
        await self._call("start a producer", ApiVersionRequest())  # A connection learns the versions.
        self._wary = self._cluster.speaks(*_KAFKA_4_3)
        if not self._wary or await self._state() in _NO_PRODUCER:
            await super().start()
            return
        self._leaders = await self._await_leaders()
        self._last_was_commit = await self._state() in _COMMITS  # Claiming the id aborts an open one.
        self._found_aborted = not self._last_was_commit
        # It also makes the coordinator forget the ending, so an interruption waits until that is repeated.
        claiming = asyncio.create_task(self._claim())
        try:
            await asyncio.shield(claiming)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLAIM_SECONDS):
                    await asyncio.gather(claiming, return_exceptions=True)
            raise
        await self.settle()

    def receipt(self) -> Receipt | None:
        """Call it before every commit or none: it also dates that commit's batches."""
        if not self._wary:
            return None
        self._stamp_ms = max(time.time_ns() // 1_000_000, (self._stamp_ms or 0) + 1)
        if not self._unchecked or not self._since_ms:
            self._since_ms = self._stamp_ms
        return Receipt(self._producer, self._epoch, self._since_ms, self._stamp_ms)

    async def lost(
        self, receipt: Receipt | None, topics: Iterable[str], progressed: Callable[[], None] = lambda: None
    ) -> list[RecordBatch]:
        """After `start`, what an earlier holder committed to `topics` and Kafka dropped. Commit it first."""
        if receipt is None or not self._found_aborted:
            return []
        return await lost_batches(self._cluster, receipt, topics, progressed)

    async def begin(self, places: Iterable[Place], group: Group | None) -> None:
        """A transaction opens only when the one before it is over, so that is the moment to check it."""
        if self._added:
            return
        await self._cluster.await_quota(LANE)  # With the transaction open, it could time out.
        places, began = list(places), time.monotonic()
        await self._add(places, group)
        self._wary = self._wary or self._cluster.speaks(*_KAFKA_4_3)  # Brokers are upgraded while we run.
        if not self._added or not self._wary or self._calm():
            return
        if await self._in_doubt(began):
            await self._end(self._last_was_commit)  # Waiting with it open would let it time out.
            await self._mend()
            await self._add(places, group)
        self._since_ms = self._stamp_ms or 0

    async def commit(self, batches: Sequence[RecordBatch], group: Group, positions: Positions) -> None:
        """Exactly once: the brokers refuse the offsets, and so all of it, from a member that was replaced."""
        places = [(batch.topic, batch.partition) for batch in batches]
        await self.begin(places, group if positions else None)
        if not self._added:
            return

        async def write() -> None:
            await self._add(places, None)
            await self.write(batches)

        async def add_offsets() -> None:
            await self._add((), group)
            member = group.name, group.generation, group.member
            await self._commit_offsets(group, FencedOffsetCommit(*self._holder, *member, by_topic(positions)))

        self._filled = True
        await together([write(), add_offsets()] if positions else [write()])
        await self._end(True)

    async def abort(self) -> None:
        """Release read_committed readers now, rather than when the transaction times out.

        An empty transaction ends as the one before did, since it may be deciding that one's records.
        """
        await self._end(self._last_was_commit and not self._filled)

    async def settle(self) -> None:
        if self._unchecked and self._wary:
            began = time.monotonic()
            await self._state(finished=True)
            if await self._in_doubt(began):
                await self._mend()
        self._unchecked = False

    def _calm(self) -> bool:
        seen = self._leaders
        return seen is not None and not seen.fragile and time.monotonic() - seen.seen_at < CALM_SECONDS

    async def _in_doubt(self, waited_from: float) -> bool:
        """Ask once the last transaction is over. A long wait counts, as the group's leader shows no epoch."""
        held_up, before = time.monotonic() - waited_from > CALM_SECONDS, self._leaders
        self._leaders = await self._cluster.retry(self._find_leaders)
        return self._unchecked and (held_up or self._leaders != before)

    async def _mend(self) -> None:
        while self._unchecked:
            self._leaders = await self._await_leaders()
            await self._repeat_ending()
            await self._state(finished=True)
            self._unchecked = await self._cluster.retry(self._find_leaders) != self._leaders

    async def _claim(self) -> None:
        await super().start()
        await self._repeat_ending()

    async def _repeat_ending(self) -> None:
        assert self._leaders is not None
        await self._add(self._leaders.epochs, self._group)
        await self._end(self._last_was_commit)

    async def _state(self, *, finished: bool = False) -> str:
        """With `finished`, waits while the coordinator is writing markers."""

        def codes(answer: Any) -> list[int]:
            ((code, _, state),) = answer.transactions
            if finished and state.startswith("Prepare"):
                return [_UNFINISHED]
            return [] if code == _UNKNOWN_ID else [code]

        action = "finish a transaction" if finished else "start a producer"
        return str((await self._call(action, TransactionState(self.transaction), codes)).transactions[0][2])

    async def _find_leaders(self) -> Leaders:
        group = self._group.name if self._group else None
        return await Leaders.find(self._cluster, self.transaction, self._topics, group)

    async def _await_leaders(self) -> Leaders:
        async def attempt() -> Leaders:
            leaders = await self._find_leaders()
            leaders.require()
            return leaders

        return await self._cluster.retry(attempt)

    @property
    def _holder(self) -> tuple[str, int, int]:
        return self.transaction, self._producer, self._epoch

    async def _add(self, places: Iterable[Place], group: Group | None) -> None:
        new, topics = set(places) - self._added, defaultdict(list)
        for topic, partition in new:
            topics[topic].append(partition)
        if new:
            request = AddPartitionsToTxnRequest(*self._holder, list(topics.items()))
            await self._call(
                f"open a transaction on {', '.join(topics)}", request, lambda it: partition_codes(it.errors)
            )
            self._added |= new
        if group and group not in self._added:
            await self._call(
                "add offsets to a transaction", AddOffsetsToTxnRequest(*self._holder, group.name)
            )
            self._added.add(group)

    async def _end(self, commit: bool) -> None:
        action = "commit a transaction" if commit else "abort a transaction"
        await self._call(action, EndTxnRequest(*self._holder, commit))
        self._added.clear()
        self._filled, self._last_was_commit, self._unchecked = False, commit, True
