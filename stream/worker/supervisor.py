"""Running a session for each assignment, and a fresh one after any failure that may pass."""

import asyncio
import logging
import time
from collections.abc import Callable

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster
from fraudscore.stream.kafka.wire.fetcher import OutOfRangeError
from fraudscore.stream.kafka.wire.offsets import EARLIEST, STALE_MEMBER_CODES, Group, list_offsets
from fraudscore.stream.waiting import set_within
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.session import Assignment, Deliver, Session

log = logging.getLogger(__name__)

_FINISH_SECONDS = 10
_LONGEST_PAUSE = 5.0
_TOO_LARGE = (10, 18)  # For the topic, or for a segment of it.
_NOT_AUTHORIZED = (30, 31, 53)  # For the group, the cluster or the transactional id.


class Supervisor:
    """`fail` is told of an error that trying again can't mend."""

    def __init__(self, context: WorkerContext, fail: Callable[[BaseException], None]) -> None:
        self._context, self._fail = context, fail
        self._stop = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        await self.release()

    async def assign(self, group: Group, assignment: Assignment, deliver: Deliver) -> None:
        await self.release()
        if self._closed:
            return
        log.info("assigned partitions %s", list(assignment.get(self._context.settings.input, ())))
        self._stop = asyncio.Event()
        self._task = asyncio.create_task(self._run(group, assignment, deliver))
        self._task.add_done_callback(self._ended)

    async def release(self) -> None:
        """Commit what is scored, unless that takes too long. Then the next owner scores it again."""
        self._stop.set()
        if task := self._task:
            await asyncio.wait([task], timeout=_FINISH_SECONDS)
            task.cancel()
            await asyncio.wait([task])

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    async def _run(self, group: Group, assignment: Assignment, deliver: Deliver) -> None:
        if self._context.settings.scored_topic not in assignment:
            self._context.kept.clear()
        if not assignment:
            await self._idle()
        pause = 0.0
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                await self._attempt(group, assignment, deliver)
            except BrokerError as error:
                if error.code in _NOT_AUTHORIZED:
                    raise
                self._context.monitor.aborted()
                if error.code in STALE_MEMBER_CODES:
                    log.warning("the group went on without this worker, which will join it again")
                    await set_within(self._stop, _LONGEST_PAUSE)
                    continue
                log.error("%s. The offsets hold, and the worker will try again", error)
                if error.code in _TOO_LARGE:
                    await self._context.reread_limits()
                pause = 0.1 if time.monotonic() - began > 60 else min(pause * 2 + 0.1, _LONGEST_PAUSE)
                await set_within(self._stop, pause)

    async def _attempt(self, group: Group, assignment: Assignment, deliver: Deliver) -> None:
        async with Cluster.open(self._context.settings.connection.arguments()) as cluster:
            try:
                await Session(self._context, cluster, group, assignment, deliver).run(self._stop)
            except OutOfRangeError as error:
                # If retention passed the offset, the next session reports the range and goes on.
                firsts = await list_offsets(cluster, error.topic, [error.partition], EARLIEST)
                if error.offset >= firsts[error.partition]:
                    raise FraudscoreError(
                        f"{error}, which is past its end: the topic was recreated or cut short. "
                        "Use a new --group, or reset this one's offsets"
                    ) from None

    async def _idle(self) -> None:
        self._context.monitor.assigned(())
        self._context.monitor.lag({})
        self._context.monitor.cards(0)
        while not self._stop.is_set():
            self._context.monitor.progressed()
            await set_within(self._stop, 1)
        self._context.monitor.unassigned()
