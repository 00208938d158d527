"""The Faust app: one agent scores every batch, and rebalances start and stop the sessions that feed it."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import faust
import uvloop
from faust.types import TP

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.scoring.precompile import precompile
from fraudscore.stream.worker.agent.transport import BatchApp
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.models.preflight import preflight
from fraudscore.stream.worker.supervisor import Supervisor

log = logging.getLogger(__name__)

_LEAVE_SECONDS = 5


@dataclass(frozen=True, slots=True, repr=False)
class ScoringJob:
    """The agent's event. If `done` was cancelled, its session has ended and the batch is dropped."""

    score: Callable[[], None]
    done: asyncio.Future[None]


def build_app(context: WorkerContext, supervisor: Supervisor) -> BatchApp:
    app = BatchApp(context.settings)

    @app.agent(app.batches())
    async def score(batches: faust.StreamT[ScoringJob]) -> None:
        async for batch in batches:
            if batch.done.cancelled():
                continue
            try:
                batch.score()
            except Exception as error:  # Faust would log it, and go on with the next batch.
                batch.done.set_exception(error)
            else:
                batch.done.set_result(None)

    async def deliver(generation: int, topic: str, partition: int, work: Callable[[], None]) -> None:
        batch = ScoringJob(work, app.loop.create_future())
        try:
            await app.batch_consumer.deliver(topic, partition, generation, batch)
            await batch.done
        finally:
            batch.done.cancel()

    @app.on_partitions_assigned.connect  # type: ignore[arg-type]
    async def assigned(_: BatchApp, partitions: Iterable[TP], **__: Any) -> None:
        group, assignment = app.batch_consumer.group, dict[str, list[int]]()
        for topic, partition in sorted(partitions):
            assignment.setdefault(topic, []).append(partition)
        await supervisor.assign(group, assignment, partial(deliver, group.generation))

    @app.on_partitions_revoked.connect
    async def revoked(*_: Any, **__: Any) -> None:
        await supervisor.release()

    return app


def run(context: WorkerContext) -> None:
    """Score until SIGTERM or SIGINT, then commit and leave the group."""
    uvloop.run(_serve(context))


async def _serve(context: WorkerContext) -> None:
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    failures: list[BaseException] = []  # The last commit may fail too, after a signal has set `ended`.

    def fail(error: BaseException) -> None:
        failures.append(error)
        ended.set()

    await context.prepare()
    await preflight(context.settings, context.models.scorer, context.bookmarked)
    precompile(context.step(), context.stateful)
    for number in signal.SIGTERM, signal.SIGINT:
        loop.add_signal_handler(number, ended.set)
    supervisor = Supervisor(context, fail)
    app = build_app(context, supervisor)
    # Decoding makes many short-lived objects and no cycles, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(100_000)
    calls = app.start(), _watch(app), app.batch_consumer.membership.ended(), context.models.follow()
    tasks = [asyncio.create_task(call) for call in calls]
    for task in tasks:
        task.add_done_callback(
            lambda task: None if task.cancelled() or not (error := task.exception()) else fail(error)
        )
    await ended.wait()
    for task in tasks:
        task.cancel()
    await supervisor.close()
    # Not as a step of `app.stop`, which swallows the cancellation that a timeout needs.
    with suppress(TimeoutError, FraudscoreError):
        await asyncio.wait_for(app.batch_consumer.membership.leave(), _LEAVE_SECONDS)
    await app.stop()
    error = next(iter(failures), None)
    if isinstance(error, FraudscoreError | OSError):
        raise error
    if error:
        # The log's handler keeps what an exception says of an event out of the traceback.
        log.error("the worker failed", exc_info=error)
        raise FraudscoreError(
            "stopped after an internal error. No offset has passed an event without a verdict"
        )


async def _watch(app: BatchApp) -> None:
    """Raise what crashed the app, which Faust only logs."""
    while app.crash_reason is None:
        await asyncio.sleep(0.25)
    raise app.crash_reason
