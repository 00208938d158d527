"""Staying in the consumer group, from a thread of its own so that a long batch can't delay a heartbeat."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any

from aiokafka.abc import ConsumerRebalanceListener
from aiokafka.client import AIOKafkaClient
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.errors import GroupAuthorizationFailedError, InvalidSessionTimeoutError, KafkaError
from aiokafka.structs import TopicPartition

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.wire.offsets import Group
from fraudscore.stream.worker.settings import Settings

_NEVER_MS = 10**15  # aiokafka would leave the group after this long without a fetch of its own.
_REBALANCE_MS = 30_000
_HEARTBEAT_MS = 500
_METADATA_MS = 5000  # How soon added partitions are noticed.
_CHECK_SECONDS = 0.1

type Partitions = Iterable[TopicPartition]
type Callback = Coroutine[Any, Any, None]


class Membership(ConsumerRebalanceListener):
    """`revoked` and `assigned` run on the caller's event loop, and a rebalance waits for them."""

    def __init__(
        self,
        settings: Settings,
        revoked: Callable[[Partitions], Callback],
        assigned: Callable[[Partitions, Group], Callback],
    ) -> None:
        self._settings, self._revoked, self._assigned = settings, revoked, assigned
        self._loop = asyncio.get_running_loop()
        self._leaving = threading.Event()
        self._joined = False
        self._callback_error: Exception | None = None
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()

    def join(self, topics: Iterable[str]) -> None:
        if self._joined or self._leaving.is_set():
            return
        self._joined = True
        # Leaving takes a broker that answers, and the process must be able to end without one.
        threading.Thread(target=self._run, args=(set(topics),), name="group", daemon=True).start()

    async def ended(self) -> None:
        """Return after `leave`, or raise what keeps this member out of its group."""
        group = self._settings.group
        try:
            await asyncio.wrap_future(self._ended)
        except GroupAuthorizationFailedError:
            message = f"not authorized to join the group {group}: this user has no ACL on it"
            raise FraudscoreError(message) from None
        except InvalidSessionTimeoutError:
            message = "--session-timeout is outside the brokers' group.min and max.session.timeout.ms"
            raise FraudscoreError(message) from None
        except KafkaError as error:
            raise FraudscoreError(f"could not stay in the group {group}: {error}") from None

    async def leave(self) -> None:
        self._leaving.set()
        if self._joined and not self._ended.done():
            await self.ended()

    async def on_partitions_revoked(self, revoked: Partitions) -> None:
        await self._on_callers_loop(self._revoked(revoked))

    async def on_partitions_assigned(self, assigned: Partitions) -> None:
        group = Group(self._settings.group, self._coordinator.generation, self._coordinator.member_id)
        await self._on_callers_loop(self._assigned(assigned, group))

    async def _on_callers_loop(self, callback: Callback) -> None:
        try:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(callback, self._loop))
        except Exception as error:  # aiokafka would log it, and keep partitions that nobody scores.
            self._callback_error = error

    def _run(self, topics: set[str]) -> None:
        try:
            asyncio.run(self._stay(topics))
        except Exception as error:
            self._ended.set_exception(error)
        except asyncio.CancelledError:  # One of aiokafka's tasks was, and passing that on would go unnoticed.
            self._ended.set_exception(RuntimeError("the group's coordination was cancelled"))
        else:
            self._ended.set_result(None)

    async def _stay(self, topics: set[str]) -> None:
        async with AsyncExitStack() as stack:
            client = AIOKafkaClient(
                **self._settings.connection.arguments(),
                request_timeout_ms=_REBALANCE_MS + 5000,
                metadata_max_age_ms=_METADATA_MS,
            )
            stack.push_async_callback(client.close)
            await client.bootstrap()
            await client.set_topics(topics)
            subscription = SubscriptionState()
            subscription.register_fetch_waiters(set())  # Errors are passed to these, and nobody fetches here.
            subscription.subscribe(topics, listener=self)
            self._coordinator = GroupCoordinator(
                client,
                subscription,
                group_id=self._settings.group,
                enable_auto_commit=False,
                session_timeout_ms=int(self._settings.session_seconds * 1000),
                heartbeat_interval_ms=_HEARTBEAT_MS,
                rebalance_timeout_ms=_REBALANCE_MS,
                max_poll_interval_ms=_NEVER_MS,
            )
            stack.push_async_callback(self._coordinator.close)
            while not self._leaving.is_set():
                self._coordinator.check_errors()
                if self._callback_error:
                    raise self._callback_error
                await asyncio.sleep(_CHECK_SECONDS)
