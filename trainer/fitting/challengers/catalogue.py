"""The challengers by name, and the steps that fitting any of them takes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.base import Detector
from fraudscore.model.detectors.rules_only import RulesOnly
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.challengers import harmonic, mixture, neighbours, reconstruction, svm
from fraudscore.trainer.fitting.challengers.method import Method, NoParams, parse_params
from fraudscore.trainer.fitting.challengers.sample import Sample, fit_scaling, undersample
from fraudscore.trainer.fitting.holdout import Labels, sample_rows
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.repeatable import repeatably
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

MOST_COLUMNS = 2_000
MOST_CELLS = 30_000_000  # of a scaled sample: 240 MB
SEARCHED_ROWS = 10_000
FILLED_ROWS = 10_000


METHODS = {
    **svm.METHODS,
    **neighbours.METHODS,
    **mixture.METHODS,
    **harmonic.METHODS,
    **reconstruction.METHODS,
    "rules": Method("no labels", NoParams, None, threshold=0.5),
}
NAMES = ("stumps", *METHODS)


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"--detector must be one of {', '.join(NAMES)}, not {name!r}")
    return METHODS[name]


def needs_labels(name: str) -> bool:
    return method_named(name).needs != "no labels"


def default_threshold(name: str) -> float | None:
    return method_named(name).threshold


def read_params(name: str, given: Mapping[str, str]) -> Any:
    return parse_params(method_named(name).params, given, name)


def params_of(settings: Settings) -> Any:
    boosted = settings.rounds and "rounds" in method_named(settings.detector).params.__struct_fields__
    rounds = {"rounds": str(settings.rounds)} if boosted else {}
    return read_params(settings.detector, {**rounds, **settings.params})


def fit_challenger(
    matrix: Floats,
    labels: Labels,
    settings: Settings,
    names: Sequence[str],
    categorical: Sequence[int],
    weights: Floats | None = None,
) -> Detector:
    """Fit `settings.detector`, and its scaling, to these rows alone. Each stands for `weights` rows."""
    name, params = settings.detector, params_of(settings)
    if weights is not None and METHODS[name].needs == "no labels" and np.ptp(weights):
        # These methods take no weights, so a sample that is rich in fraud is thinned to the true share.
        kept = np.random.default_rng(settings.seed).random(len(weights)) * weights.max() < weights
        matrix, labels, weights = matrix[kept], labels[kept], None
    if METHODS[name].fit is None:
        return RulesOnly(len(names))
    if settings.propagate_labels and METHODS[name].needs == "labels" and (labels < 0).any():
        labels = fill_labels(matrix, labels, settings, categorical)
    sample, drawn = _draw(matrix, labels, settings, categorical, params.sample)
    if weights is not None and not settings.undersample:
        sample = replace(sample, weights=sample.weights * weights[drawn])
    if getattr(params, "components", None) == "search":
        return _search(sample, params, settings, matrix, labels)
    return _fit(sample, params, name)


def fill_labels(matrix: Floats, labels: Labels, settings: Settings, categorical: Sequence[int]) -> Labels:
    """`labels` with each unknown one replaced by its harmonic label."""
    params = harmonic.HarmonicParams()
    settings = replace(settings, detector="harmonic", undersample=None)
    sample, in_graph = _draw(matrix, labels, settings, categorical, params.sample)
    graph = _fit(sample, params, "harmonic")
    values = labels.astype(np.float64)
    values[in_graph] = graph.labels
    rest = np.flatnonzero(values < 0)
    progress = Progress("labelling rows", len(rest))
    for start in range(0, len(rest), FILLED_ROWS):
        rows = rest[start : start + FILLED_ROWS]
        values[rows] = graph.score(matrix[rows])
        progress.advance(len(rows))
    return (values > 0.5).astype(np.int8)


def _draw(
    matrix: Floats, labels: Labels, settings: Settings, categorical: Sequence[int], most: int
) -> tuple[Sample, Ints]:
    """The sample to fit, and where its rows are in the matrix."""
    name, needs = settings.detector, METHODS[settings.detector].needs
    scaling = fit_scaling(matrix, categorical, standardise=settings.standardise, log=settings.log)
    if scaling.columns > MOST_COLUMNS:
        raise FraudscoreError(
            f"{name} takes up to {MOST_COLUMNS:,} columns, counting one for each value of a category, and "
            f"this data makes {scaling.columns:,}: leave some out with --ignore"
        )
    rows = np.flatnonzero(labels >= 0) if needs == "labels" else np.arange(len(labels))
    if needs == "no labels":
        # A sample rich in fraud would teach the method to rebuild it.
        labels = np.full(len(labels), -1, np.int8)
    elif not ((labels == 0).any() and (labels == 1).any()):
        raise FraudscoreError(f"{name} needs both fraud and clean rows to fit on")
    elif settings.undersample:
        rows = undersample(rows, labels, settings.undersample, np.random.default_rng(settings.seed))
    chosen, weights = sample_rows(labels[rows], min(most, MOST_CELLS // scaling.columns), settings.seed)
    if len(chosen) < len(rows):
        log.info("%s is fitted on a sample of %s of the %s rows", name, f"{len(chosen):,}", f"{len(rows):,}")
    kept = rows[chosen]
    points = scaling.apply(matrix[kept])
    return Sample(scaling, points, labels[kept], weights, len(kept), len(rows), settings.seed), kept


def _fit(sample: Sample, params: Any, name: str) -> Any:
    fit = METHODS[name].fit
    assert fit is not None
    with repeatably():
        return fit(sample, params)


def _search(sample: Sample, params: Any, settings: Settings, matrix: Floats, labels: Labels) -> Detector:
    """The number of components that ranks the labelled training rows best. The fits see no labels."""
    known = np.flatnonzero(labels >= 0)
    if len(np.unique(labels[known])) < 2:
        raise FraudscoreError("--param components=search needs some rows labelled fraud, and some clean")
    chosen, weights = sample_rows(labels[known], SEARCHED_ROWS, settings.seed)
    judged, fraud = matrix[known[chosen]], labels[known[chosen]] == 1
    least = getattr(params, "nonzero", None) or 1
    most = max(min(sample.scaling.columns - 1, len(sample.points) // 2), least)
    counts = np.unique(np.linspace(least, most, METHODS[settings.detector].searched_counts).round()).astype(
        int
    )
    best, progress = -1.0, Progress("trying numbers of components", len(counts))
    for count in counts.tolist():
        tried = _fit(sample, msgspec.structs.replace(params, components=count), settings.detector)
        precision = Ranking.of(tried.score(judged), fraud, weights).average_precision() or 0
        if precision > best:
            best, detector = precision, tried
        progress.advance()
    log.info(
        "components: %d (picked for an average precision of %.3f)", detector.settings["components"], best
    )
    return detector
