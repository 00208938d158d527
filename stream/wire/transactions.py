"""Committing batches and offsets as one, also on brokers that fail to finish a transaction.

A transaction ends with a marker, commit or abort, on each of its partitions. Kafka 4.3 and 4.4 skip the
marker of a partition that has no leader at that moment (KAFKA-20734). Its records stay undecided, and share
the fate of the producer's next transaction there: an abort loses them, and a commit publishes aborted ones.
So where that may have happened, the ending is repeated first, by an empty transaction on every partition.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from aiokafka.protocol.transaction import AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest

from fraudscore.stream.records.building import Batch
from fraudscore.stream.wire.cluster import Cluster, UnsupportedError, together
from fraudscore.stream.wire.leaders import Leaders
from fraudscore.stream.wire.offsets import Group, Positions, by_topic
from fraudscore.stream.wire.requests import FencedOffsetCommit, TransactionState
from fraudscore.stream.wire.writer import Place, Writer, partition_codes

# A broker that crashes, or that takes the coordinator down with it, holds transactions up for longer.
CALM_SECONDS = 1.0
_CLAIM_SECONDS = 5
_UNKNOWN_ID = 105
# Whether a transaction in each state is committed, once its id is claimed.
_COMMITS = {
    "PrepareCommit": True,
    "CompleteCommit": True,
    "Ongoing": False,
    "PrepareEpochFence": False,
    "PrepareAbort": False,
    "CompleteAbort": False,
}


class TransactionalWriter(Writer):
    """Starting it aborts and fences any earlier holder of its id.

    `topics` and `group` are all that this id's transactions write to.
    """

    transaction: str

    def __init__(
        self, cluster: Cluster, transaction: str, topics: Collection[str], group: Group | None = None
    ) -> None:
        super().__init__(cluster)
        self.transaction, self._topics, self._group = transaction, topics, group
        self._added: set[Place | Group] = set()
        self._filled = False  # Whether the open transaction may hold records or offsets.
        self._committed: bool | None = None  # How the last transaction ended, if there was one.
        self._leaders: Leaders | None = None  # From before the endings that are not yet known to be whole.
        self._wary = True

    async def start(self) -> None:
        self._added.clear()
        self._filled, self._leaders = False, None
        self._committed = await self._last_ending()
        if self._committed is not None:
            self._leaders = await self._await_leaders()
            self._committed = await self._last_ending()  # Its holder may have gone on during the wait.
        # Claiming the id makes the coordinator forget that ending, so an interruption lets it be repeated.
        claiming = asyncio.create_task(self._claim())
        try:
            await asyncio.shield(claiming)
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(claiming, return_exceptions=True), _CLAIM_SECONDS)

    async def begin(self, places: Iterable[Place], group: Group | None) -> None:
        """Only once a transaction is open is the one before it over, so that one is checked here."""
        if self._added:
            return
        places, began = list(places), time.monotonic()
        await self._add(places, group)
        # The leader of the group's offsets has no epoch that we may read, so a long wait counts too.
        held_up = time.monotonic() - began > CALM_SECONDS
        while self._added and await self._in_doubt(held_up):
            await self._end(bool(self._committed))  # Waiting with it open would let it time out.
            self._leaders = await self._await_leaders()
            await self._repeat_ending()
            await self._add(places, group)
            held_up = False

    async def commit(self, batches: Sequence[Batch], group: Group, positions: Positions) -> None:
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
        await self._end(bool(self._committed) and not self._filled)

    async def _last_ending(self) -> bool | None:
        try:
            answer = await self._call(
                "start a producer",
                TransactionState(self.transaction),
                lambda answer: [code for code, _, _ in answer.transactions if code != _UNKNOWN_ID],
            )
        except UnsupportedError:
            self._wary = False  # A broker this old writes every marker.
            return None
        return _COMMITS.get(answer.transactions[0][2])

    async def _claim(self) -> None:
        await super().start()
        if self._committed is not None:
            await self._repeat_ending()

    async def _in_doubt(self, held_up: bool) -> bool:
        """Whether a marker may have been skipped since the leaders were last looked at."""
        before = self._leaders
        fresh = before and not before.fragile and time.monotonic() - before.seen_at < CALM_SECONDS
        if fresh or not self._wary:
            return False
        self._leaders = await self._cluster.retry(self._find_leaders)
        return self._committed is not None and (held_up or self._leaders != before)

    async def _find_leaders(self) -> Leaders:
        group = self._group.name if self._group else None
        return await Leaders.find(self._cluster, self.transaction, self._topics, group)

    async def _await_leaders(self) -> Leaders:
        async def attempt() -> Leaders:
            leaders = await self._find_leaders()
            leaders.require()
            return leaders

        return await self._cluster.retry(attempt)

    async def _repeat_ending(self) -> None:
        assert self._leaders is not None
        await self._add(self._leaders.epochs, self._group)
        await self._end(bool(self._committed))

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
        self._filled, self._committed = False, commit
