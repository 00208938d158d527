"""One run over one assignment: recover, then fetch, score and commit, until stopped or something fails."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from functools import partial

import numpy as np

from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import BrokerError, Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetched, Fetcher
from fraudscore.stream.kafka.wire.offsets import Group, confirm_membership
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from fraudscore.stream.kafka.wire.writer import Place, Writer
from fraudscore.stream.scoring.entities.pacing import paced
from fraudscore.stream.scoring.merging import merged
from fraudscore.stream.scoring.step import SplitState
from fraudscore.stream.waiting import cancel, together
from fraudscore.stream.worker.committer import Committer
from fraudscore.stream.worker.context import WorkerContext
from fraudscore.stream.worker.recovery.resuming import Recovery
from fraudscore.stream.worker.repartition import forward, live_rows, unwrap
from fraudscore.stream.worker.watch import Assignment, Watch

# Has the agent run a piece of work for a topic and partition, and waits for it.
Deliver = Callable[[str, int, Callable[[], None]], Awaitable[None]]

_ABORT_SECONDS = 2
# Turns of the event loop between slices of a backlog. A request takes several, and the commit and the next
# fetch should move on while scoring does.
_TURNS = 8


class Session:
    """Nothing of a failed session is used again: the next one starts from what Kafka holds."""

    def __init__(
        self, context: WorkerContext, cluster: Cluster, group: Group, assignment: Assignment, deliver: Deliver
    ) -> None:
        self._context, self._cluster, self._group = context, cluster, group
        self._assignment, self._deliver = assignment, deliver
        self._settings, self._monitor = context.settings, context.monitor
        # A worker writes under the transactional id of its first partition. Claiming the others' too aborts
        # what a killed owner left open, which would otherwise block readers until it timed out.
        places = [(topic, partition) for topic, partitions in assignment.items() for partition in partitions]
        self._claims = {place: self._writer_for(place) for place in places if self._settings.exactly_once}
        self._writer = self._claims.get(places[0]) or Writer(cluster)
        self._committer = Committer(
            self._settings, self._writer, group, context.monitor, context.placement, places[0]
        )
        self._watch = Watch(context, cluster, group, assignment, self._committer)
        self._started = False

    async def run(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, commits what is scored and returns."""
        stopping = asyncio.create_task(stop.wait())
        tasks: list[asyncio.Task[object]] = [stopping]
        try:
            recovering = asyncio.create_task(self._recover())
            tasks += recovering, asyncio.create_task(self._watch.run())
            await _first_of(tasks)
            if not recovering.done():
                return
            tasks.remove(recovering)
            consuming = [asyncio.create_task(self._consume(*pair)) for pair in recovering.result().items()]
            committing = asyncio.create_task(self._committer.run())
            tasks += *consuming, committing
            self._watch.report_cards()
            self._monitor.assigned(self._assignment.get(self._settings.input, ()))
            await _first_of(tasks)
            await cancel(consuming)
            self._committer.close()
            await committing
            self._context.kept, self._started = self._committer.states, False
        finally:
            self._monitor.unassigned()
            await cancel(tasks)
            if self._started:
                with suppress(BrokerError, TimeoutError):
                    await asyncio.wait_for(self._writer.abort(), _ABORT_SECONDS)

    async def _recover(self) -> dict[str, dict[int, int]]:
        settings, cluster = self._settings, self._cluster
        await confirm_membership(cluster, self._group)
        await together(writer.start() for writer in self._claims.values())
        self._started = True
        counts = await self._watch.begin()
        if self._context.stateful:
            self._context.check_partitions(counts[settings.scored_topic], counts[settings.state_topic])
        self._committer.write_to(self._context.builders(counts))
        recovery = Recovery(self._context, cluster, self._group, self._committer)
        for topic, partitions in self._assignment.items():
            await recovery.restore_lost(topic, partitions, self._claims)
        return {
            topic: await recovery.resume(topic, partitions) for topic, partitions in self._assignment.items()
        }

    def _writer_for(self, place: Place) -> TransactionalWriter:
        transaction = self._settings.transactional_id(*place)
        return TransactionalWriter(self._cluster, transaction, list(self._context.max_bytes), self._group)

    async def _consume(self, topic: str, starts: Mapping[int, int]) -> None:
        fetcher = Fetcher(self._cluster, topic, starts)
        if not self._settings.repartition:
            fetches = paced(fetcher, starts, self._context.step)
        else:
            fetches = merged(fetcher, self._context.step) if topic == self._settings.input else aiter(fetcher)
        async with aclosing(fetches):
            async for fetched in fetches:
                for records in fetched.batches():
                    await self._committer.make_room()
                    work = await self._prepare(fetched, records)
                    await self._deliver(topic, int(records.partitions[0]), work)
                    for _ in range(_TURNS if fetched.behind else 0):
                        await asyncio.sleep(0)
                self._committer.advance(topic, fetched.positions)
                if not fetched.behind:
                    await self._committer.hurry(more_expected=fetcher.awaits_answers)

    async def _prepare(self, fetched: Fetched, records: Records) -> Callable[[], None]:
        """Do all the waiting here, so that the work and its offsets reach the committer in one piece."""
        topic = fetched.topic
        if topic == self._settings.repartition_topic:
            handle = await self._prepare_regrouped(fetched, records)
        else:
            await self._context.codec.prepare(records)
            handle = (
                partial(self._forward, records)
                if self._settings.repartition
                else await self._prepare_scoring(fetched, records, records)
            )

        def work() -> None:
            try:
                handle()
            except BaseException:
                self._committer.spoil()
                raise
            self._committer.advance(
                topic, records.next_offsets(), len(records), int(records.values.sizes.sum())
            )

        return work

    async def _prepare_regrouped(self, fetched: Fetched, homes: Records) -> Callable[[], None]:
        records, live = unwrap(fetched.topic, homes)
        await self._context.codec.prepare(records)
        early, due = np.flatnonzero(~live), np.flatnonzero(live)
        score = await self._prepare_scoring(fetched, homes.take(due), records.take(due)) if len(due) else None

        def handle() -> None:
            if len(early):
                self._context.step().warm(records.take(early), self._cards(homes.take(early)))
            if score:
                score()

        return handle

    async def _prepare_scoring(
        self, fetched: Fetched, homes: Records, records: Records
    ) -> Callable[[], None]:
        """`homes` are the same events as they lie in the topic whose partitions hold the card state."""
        # Entities are read for this model, so it scores even if another is promoted meanwhile.
        step = self._context.step()
        decoded = await self._context.follower.prepare(self._cluster, step, records, fetched)

        def score() -> None:
            scored = step.score(records, self._cards(homes) if self._context.stateful else None, decoded)
            self._committer.count(
                step.publish(self._settings.input, records, scored, self._committer.outbox), records
            )
            self._context.models.remember(scored)

        return score

    def _cards(self, homes: Records) -> SplitState:
        return SplitState(
            [(self._committer.states[partition].cards, rows) for partition, rows in homes.runs()]
        )

    def _forward(self, records: Records) -> None:
        step, committer = self._context.step(), self._committer
        events, live = step.decode(records), live_rows(records, committer.live_from)
        problems = forward(records, events, live, committer.builders[self._settings.repartition_topic])
        if problems:
            rows = sorted(problems)
            bad = records.take(np.array(rows))
            scored = step.refuse(bad, [problems[row] for row in rows])
            committer.count(step.publish(self._settings.input, bad, scored, committer.outbox), bad)


async def _first_of(tasks: Sequence[asyncio.Task[object]]) -> None:
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()
