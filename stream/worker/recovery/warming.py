"""Giving cards their history, from files and from the topic, without publishing verdicts for it."""

import logging
from collections.abc import Mapping
from contextlib import aclosing

from fraudscore.model.arrays import Ints
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetcher
from fraudscore.stream.kafka.wire.offsets import EARLIEST, list_offsets
from fraudscore.stream.scoring.file_history import FileHistory, rows_by_partition
from fraudscore.stream.worker.committer import Committer
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.repartition import homes, unwrap
from fraudscore.stream.worker.state import Checkpoint

log = logging.getLogger(__name__)

_ROWS_PER_COMMIT = 50_000


class Warming:
    """Commits as it goes, with the group's offsets held at `starts`, so the next owner can carry on."""

    def __init__(
        self, context: WorkerContext, cluster: Cluster, committer: Committer, starts: Mapping[int, int]
    ) -> None:
        self._context, self._cluster, self._committer, self._starts = context, cluster, committer, starts
        self._topic = context.settings.scored_topic

    async def from_files(self, history: FileHistory, first_rows: Mapping[int, int]) -> None:
        context, source = self._context, self._context.settings.input
        searched = first_rows if context.placement else range(await self._cluster.partition_count(source))
        wanted = await history.rows_not_in(
            self._cluster, source, searched, context.step(), context.monitor.progressed
        )
        choices = await self._homes(history)
        for partition, rows in rows_by_partition(wanted, choices, first_rows).items():
            rows = rows[rows >= first_rows[partition]]
            for at in range(0, len(rows), _ROWS_PER_COMMIT):
                chunk = rows[at : at + _ROWS_PER_COMMIT]
                self._committer.states[partition].cards.admit(history.events.take(chunk))
                await self._commit(
                    {partition: Checkpoint(topic=self._topic, offset=0, file_row=int(chunk[-1]) + 1)}
                )
            await self._commit({partition: Checkpoint(topic=self._topic, offset=0)})
            log.info("warmed partition %d with %d transactions from files", partition, len(rows))

    async def from_topic(self, reached: Mapping[int, int]) -> None:
        """Take in what lies between each state's offset and the group's."""
        firsts = await list_offsets(self._cluster, self._topic, reached, EARLIEST)
        for partition, offset in reached.items():
            if 0 < offset < firsts[partition]:
                log.error(
                    "partition %d: offsets %d to %d left topic %s before they reached the cards' history",
                    partition, offset, firsts[partition] - 1, self._topic,
                )  # fmt: skip
        starts = {partition: max(offset, firsts[partition]) for partition, offset in reached.items()}
        async with aclosing(aiter(Fetcher(self._cluster, self._topic, starts, self._starts))) as fetches:
            async for fetched in fetches:
                for partition, records in fetched.records.by_partition():
                    if self._context.settings.repartition:
                        records, _ = unwrap(self._topic, records)
                    await self._context.codec.prepare(records)
                    self._context.step().warm(records, self._committer.states[partition].cards)
                await self._commit(
                    {p: Checkpoint(topic=self._topic, offset=at) for p, at in fetched.positions.items()}
                )
        log.info("warmed partitions %s from topic %s", sorted(reached), self._topic)

    async def _homes(self, history: FileHistory) -> list[Ints]:
        """Ask this after reading the topic, whose events show which partitioner is in use."""
        if placement := self._context.placement:
            choices = placement.could_hold(history.keys)
            if len(choices) > 1 and placement.partitions > 1:
                log.info(
                    "no event shows the partitioner yet, so each card is warmed on both partitions where it "
                    "could arrive. The unused copy expires, and --partitioner avoids it"
                )
            return choices
        assert history.events.transactions is not None
        return [homes(history.events.transactions.cards, await self._cluster.partition_count(self._topic))]

    async def _commit(self, checkpoints: Mapping[int, Checkpoint]) -> None:
        for partition, checkpoint in checkpoints.items():
            self._committer.save(partition, checkpoint)
        if checkpoints:
            await self._committer.commit_now({(self._topic, p): self._starts[p] for p in checkpoints})
            self._context.monitor.progressed()
