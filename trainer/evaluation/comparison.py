"""Training several detectors on the same folds, and judging each on the rows that it didn't see."""

import inspect
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import feature_source
from fraudscore.trainer.fitting.boosting.fit import Booster
from fraudscore.trainer.fitting.boosting.real import Shrinkage
from fraudscore.trainer.fitting.challengers.catalogue import NAMES, method_named, read_params
from fraudscore.trainer.fitting.holdout import Fold
from fraudscore.trainer.fitting.training import train_and_judge
from fraudscore.trainer.metrics.figures import Evaluation, evaluate
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

# One of each family.
USUAL = ("stumps", "svm", "knn", "gmm", "pca")
WITH_RULES = "+rules"
QUALITY = ("accuracy", "precision", "recall", "average_precision", "roc_auc", "recall_at_precision")
COST = ("training_seconds", "events_per_second")
TIMED_ROWS = 2_000


@dataclass(frozen=True)
class Result:
    detector: str
    folds: list[dict[str, Any]]

    def summary(self) -> dict[str, Any]:
        """Quality is a mean over the folds that give it. Cost is a median, which leaves out loading code."""
        known = {name: [fold[name] for fold in self.folds if fold[name] is not None] for name in QUALITY}
        return {
            "detector": self.detector,
            **{name: fmean(values) if values else None for name, values in known.items()},
            **{name: median(fold[name] for fold in self.folds) for name in COST},
            "sample": max(fold["sample"] or 0 for fold in self.folds) or None,
            "deviation": {name: stdev(values) if values[1:] else None for name, values in known.items()},
            "folds": self.folds,
        }


def contestants(names: Sequence[str], shared: Settings) -> dict[str, Settings]:
    """Each name's settings. A param written `knn.kernel` is for one detector, else for all that have it."""
    names = [each for name in names or USUAL for each in (NAMES[:-1] if name == "all" else [name])]
    if shared.rules and not any(name.endswith(WITH_RULES) for name in names):
        names.append("rules")
    found, unused = {}, set(shared.params)
    for name in names:
        detector = name.removesuffix(WITH_RULES)
        keys = _param_keys(detector, shared)
        unused -= keys.keys()
        params = {param: shared.params[key] for key, param in keys.items()}
        if detector == "stumps":
            Booster.from_params(shared.algorithm, shared.seed, params)
        else:
            read_params(detector, params)
        if name == "rules":
            found[name] = Settings(detector=name, rules=shared.rules, k=shared.k, clusterer=shared.clusterer)
        elif name != detector and not shared.rules:
            raise UsageError(f"--detector {name} needs --rules FILE")
        else:
            rules = shared.rules if name != detector else None
            found[name] = replace(shared, detector=detector, params=params, rules=rules)
    if unused:
        raise UsageError(f"--param {min(unused)} is not a setting of {', '.join(found)}")
    return found


def _param_keys(detector: str, shared: Settings) -> dict[str, str]:
    """The given keys that are for this detector, with its own last, and the param that each sets."""
    takes = inspect.signature(Shrinkage if detector == "stumps" else method_named(detector).params).parameters
    own = {key: key.partition(".")[2] for key in shared.params if key.startswith(f"{detector}.")}
    return {key: key for key in shared.params if key in takes} | own


def compare(
    history: History, entrants: Mapping[str, Settings], folds: Sequence[Fold], precision: float
) -> tuple[list[Result], dict[str, str]]:
    """The results, and why each detector that has none failed. Raises if all did.

    A model's scaling, settings and threshold all come from its own training fold.
    """
    features = feature_source(history)
    results, failures = [], {}

    def judged(name: str, number: int, fitted: Ints, held: Ints) -> dict[str, Any]:
        log.info("%s: fold %d of %d", name, number, len(folds))
        started = time.perf_counter()
        model = train_and_judge(history, entrants[name], fitted, features).model
        seconds = time.perf_counter() - started
        return _figures(evaluate(model, history, held), precision, seconds)

    for name in entrants:
        try:
            results.append(
                Result(name, [judged(name, number, *fold) for number, fold in enumerate(folds, 1)])
            )
        except (FraudscoreError, ValueError, ArithmeticError, MemoryError) as error:
            failures[name] = error
            log.warning("%s failed, and is left out: %s", name, _why(error))
    if not results:
        raise next(iter(failures.values()))
    return results, {name: _why(error) for name, error in failures.items()}


def _why(error: Exception) -> str:
    """Another library's message could quote the data."""
    return (
        str(error)
        if isinstance(error, FraudscoreError)
        else f"it couldn't be fitted ({type(error).__name__})"
    )


def _figures(evaluation: Evaluation, precision: float, seconds: float) -> dict[str, Any]:
    ranking, detector = evaluation.ranking, evaluation.model.detector
    recall = (
        float(ranking.recall[ranking.precision >= precision].max(initial=0)) if ranking.caught[-1] else None
    )
    fitted, offered = getattr(detector, "fitted_rows", 0), getattr(detector, "offered_rows", 0)
    return evaluation.figures | {
        "recall_at_precision": recall,
        "training_seconds": seconds,
        "events_per_second": _speed(evaluation),
        "sample": fitted if fitted < offered else None,
    }


def _speed(evaluation: Evaluation) -> float:
    """From features to JSON verdicts with reasons, on one thread. The first pass loads the compiled code."""
    verdicts, scorer = evaluation.verdicts, Scorer(evaluation.model)
    rows = np.arange(0, len(verdicts), -(-len(verdicts) // TIMED_ROWS))
    events, matrix = verdicts.events.take(rows), verdicts.features[rows]
    for _ in range(2):
        started = time.perf_counter()
        scorer.decide(events, matrix).json_lines()
    return len(rows) / (time.perf_counter() - started)
