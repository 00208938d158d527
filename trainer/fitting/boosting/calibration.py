"""Platt scaling: the line that turns raw scores into the log-odds that held-out rows bear out."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.detectors.stumps import Stumps

# Where held-out rows show no signal the scores are squeezed towards the base rate, but keep their order.
LEAST_SLOPE = 0.01
NEWTON_STEPS = 50


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, raw: Floats, fraud: Bools, weights: Floats) -> Calibration:
        # Platt's targets stop short of 0 and 1, so that separable rows don't give certainty.
        frauds, cleans = (weights * fraud).sum(), (weights * ~fraud).sum()
        targets = np.where(fraud, (frauds + 1) / (frauds + 2), 1 / (cleans + 2))
        flat = cls(
            LEAST_SLOPE, math.log(frauds / cleans) - LEAST_SLOPE * float(np.average(raw, weights=weights))
        )
        loss, line = min(
            ((line.loss(raw, targets, weights), line) for line in (cls(), flat)), key=lambda p: p[0]
        )
        for _ in range(NEWTON_STEPS):
            slope, intercept = line._newton_step(raw, targets, weights)
            for length in 0.5 ** np.arange(12):
                tried = cls(float(line.slope + length * slope), float(line.intercept + length * intercept))
                if (tried_loss := tried.loss(raw, targets, weights)) <= loss:
                    break
            if not tried_loss < loss * (1 - 1e-6):
                break
            loss, line = tried_loss, tried
        return line if line.slope > LEAST_SLOPE else flat

    def fold_into(self, stumps: Stumps) -> Stumps:
        """Stumps whose own raw score is calibrated, so that contributions still add up to it."""
        values = {name: self.slope * getattr(stumps, name) for name in ("below", "above", "missing")}
        trees = stumps.trees
        if trees:
            trees = replace(trees, below=self.slope * trees.below, above=self.slope * trees.above)
        return replace(stumps, base=self.slope * stumps.base + self.intercept, trees=trees, **values)

    def probability(self, raw: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-self.slope * raw - self.intercept, 700)))

    def loss(self, raw: Floats, targets: Floats | Bools, weights: Floats) -> float:
        return float(np.average(self.losses(raw, targets), weights=weights))

    def losses(self, raw: Floats, targets: Floats | Bools) -> Floats:
        """Each row's logistic loss."""
        odds = self.slope * raw + self.intercept
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return softplus - targets * odds

    def _newton_step(self, raw: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
        # Sums, not matrix products: BLAS rounds differently on different numbers of threads.
        chance = self.probability(raw)
        errors, curvatures = weights * (targets - chance), weights * chance * (1 - chance) + 1e-300
        middle = np.average(raw, weights=curvatures)
        slope = (errors * (raw - middle)).sum() / ((curvatures * (raw - middle) ** 2).sum() + 1e-9)
        return slope, errors.sum() / curvatures.sum() - slope * middle
