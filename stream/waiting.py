"""Waiting for a command's work, for several tasks or their cancellation, or for an event up to a deadline."""

import asyncio
import signal
from collections.abc import Awaitable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any

import uvloop


def run_interruptibly[T](work: Coroutine[Any, Any, T]) -> T:
    """A scheduler's SIGTERM cancels the work as Ctrl-C does, so that it can end what is under way."""

    async def run() -> T:
        task = asyncio.create_task(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        return uvloop.run(run())
    except asyncio.CancelledError:
        raise SystemExit(128 + signal.SIGTERM) from None


async def together[T](calls: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but a failure cancels the rest, and waits for them to end."""
    waiting = list(calls)
    if len(waiting) < 2:
        return [await call for call in waiting]
    tasks = [asyncio.ensure_future(call) for call in waiting]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        return [task.result() for task in tasks if task.done()]
    except BaseException:
        await cancel(tasks)
        raise


async def cancel(tasks: Sequence[asyncio.Future[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def set_within(event: asyncio.Event, seconds: float) -> bool:
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()
