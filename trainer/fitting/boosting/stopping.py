"""Boosting on several folds side by side, until their held-out rows stop gaining."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import Booster, centred, raw_scores, take
from fraudscore.trainer.fitting.boosting.records import Examples

CHECKPOINTS = (25, 50, 100, 150, 200, 300, 450, 700, 1000, 1500, 2200, 3000)
PATIENCE = 2
# More rounds must cut the loss by this share, or the smaller model stays.
LEAST_GAIN = 0.001


@dataclass(frozen=True)
class Checkpoint:
    rounds: int
    calibration: Calibration
    losses: Floats  # each held-out row's part of the mean logistic loss, after calibration
    scores: Floats  # of every fold's held-out rows, on the scale that the model will give


def best_checkpoint(
    booster: Booster, folds: Iterator[tuple[Examples, Examples]], checkpoints: Sequence[int]
) -> Checkpoint:
    """`folds` gives pairs of fitted and held-out rows."""
    runs = [_Run(booster, fitted, held) for fitted, held in folds]
    fraud = np.concatenate([run.held.fraud for run in runs])
    weights = np.concatenate([run.held.weights for run in runs])
    progress = Progress("rounds boosted on the folds so far")
    best, misses = None, 0
    for rounds in checkpoints:
        raw = np.concatenate([run.advance_to(rounds, progress) for run in runs])
        calibration = Calibration.fit(raw, fraud, weights)
        losses = calibration.losses(raw, fraud) * weights / weights.sum()
        if best is None or losses.sum() < best.losses.sum() * (1 - LEAST_GAIN):
            scores = (raw + rounds) / (2 * rounds) if booster.counts_votes else calibration.probability(raw)
            best, misses = Checkpoint(rounds, calibration, losses, scores), 0
        elif (misses := misses + 1) == PATIENCE:
            break
    assert best is not None
    return best


class _Run:
    def __init__(self, booster: Booster, fitted: Examples, held: Examples) -> None:
        self.held = held
        self._ordinary = fitted.ordinary()
        self._rounds = booster.rounds(fitted)
        self._done = 0
        self._raw = np.zeros(len(held.fraud))

    def advance_to(self, rounds: int, progress: Progress) -> Floats:
        found = take(self._rounds, rounds - self._done, progress)
        self._done = rounds
        if found:
            self._raw += raw_scores(centred(found, self._ordinary), self.held.matrix)
        return self._raw
