"""How far recent events are from those that the model was trained on. It works on samples."""

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.verdicts import Verdicts

_ROWS_FROM_A_BATCH = 64
_ROWS_AT_ONCE = 1000  # chance alone gives an index of about 0.01 on this many
_HALF_LIFE_SECONDS = 3600
_LEAST_KEPT = 0.8  # so that a quiet stream is still judged on some 5,000 rows


class Drift:
    """The stability index of the score and of each feature. Both are absent until there is evidence."""

    def __init__(self, model: Model, now: float) -> None:
        self._spread, self._declared = model.spread, model.kind.features
        self._features: list[Floats] = []
        self._scores: list[Floats] = []
        self._waiting = 0
        self._counts: Floats = np.zeros(())
        self._counted_at = now
        self.of_score: float | None = None
        self.of_features: dict[str, float] = {}

    def observe(self, verdicts: Verdicts, now: float) -> None:
        if self._spread is None or not len(verdicts):
            return
        sample = slice(None, None, len(verdicts) // _ROWS_FROM_A_BATCH + 1)
        # Copies, because a view would keep the whole batch in memory.
        self._features.append(verdicts.features[sample].copy())
        self._scores.append(verdicts.scores[sample].copy())
        self._waiting += len(self._scores[-1])
        if self._waiting < _ROWS_AT_ONCE:
            return
        fresh = self._spread.counts(np.concatenate(self._features), np.concatenate(self._scores))
        kept = max(0.5 ** ((now - self._counted_at) / _HALF_LIFE_SECONDS), _LEAST_KEPT)
        self._counts, self._counted_at = self._counts * kept + fresh, now
        self._features, self._scores, self._waiting = [], [], 0
        *features, self.of_score = self._spread.drift(self._counts).tolist()
        # The last few hours never resemble whole weeks in a feature that follows the calendar.
        pairs = zip(self._declared, features, strict=True)
        self.of_features = {feature.name: index for feature, index in pairs if not feature.calendar}
