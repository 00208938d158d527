"""The one path from events to verdicts, for files, topics and the Python API alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision import rules
from fraudscore.model.decision.verdicts import Verdicts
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

    def score(self, events: Events, history: CardHistory | None = None) -> Verdicts:
        """`history` is what `CardState.admit` gave for these events, if they are transactions."""
        return self.decide(events, self.model.kind.matrix(events, self.model.money, history))

    def decide(self, events: Events, matrix: Floats) -> Verdicts:
        """The verdicts of events whose features are already known."""
        fired = rules.first_fired(self.model.policy.rules, self.model.kind, events, matrix)
        rows = np.flatnonzero(events.good)
        if events.problems:
            matrix, fired = matrix[rows], fired[rows]
        return Verdicts(self.model, events, rows, matrix, self.model.detector.score(matrix), fired, self.copy)
