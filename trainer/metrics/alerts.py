"""What a set of alerts achieved against the labels."""

import numpy as np

from fraudscore.model.arrays import Bools, Floats

Figures = dict[str, float | int | None]


def outcome(
    flagged: Bools, fraud: Bools, amounts: Floats | None = None, weights: Floats | None = None
) -> Figures:
    """A figure that the rows can't give, such as precision with no alerts, is None."""
    weights = np.ones(len(fraud)) if weights is None else weights
    frauds, alerts, caught = (weights[chosen].sum() for chosen in (fraud, flagged, flagged & fraud))
    figures: Figures = {
        "frauds": round(frauds),
        "alerts": round(alerts),
        "caught": round(caught),
        "precision": share(caught, alerts),
        "recall": share(caught, frauds),
    }
    if amounts is not None:
        values = np.where(fraud & (amounts > 0), amounts * weights, 0)
        figures |= {"fraud_value": float(values.sum()), "fraud_value_caught": float(values[flagged].sum())}
    return figures


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
