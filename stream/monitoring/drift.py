"""How far recent events are from those that the model was trained on. Both watches work on samples."""

import logging
import math

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.baseline import SUSPECT_RATIO, typical_amount
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.verdicts import Verdicts

log = logging.getLogger(__name__)

_ROWS_FROM_A_BATCH = 64
_ROWS_AT_ONCE = 1000  # chance alone gives an index of about 0.01 on this many
_HALF_LIFE_SECONDS = 3600
_LEAST_KEPT = 0.8  # so that a quiet stream is still judged on some 5,000 rows
# The last few hours never resemble whole weeks in these.
_CALENDAR = ("hour_utc", "weekday_utc")

_LEAST_AMOUNTS = 20
_KEPT_AMOUNTS = 1000
_AMOUNTS_FROM_A_BATCH = 250


def _evenly(count: int, most: int) -> slice:
    return slice(None, None, count // most + 1)


class Drift:
    """The stability index of the score and of each feature. Both are absent until there is evidence."""

    def __init__(self, model: Model, now: float) -> None:
        self._spread, self._names = model.spread, model.kind.names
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
        sample = _evenly(len(verdicts), _ROWS_FROM_A_BATCH)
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
        self.of_features = {
            name: index for name, index in zip(self._names, features, strict=True) if name not in _CALENDAR
        }


class AmountWatch:
    """Notices cents taken for whole units, or the reverse: every event is valid, and every score wrong."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._recent: Floats = np.empty(0)
        self._looked_at = -math.inf
        self.ratio: float | None = None
        self.suspect = False

    def observe(self, verdicts: Verdicts, now: float) -> None:
        trained = self._model.spread.typical_amount if self._model.spread else None
        # Every batch at first, and then one a second, in case a producer changes its unit later.
        if trained is None or (len(self._recent) >= _KEPT_AMOUNTS and now - self._looked_at < 1):
            return
        self._looked_at = now
        amounts = self._model.kind.amounts(verdicts.events, self._model.money)
        if amounts is None:
            return
        sample = amounts[verdicts.rows[_evenly(len(verdicts), _AMOUNTS_FROM_A_BATCH)]]
        self._recent = np.concatenate([self._recent, sample])[-_KEPT_AMOUNTS:]
        if np.count_nonzero(self._recent) >= _LEAST_AMOUNTS and (typical := typical_amount(self._recent)):
            self._judge(typical / trained)

    def _judge(self, ratio: float) -> None:
        factor = max(ratio, 1 / ratio)
        # It clears at a lower factor than it is raised at, so that it can't flap.
        suspect = factor >= (SUSPECT_RATIO / 3 if self.suspect else SUSPECT_RATIO)
        if suspect and not self.suspect:
            log.error(
                "AMOUNTS ARE ABOUT %.0f TIMES %s THAN IN TRAINING, so scores can't be trusted. "
                "If the stream's amounts are in %s",
                factor,
                "LARGER" if ratio > 1 else "SMALLER",
                "minor units such as cents, start the worker with --minor-units"
                if ratio > 1
                else "whole units, start the worker with --major-units",
            )
        elif self.suspect and not suspect:
            log.info("amounts are back in line with those in training")
        self.ratio, self.suspect = ratio, suspect
