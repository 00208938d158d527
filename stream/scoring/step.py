"""From input records to verdicts. It knows nothing of Faust or groups, so a replay takes the same step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.events.batch import Cause, Events, Problem, Problems
from fraudscore.model.features.cards.history import CardHistory
from fraudscore.model.features.cards.retention import ENTRY
from fraudscore.model.features.cards.state import CardState, joined
from fraudscore.model.features.entities.state import EntityState
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.compression import MAX_BATCH_BYTES
from fraudscore.stream.kafka.records.layout import UNREAD
from fraudscore.stream.scoring.outbox import Outbox
from fraudscore.stream.scoring.placement import Placement

_UNREAD = Problem(
    Cause.TOO_LARGE, f"its batch is damaged, or decompresses to over {MAX_BATCH_BYTES >> 20} MiB"
)


@dataclass(frozen=True)
class Decoded:
    """Events before their keys are checked. One with a wrong key counts for its entities, as in a file."""

    scorer: Scorer
    values: Blobs  # The events as JSON.
    events: Events
    shadow: Events | None
    entities: EntityState | None = None  # Once it holds all that the events may see.

    @cached_property
    def times(self) -> Ints:
        """Of the good transactions."""
        assert self.events.transactions is not None
        return self.events.transactions.times[self.events.good]

    @property
    def watched(self) -> Events:
        """With the entities of both models."""
        if self.shadow is None:
            return self.events
        return replace(self.events, entities=self.shadow.entities | self.events.entities)

    def take(self, rows: Ints) -> Decoded:
        shadow = None if self.shadow is None else self.shadow.take(rows)
        return Decoded(self.scorer, self.values.take(rows), self.events.take(rows), shadow)


@dataclass(frozen=True, slots=True)
class Scored:
    """`verdicts.rows` and `verdicts.problems` together cover the records once."""

    values: Blobs  # The events as JSON.
    verdicts: Verdicts
    shadow: Verdicts | None = None


@dataclass(frozen=True, slots=True)
class SplitState:
    """The states of several partitions, each with its rows of a batch, which can then be scored as one."""

    parts: Sequence[tuple[CardState, slice]]

    def admit(self, events: Events) -> CardHistory:
        if len(self.parts) == 1:
            return self.parts[0][0].admit(events)
        histories = [state.admit(events.take(np.arange(rows.start, rows.stop))) for state, rows in self.parts]
        sizes = np.array([len(history.entries) for history in histories])
        shifts = np.repeat(sizes.cumsum() - sizes, [len(history.views) for history in histories])
        views = np.concatenate([history.views for history in histories])
        entries = joined([history.entries for history in histories], ENTRY)
        return CardHistory(entries, np.where(views < 0, views, views + shifts[:, None]))


@dataclass(frozen=True, slots=True)
class Step:
    """Await `codec.prepare(records)` first. Without `placement`, keys are not checked."""

    scorer: Scorer
    codec: Codec
    shadow: Scorer | None = None
    placement: Placement | None = None

    @property
    def entities(self) -> dict[str, str]:
        """Those of either model, each with the fields that it is read from."""
        scorers = filter(None, (self.shadow, self.scorer))
        return {
            name: repr(it.decoder.paths[name]) for it in scorers for name in it.model.kind.columns.entities
        }

    def read(self, records: Records) -> Decoded:
        values, events = self._decode(records)
        return Decoded(self.scorer, values, events, self.shadow.decode(values) if self.shadow else None)

    def decode(self, records: Records) -> Events:
        return self._placed(records, self._decode(records)[1])

    def warm(self, records: Records, state: CardState | SplitState) -> None:
        """Add events to their cards' history, and score none."""
        state.admit(self.decode(records))

    def score(
        self, records: Records, state: CardState | SplitState | None = None, decoded: Decoded | None = None
    ) -> Scored:
        """With entities it needs `decoded`, as a follower has prepared it."""
        decoded = decoded or self.read(records)
        events = self._placed(records, decoded.events)
        history = None if state is None else replace(state.admit(events), entities=decoded.entities)
        verdicts = self.scorer.score(events, history, _arrivals(self.scorer, records))
        if self.shadow is None or decoded.shadow is None:
            return Scored(decoded.values, verdicts)
        theirs = _rejecting(decoded.shadow, events.problems)
        shadow = self.shadow.score(theirs, history, _arrivals(self.shadow, records))
        return Scored(decoded.values, verdicts, shadow)

    def refuse(self, records: Records, problems: Sequence[Problem]) -> Scored:
        """Records that can't be scored, each with its problem."""
        values, events = self._decode(records)
        events = _rejecting(events, dict(enumerate(problems)))
        matrix = np.zeros((len(events), len(self.scorer.model.kind.names)))
        return Scored(values, self.scorer.decide(events, matrix, _arrivals(self.scorer, records)))

    def publish(self, topic: str, records: Records, scored: Scored, outbox: Outbox) -> Scored:
        """Give each record of `topic` its verdict or dead letter. Returns `scored` as it was published."""
        verdicts = scored.verdicts
        values = self.codec.from_json(Blobs.lines(verdicts.json_lines()))
        if too_large := outbox.add_verdicts(topic, records, verdicts.rows, values):
            kept = verdicts.take(np.flatnonzero(~np.isin(verdicts.rows, list(too_large))))
            scored = replace(scored, verdicts=replace(kept, events=_rejecting(kept.events, too_large)))
        outbox.add_dead_letters(topic, records, scored.verdicts.problems)
        return scored

    def _decode(self, records: Records) -> tuple[Blobs, Events]:
        values, problems = self.codec.to_json(records)
        unread = dict.fromkeys((records.values.sizes == UNREAD).nonzero()[0].tolist(), _UNREAD)
        return values, _rejecting(self.scorer.decode(values), problems | unread)

    def _placed(self, records: Records, events: Events) -> Events:
        return _rejecting(events, self.placement.problems(records, events)) if self.placement else events


def _arrivals(scorer: Scorer, records: Records) -> Ints:
    """Lists are refreshed after the records were fetched, so every change made before them is known."""
    scorer.model.policy.lists.refresh()
    return records.timestamps


def _rejecting(events: Events, problems: Problems) -> Events:
    return replace(events, problems=events.problems | problems) if problems else events
