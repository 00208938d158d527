"""One replay: fix the range, warm the cards, and take the worker's scoring step over every record."""

import asyncio
import hashlib
import logging
from collections import Counter
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import UsageError
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import WHOLE, Bounds, Offsets, Range, open_cluster, resolve
from fraudscore.stream.kafka.records.columns import Records
from fraudscore.stream.kafka.wire.cluster import Cluster
from fraudscore.stream.kafka.wire.fetcher import Fetched
from fraudscore.stream.replay.changes import Changes
from fraudscore.stream.replay.files import Write, drafting, verdict_file
from fraudscore.stream.replay.history import Cards
from fraudscore.stream.replay.publishing import Publisher
from fraudscore.stream.scoring.entities.follower import Follower
from fraudscore.stream.scoring.file_history import HistoryReader
from fraudscore.stream.scoring.placement import Placement
from fraudscore.stream.scoring.sampling import refuse_misfit
from fraudscore.stream.scoring.step import Scored, Step

log = logging.getLogger(__name__)

BAD_EVENTS_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class Replay:
    """Verdicts go to the topic `output` or the file `out`. With `against`, they may go nowhere."""

    connection: Connection
    input: str
    scorer: Scorer
    fields: Mapping[str, str] = field(default_factory=dict)  # Those that the scorer was given.
    bounds: Bounds = WHOLE
    output: str | None = None
    dead_letter: str | None = None
    avro: bool = False
    out: Path | None = None
    against: Scorer | None = None
    changes: Path | None = None
    repartition: bool = False
    partitioner: str | None = None
    read_history: HistoryReader | None = None

    def __post_init__(self) -> None:
        if (self.output and self.out) or not (self.output or self.out or self.against):
            raise UsageError("give either --output TOPIC or --out FILE")
        if (self.dead_letter or self.avro) and not self.output:
            raise UsageError("--dead-letter and --verdict-format go with --output")
        if self.changes and (not self.against or self.changes == self.out):
            raise UsageError("--changes needs --compare, and a file of its own")
        if self.against and self.against.model.kind.name != self.scorer.model.kind.name:
            raise UsageError("the two models read different kinds of event, so they can't be compared")
        if (self.repartition or self.partitioner or self.read_history) and not self.stateful:
            raise UsageError("--warm, --repartition and --partitioner are for transaction models")

    @property
    def stateful(self) -> bool:
        return self.scorer.model.kind.keeps_cards

    @property
    def name(self) -> str:
        """The same for runs that continue one another. So a later end carries a replay further."""
        since = self.bounds.since and (self.bounds.since.value, self.bounds.since.is_time)
        reading = sorted(self.fields.items()), self.scorer.minor_units, self.repartition, self.partitioner
        identity = self.input, self.output, self.scorer.model.hash, since, reading
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


@dataclass
class Outcome:
    verdicts: int = 0
    fraud: int = 0
    bad: Counter[str] = field(default_factory=Counter)  # By reason.
    resumed: int = 0  # Offsets that earlier runs had covered.
    predating: int = 0  # Events older than the model's table of location history.
    history_cut_short: bool = False
    changes: Changes | None = None


async def replay(job: Replay) -> Outcome:
    async with AsyncExitStack() as stack:
        write = stack.enter_context(verdict_file(job.out, job.scorer.copy)) if job.out else None
        outcome = Outcome()
        if job.against:
            outcome.changes = Changes(stack.enter_context(drafting(job.changes)) if job.changes else None)
        codec = Codec(job.connection.registry, job.output if job.avro else None, topic=job.input)
        cluster = await stack.enter_async_context(open_cluster(job.connection, job.input))
        span, publisher = await resolve(cluster, job.input, job.bounds), None
        await refuse_misfit(cluster, span, job.scorer, codec)
        if job.output:
            topics = job.output, job.dead_letter
            publisher, rest = await Publisher.open(job.connection, cluster, job.name, span, *topics)
            stack.push_async_callback(publisher.settle)
            span, outcome.resumed = rest, span.size - rest.size
        keyed = job.stateful and not job.repartition
        step = Step(
            job.scorer, codec, job.against, Placement(len(span.ends), job.partitioner) if keyed else None
        )
        if span.size:
            await _Run(job, cluster, step, span, outcome, publisher or write).score()
    return outcome


class _Run:
    def __init__(
        self,
        job: Replay,
        cluster: Cluster,
        step: Step,
        span: Range,
        outcome: Outcome,
        sink: Publisher | Write | None,
    ) -> None:
        self._job, self._cluster, self._step, self._span = job, cluster, step, span
        self._outcome, self._sink = outcome, sink
        self._cards = Cards(cluster, step, span) if job.stateful else None

    async def score(self) -> None:
        if self._cards:
            await self._cards.warm(self._job.read_history() if self._job.read_history else None)
        follower = Follower(self._job.input, self._job.read_history)
        await follower.begin(self._cluster, self._step, self._job.input, self._span.starts)
        async with aclosing(self._fetches()) as fetches:
            async for fetched in fetches:
                await self._step.codec.prepare(fetched.records)
                moved: Offsets = {}
                for records in fetched.batches():
                    decoded = await follower.prepare(self._cluster, self._step, records, fetched)
                    cards = self._cards.split(records) if self._cards else None
                    self._deliver(records, self._step.score(records, cards, decoded))
                    moved |= records.next_offsets()
                    await asyncio.sleep(0)  # The next fetch and the last commit go on meanwhile.
                if isinstance(self._sink, Publisher):
                    await self._sink.advance(
                        moved | fetched.positions, int(fetched.records.values.sizes.sum())
                    )
        if isinstance(self._sink, Publisher):
            await self._sink.finish()
        self._outcome.history_cut_short = bool(self._cards and self._cards.cut_short)

    def _fetches(self) -> AsyncGenerator[Fetched]:
        if self._cards:
            return self._cards.read(self._span, "replaying", scoring=True)
        return self._span.read(self._cluster, "replaying")

    def _deliver(self, records: Records, scored: Scored) -> None:
        if isinstance(self._sink, Publisher):
            scored = self._step.publish(self._job.input, records, scored, self._sink.outbox)
        elif self._sink:
            self._sink(scored.verdicts)
        outcome, events, verdicts = self._outcome, scored.verdicts.events, scored.verdicts
        outcome.verdicts += len(verdicts)
        outcome.fraud += int(np.count_nonzero(verdicts.fraud))
        for row in sorted(events.problems)[: max(0, BAD_EVENTS_SHOWN - outcome.bad.total())]:
            place = f"partition {records.partitions[row]}, offset {records.offsets[row]}"
            log.warning("%s: %s", place, events.problems[row])
        outcome.bad.update(str(problem.reason) for problem in events.problems.values())
        if outcome.changes and scored.shadow is not None:
            outcome.changes.add(records, verdicts, scored.shadow)
        if self._cards:
            self._cards.check_reach(records, events)
        outcome.predating += verdicts.model.kind.older_rows(events)
