"""What every possible threshold would flag: the source of ranking figures, and of chosen thresholds."""

from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.model.errors import FraudscoreError


@dataclass(frozen=True)
class Ranking:
    """Entry i describes flagging every row that scores at least `scores[i]`."""

    scores: Floats  # the distinct scores, falling
    alerts: Floats
    caught: Floats  # frauds among the alerts

    @classmethod
    def of(cls, scores: Floats, fraud: Bools, weights: Floats | None = None) -> Ranking:
        """`weights` says how many rows each one stands for."""
        order = np.argsort(-scores, kind="stable")
        scores = scores[order]
        weights = np.ones(len(scores)) if weights is None else weights[order]
        last = np.append(scores[:-1] != scores[1:], True)
        return cls(scores[last], weights.cumsum()[last], (weights * fraud[order]).cumsum()[last])

    @property
    def precision(self) -> Floats:
        return self.caught / self.alerts

    @property
    def recall(self) -> Floats:
        return self.caught / self.caught[-1]

    def average_precision(self) -> float | None:
        """None if there is no fraud."""
        if not self.caught[-1]:
            return None
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    def roc_auc(self) -> float | None:
        """None unless there are both classes."""
        false_alerts = self.alerts - self.caught
        if not (self.caught[-1] and false_alerts[-1]):
            return None
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, false_alerts / false_alerts[-1])))

    def threshold_for_best_f1(self) -> float:
        """For probabilities that is half the best F1, which is far steadier than where the peak falls.

        So it is taken if these rows bear it out, to within 1% of their peak.
        """
        f1 = np.append(0, 2 * self.caught / (self.alerts + self.caught[-1]))
        half = float(f1.max() / 2)
        steady = f1[np.count_nonzero(self.scores > half)] >= 0.99 * f1.max()
        return half if steady else self._threshold(int(f1.argmax()))

    def threshold_for_rate(self, rate: float) -> float:
        """Flags as many rows as fit in this share of them. Rows with equal scores go together."""
        return self._threshold(int(self.alerts.searchsorted(rate * self.alerts[-1] * (1 + 1e-12), "right")))

    def threshold_for_precision(self, target: float) -> float:
        """Catches the most fraud, with the fewest alerts, of the thresholds that reach this precision."""
        reaching = np.flatnonzero(self.precision >= target * (1 - 1e-12))
        if not len(reaching):
            raise FraudscoreError(
                f"no threshold reaches a precision of {target:g}; the highest is {self.precision.max():.3g}"
            )
        return self._threshold(1 + int(reaching[self.caught[reaching].argmax()]))

    def _threshold(self, flagged: int) -> float:
        """A threshold that just the first `flagged` distinct scores are above, midway in the gap."""
        if flagged == 0:
            return float(self.scores[0])
        lowest = self.scores[flagged - 1]
        below = self.scores[flagged] if flagged < len(self.scores) else min(lowest, 0.0)
        midway = (lowest + below) / 2
        return float(midway if midway < lowest else below)
