"""Waiting for several tasks, for their cancellation, or for an event up to a deadline."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from typing import Any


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
