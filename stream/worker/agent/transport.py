"""A Faust transport whose messages are whole batches.

Faust runs the agent, the rebalances and the lifecycle. It neither fetches nor commits, because that costs
four tasks for each record and commits past records that failed. A session does both, and hands over batches.
"""

import asyncio
import logging
from collections.abc import Iterable
from typing import Any, NoReturn, cast

import faust
from faust.tables.manager import TableManager
from faust.transport import base
from faust.transport.consumer import ensure_TPset
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from fraudscore.stream.kafka.wire.offsets import Group
from fraudscore.stream.worker.agent.membership import Membership, Partitions
from fraudscore.stream.worker.settings import Settings

# Faust would log under this module's name, and so pass for our own lines, which are trusted to hold no event.
_FAUST_LOG = logging.getLogger("faust")


class BatchApp(faust.App):
    """An app whose events are the objects handed to `BatchConsumer.deliver`."""

    logger = _FAUST_LOG

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False
        enable_web = False

    def __init__(self, settings: Settings) -> None:
        self.worker_settings = settings
        super().__init__(
            "fraudscore",
            env={},  # Faust would take variables such as APP_VERSION and WEB_PORT for its own settings.
            TableManager=_NoTables,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            loop=asyncio.get_running_loop(),
        )
        self.transport = _Transport([], self)

    def batches(self) -> faust.TopicT:
        return self.topic(*self.worker_settings.subscriptions, schema=_Unchanged(), acks=False)

    @property
    def batch_consumer(self) -> BatchConsumer:
        return cast(BatchConsumer, self.consumer)

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables."""

    async def _on_agent_error(self, agent: object, exc: BaseException) -> None:
        """Faust would restart the agent, and a session would wait for ever for the batch that was dropped."""
        await self.crash(exc)


class BatchConsumer(base.Consumer):
    """Tells Faust of rebalances, and passes batches to the agent."""

    logger = _FAUST_LOG
    group: Group  # This member's place in the group, as of the latest assignment.

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._partitions: set[TP] = set()
        self.membership = Membership(cast(BatchApp, self.app).worker_settings, self._revoke, self._assign)

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.membership.join(topics)

    def assignment(self) -> set[TP]:
        return self._partitions

    async def deliver(self, topic: str, partition: int, generation: int, batch: object) -> None:
        value = cast(bytes, batch)
        await self.callback(
            ConsumerMessage(
                topic, partition, 0, 0.0, 0, None, None, value, None, 0, 0, generation_id=generation
            )
        )

    async def _revoke(self, partitions: Partitions) -> None:
        self.app.on_rebalance_start()
        await self.on_partitions_revoked(ensure_TPset(partitions))

    async def _assign(self, partitions: Partitions, group: Group) -> None:
        self.group, self._partitions = group, ensure_TPset(partitions)
        self.app.consumer_generation_id = group.generation
        await self.on_partitions_assigned(self._partitions, group.generation)
        self.app.on_rebalance_end()

    def _left_to_sessions(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("sessions fetch, seek and commit")

    _getmany = _to_message = _commit = _seek = _new_topicpartition = _left_to_sessions
    seek_to_committed = seek_wait = position = earliest_offsets = highwater = highwaters = _left_to_sessions
    create_topic = topic_partitions = key_partition = _left_to_sessions


class _Transport(base.Transport):
    Consumer = BatchConsumer


class _Unchanged(faust.Schema):  # type: ignore[type-arg]
    def loads_key(self, *_: Any, **__: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _NoTables(TableManager):
    """Card state is no Faust table, so there is none to wait for, and the agent resumes at once."""

    logger = _FAUST_LOG

    async def on_start(self) -> None:
        """Faust's recovery, which would also start its fetcher, stays off."""

    async def wait_until_tables_registered(self) -> None:
        pass

    async def on_rebalance(self, *_: Any, **__: Any) -> None:
        self.app.flow_control.resume()
