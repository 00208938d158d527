"""Making sure that all workers of a group seal card state with one secret, before any of them writes.

Each opens only its own partitions' state, so two secrets would otherwise go unnoticed until a rebalance.
"""

import asyncio
import time
from collections.abc import Sequence

from fraudscore.model.secret import FILE_VARIABLE, VARIABLE, Secret, SecretError
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.offsets import Group, committed
from fraudscore.stream.worker.committer import Note

# The owner of partition 0 chooses for a new group. It may be slow, or of a release that seals nothing.
_CHOOSING_SECONDS = 5


class Sealing:
    """`mark` goes in the offsets' notes. It names the state's topic, as a new one may have a new secret."""

    def __init__(self, cluster: Cluster, group: Group, topic: str, state_topic_id: str | None) -> None:
        self._cluster, self._group, self._topic = cluster, group, topic
        self._secret, self._prefix = Secret.for_writing(), f"{state_topic_id}:"
        self.mark = self._prefix + self._secret.digest(b"", b"group")[:8].hex()

    async def await_choice(self, partitions: Sequence[int]) -> None:
        """Call it before committing the mark, and `check` after."""
        deadline = time.monotonic() + _CHOOSING_SECONDS
        while not await self.check() and 0 not in partitions and time.monotonic() < deadline:
            await asyncio.sleep(0.1)

    async def check(self) -> bool:
        """Whether the group has a secret: that of the lowest partition with a mark. Raises for another."""
        everywhere = range(await self._cluster.partition_count(self._topic))
        found = await committed(self._cluster, self._group, self._topic, everywhere, stable=False)
        marks = (Note.of(found[partition]).sealed or "" for partition in sorted(found))
        chosen = next((mark for mark in marks if mark.startswith(self._prefix)), None)
        if chosen not in (None, self.mark):
            raise SecretError(
                "this group's card state was sealed with another secret than the one in "
                f"{self._secret.source}. Give every worker the same: set {VARIABLE}, or {FILE_VARIABLE} "
                "to a file that holds it"
            )
        return chosen is not None
