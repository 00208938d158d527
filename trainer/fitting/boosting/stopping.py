"""Boosting on several folds side by side, until their held-out rows stop gaining."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import Booster, centred, raw_scores, take
from fraudscore.trainer.fitting.boosting.records import Examples


@dataclass(frozen=True)
class Checkpoint:
    rounds: int
    raw: Floats  # of every fold's held-out rows
    calibration: Calibration
    losses: Floats  # each held-out row's part of the mean logistic loss, after calibration

    @property
    def loss(self) -> float:
        return float(self.losses.sum())


@dataclass(frozen=True)
class Schedule:
    checkpoints: Sequence[int]
    patience: int = 2  # how many checkpoints may pass without a gain
    least_gain: float = 0.001  # more rounds must cut the loss by this share, or the smaller model stays

    def improvements(
        self, advance_to: Callable[[int], Floats], fraud: Bools, weights: Floats
    ) -> Iterator[Checkpoint]:
        """Each checkpoint that beats those before it. `advance_to` gives the held-out rows' raw scores."""
        best, misses = None, 0
        for rounds in self.checkpoints:
            raw = advance_to(rounds)
            calibration = Calibration.fit(raw, fraud, weights)
            losses = calibration.losses(raw, fraud) * weights / weights.sum()
            if best is None or losses.sum() < best.loss * (1 - self.least_gain):
                best, misses = Checkpoint(rounds, raw, calibration, losses), 0
                yield best
            elif (misses := misses + 1) == self.patience:
                return


class StumpRun:
    """One run of boosting, and its raw scores for the `held` features."""

    def __init__(self, booster: Booster, fitted: Examples, held: Floats, progress: Progress) -> None:
        self._held, self._progress = held, progress
        self._ordinary = fitted.ordinary()
        self._rounds = booster.rounds(fitted)
        self._done = 0
        self._raw = np.zeros(len(held))

    def advance_to(self, rounds: int) -> Floats:
        found = take(self._rounds, rounds - self._done, self._progress)
        self._done = rounds
        if found:
            self._raw += raw_scores(centred(found, self._ordinary), self._held)
        return self._raw
