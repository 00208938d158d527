"""The parts of the report that set verdicts against labels."""

from typing import Any

import numpy as np

from fraudscore.model.arrays import Bools, Floats
from fraudscore.trainer.metrics.alerts import outcome
from fraudscore.trainer.metrics.figures import Evaluation
from fraudscore.trainer.report.charts import Axis, Chart

ALERT_RATES = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5)
CALIBRATION_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)
CURVE_POINTS = 2000
TOP_ALERTS = 10


def precision_and_recall(evaluation: Evaluation) -> Chart | None:
    ranking, figures = evaluation.ranking, evaluation.figures
    if not evaluation.fraud.any():
        return None
    x, y = Axis.spanning(0, 1, "recall"), Axis.spanning(0, 1, "precision")
    chart = Chart("Precision against recall", x, y, caption="The dot is the model's threshold.")
    shown = np.unique(np.geomspace(1, len(ranking.scores), CURVE_POINTS).round().astype(int) - 1)
    # A precision holds from the recall before it up to its own, as in average precision.
    recall = np.repeat(np.append(0, ranking.recall[shown]), 2)[1:-1]
    chart.line(recall, np.repeat(ranking.precision[shown], 2))
    if figures["precision"] is not None:
        chart.dots([figures["recall"]], [figures["precision"]], "dot chosen")
    return chart


def calibration(evaluation: Evaluation) -> Chart:
    scores, weights = evaluation.scores, evaluation.weights
    bounded = 0 <= scores.min() <= scores.max() <= 1
    edges = CALIBRATION_EDGES if bounded else np.quantile(scores, 1 - np.array(ALERT_RATES[::-1]))
    bins = np.searchsorted(np.asarray(edges), scores)
    sizes = np.bincount(bins, weights)
    means, shares = (
        np.bincount(bins, weights * each)[sizes > 0] / sizes[sizes > 0] for each in (scores, evaluation.fraud)
    )
    x = Axis.spanning(0, 1, "score") if bounded else Axis.spanning(means.min(), means.max(), "score")
    caption = (
        "On the dashed line, a score is a probability." if bounded else "These scores are not probabilities."
    )
    chart = Chart("Calibration", x, Axis.spanning(0, 1, "share that was fraud"), caption=caption)
    if bounded:
        chart.line([0, 1], [0, 1], "guide")
    chart.line(means, shares)
    chart.dots(means, shares, "dot large")
    return chart


def thresholds(evaluation: Evaluation) -> list[dict[str, Any]]:
    """What other thresholds would have flagged, beside the model's own."""
    own = evaluation.model.policy.threshold
    limits = {own, *map(evaluation.ranking.threshold_for_rate, ALERT_RATES)}
    ranks = evaluation.verdicts.ranking
    rows = [_at(evaluation, limit, ranks > limit) for limit in sorted(limits, reverse=True) if limit != own]
    mine = _at(evaluation, own, evaluation.verdicts.fraud)
    by_alerts = {row["alerts"]: row for row in rows if row["alerts"]} | {mine["alerts"]: mine}
    shown = [by_alerts[alerts] for alerts in sorted(by_alerts)]
    for row, text in zip(shown, told_apart([row["threshold"] for row in shown]), strict=True):
        row["threshold"] = f"{text} (the model's)" if row is mine else text
    return shown


def told_apart(scores: list[float]) -> list[str]:
    """Each with enough digits to differ from the others, and from certainty."""

    def text(score: float) -> str:
        others = {*scores, 1.0} - {score}
        digits = next(
            n for n in range(3, 18) if all(f"{score:.{n}g}" != f"{other:.{n}g}" for other in others)
        )
        return f"{score:.{digits}g}"

    return list(map(text, scores))


def _at(evaluation: Evaluation, threshold: float, flagged: Bools) -> dict[str, Any]:
    figures = outcome(flagged, evaluation.fraud, evaluation.amounts, evaluation.weights)
    row = {
        "threshold": threshold,
        "alerts": figures["alerts"],
        "alert_rate": _percent(flagged, evaluation.weights),
    }
    return row | {
        name: figures[name]
        for name in ("caught", "precision", "recall", "fraud_value_caught")
        if name in figures
    }


def _percent(chosen: Bools, weights: Floats) -> str:
    return f"{np.average(chosen, weights=weights):.2%}"


def top_alerts(evaluation: Evaluation) -> list[dict[str, Any]]:
    verdicts = evaluation.verdicts
    alerts = np.flatnonzero(verdicts.fraud)
    top = alerts[np.argsort(-verdicts.ranking[alerts], kind="stable")[:TOP_ALERTS]]
    few = verdicts.take(top)
    rows = zip(few.records(), told_apart(few.scores.tolist()), evaluation.fraud[top].tolist(), strict=True)
    return [{"verdict": verdict, "score": score, "fraud": fraud} for verdict, score, fraud in rows]
