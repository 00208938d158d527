"""The one path from events to verdicts, for files, topics and the Python API alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.decision import rules
from fraudscore.model.decision.verdicts import UNSCORED, Verdicts
from fraudscore.model.events.batch import Events
from fraudscore.model.events.encoded import Values
from fraudscore.model.features import checks
from fraudscore.model.features.decoding import EventDecoder
lazy from fraudscore.model.decision.model import Model
lazy from fraudscore.model.features.cards.state import CardHistory


class Scorer:
    """A model, set up for one source of events.

    `fields` and `minor_units` say where that source differs from the training data. `copy` names the
    fields that verdicts carry. Bad events never raise: they are in `Events.problems`.
    """

    def __init__(
        self,
        model: Model,
        *,
        fields: Mapping[str, str] | None = None,
        minor_units: bool | None = None,
        copy: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.copy = tuple(dict.fromkeys(copy))
        self.minor_units = model.minor_units if minor_units is None else minor_units
        self.units_stated = minor_units is not None
        # What `Events.extras` must hold.
        self.extra_fields = sorted({*copy, *rules.extra_fields(model.policy.rules, model.kind)})
        self.decoder = EventDecoder(model.kind, [fields or {}, model.fields], self.extra_fields)

    def decode(self, values: Values) -> Events:
        """JSON events, ready to score."""
        return self.accept(self.decoder.decode(values))

    def accept(self, events: Events) -> Events:
        """Events from a table, ready to score. Call it once: it converts minor units."""
        kind = self.model.kind
        # A model that was trained on minor units reads them now as it did then.
        if self.minor_units and not self.model.minor_units:
            events = checks.reject_unknown_exponents(events, self.model.money)
        geographic = kind.locations is not None and kind.locations.geographic
        return checks.accept(events, kind.columns, self.model.money, self.minor_units, geographic)

    def score(
        self, events: Events, history: CardHistory | None = None, timestamps: Ints | None = None
    ) -> Verdicts:
        """`history` is what `CardState.admit` gave for these events, if they are transactions.

        They meet the lists as those were at their Kafka `timestamps` or, without any, as they are now.
        """
        return self.decide(events, self.model.kind.matrix(events, self.model.money, history), timestamps)

    def decide(self, events: Events, matrix: Floats, timestamps: Ints | None = None) -> Verdicts:
        """The verdicts of events whose features are already known."""
        rows = np.flatnonzero(events.good)
        features = matrix[rows] if events.problems else matrix
        scores = self.model.detector.score(features)
        if not self.model.policy.rules:
            return Verdicts(self.model, events, rows, features, scores, np.full(len(rows), -1), self.copy)
        every = np.full(len(events), np.nan)
        every[rows] = scores
        return self.apply_rules(events, matrix, every, timestamps)

    def apply_rules(
        self, events: Events, matrix: Floats, scores: Floats, timestamps: Ints | None = None
    ) -> Verdicts:
        """The verdicts of events whose scores are known too. A bad one has one if a rule calls it fraud."""
        model, policy = self.model, self.model.policy
        moments = None if timestamps is None else self.arrivals(events, timestamps)
        inputs = rules.RuleInputs(model.kind, events, matrix, scores, policy.lists, moments)
        fired, unscored = inputs.first(policy.rules), {}
        hits = [inputs.hits(rule) for rule in policy.rules if rule.shadow]
        shadowed = np.column_stack(hits) if hits else None
        if events.problems:
            flags = np.array([*(rule.verdict == "fraud" for rule in policy.rules), False])
            decided = np.flatnonzero(flags[fired] & ~events.good)
            unscored = {row: events.problems[row] for row in decided.tolist()}
            left = {row: problem for row, problem in events.problems.items() if row not in unscored}
            events, matrix, scores = replace(events, problems=left), matrix.copy(), scores.copy()
            matrix[decided], scores[decided] = np.nan, UNSCORED
        every = np.arange(len(events))
        verdicts = Verdicts(model, events, every, matrix, scores, fired, self.copy, shadowed, unscored)
        return verdicts.take(np.flatnonzero(events.good)) if events.problems else verdicts

    def arrivals(self, events: Events, timestamps: Ints) -> Ints:
        """Or -1: a timestamp that repeats the event's own time, from before the model, is no arrival."""
        if events.transactions is None:
            return timestamps
        copied = timestamps // 1000 == events.transactions.times // 1000
        return np.where(copied & (timestamps < self.model.provenance.trained_at), -1, timestamps)
