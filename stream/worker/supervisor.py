"""Running a session for each assignment, and a fresh one after any failure that may pass."""

import asyncio
import logging
import time
from collections.abc import Callable

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka import topics
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster, TopicReplacedError
from fraudscore.stream.kafka.wire.fetcher import OutOfRangeError
from fraudscore.stream.kafka.wire.offsets import EARLIEST, STALE_MEMBER_CODES, Group, list_offsets
from fraudscore.stream.waiting import set_within
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.session import Deliver, Session
from fraudscore.stream.worker.watch import Assignment

log = logging.getLogger(__name__)

_FINISH_SECONDS = 10
_LONGEST_PAUSE = 5.0
_IDLE_CHECK_SECONDS = 10
_TOO_LARGE = (10, 18)  # For the topic, or for a segment of it.
_INVALID_RECORD = 87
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
                if error.code in (*_TOO_LARGE, _INVALID_RECORD):
                    await self._context.reread_settings(too_large=error.code in _TOO_LARGE)
                pause = 0.1 if time.monotonic() - began > 60 else min(pause * 2 + 0.1, _LONGEST_PAUSE)
                await set_within(self._stop, pause)

    async def _attempt(self, group: Group, assignment: Assignment, deliver: Deliver) -> None:
        async with Cluster.open(self._context.settings.connection.arguments()) as cluster:
            try:
                await Session(self._context, cluster, group, assignment, deliver).run(self._stop)
            except TopicReplacedError as error:
                log.error("%s", error)  # The next session finds out what follows from it.
            except OutOfRangeError as error:
                # If retention passed the offset, the next session reports the range and goes on.
                firsts = await list_offsets(cluster, error.topic, [error.partition], EARLIEST)
                if error.offset >= firsts[error.partition]:
                    raise FraudscoreError(
                        f"{error}, which is past its end: the topic was cut short. "
                        "Use a new --group, or reset this one's offsets"
                    ) from None

    async def _idle(self) -> None:
        """A spare worker is ready. But every worker is spare while the input is deleted."""
        settings, monitor = self._context.settings, self._context.monitor
        monitor.lag({})
        monitor.cards(0)
        while not self._stop.is_set():
            try:
                await topics.require(settings.connection, settings.input)
            except FraudscoreError as error:
                log.error("%s", error)
                monitor.unassigned()
            else:
                monitor.assigned(())
            for _ in range(_IDLE_CHECK_SECONDS):
                monitor.progressed()
                await set_within(self._stop, 1)
        monitor.unassigned()
