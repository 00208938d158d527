"""The challengers by name, and the steps that fitting any of them takes."""

import logging
import pkgutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import msgspec
import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning
lazy from threadpoolctl import threadpool_limits

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors.base import Detector
from fraudscore.model.detectors.rules_only import RulesOnly
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.challengers import params as p
from fraudscore.trainer.fitting.challengers.sample import Sample, fit_scaling, undersample
from fraudscore.trainer.fitting.holdout import Labels, sample_rows
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

MOST_COLUMNS = 2_000
MOST_CELLS = 30_000_000  # of a scaled sample: 240 MB
SEARCHED_ROWS = 10_000
FILLED_ROWS = 10_000


@dataclass(frozen=True)
class Method:
    needs: Literal["labels", "few labels", "no labels"]
    params: type[msgspec.Struct]
    fit: str = ""  # module:function, imported on use because scikit-learn takes a second to load
    threshold: float | None = None  # None leaves it to held-out rows, or to an alert rate


METHODS = {
    "svm": Method("labels", p.SvmParams, "svm:fit_svm"),
    "boosted-svm": Method("labels", p.BoostedSvmParams, "svm:fit_boosted_svm"),
    "knn": Method("labels", p.KnnParams, "neighbours:fit_knn"),
    "window": Method("labels", p.WindowParams, "neighbours:fit_window"),
    "kde": Method("labels", p.KdeParams, "neighbours:fit_kde"),
    # Scores bunch at the components' shares, which move with each fit, so a picked threshold wouldn't hold.
    "gmm": Method("labels", p.GmmParams, "mixture:fit_gmm", threshold=0.5),
    # A few labels are too few to hold out.
    "harmonic": Method("few labels", p.HarmonicParams, "harmonic:fit_harmonic", threshold=0.5),
    "pca": Method("no labels", p.PcaParams, "reconstruction:fit_pca"),
    "kernel-pca": Method("no labels", p.KernelPcaParams, "reconstruction:fit_kernel_pca"),
    "dictionary": Method("no labels", p.DictionaryParams, "reconstruction:fit_dictionary"),
    "rules": Method("no labels", p.NoParams, threshold=0.5),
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
    return p.parse_params(method_named(name).params, given, name)


def params_of(settings: Settings) -> Any:
    boosted = settings.rounds and settings.detector == "boosted-svm"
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
    if name == "rules":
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
    params = p.HarmonicParams()
    settings = replace(settings, detector="harmonic", undersample=None)
    sample, in_graph = _draw(matrix, labels, settings, categorical, params.sample)
    harmonic = _fit(sample, params, "harmonic")
    values = labels.astype(np.float64)
    values[in_graph] = harmonic.labels
    rest = np.flatnonzero(values < 0)
    progress = Progress("labelling rows", len(rest))
    for start in range(0, len(rest), FILLED_ROWS):
        rows = rest[start : start + FILLED_ROWS]
        values[rows] = harmonic.score(matrix[rows])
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
    fit = pkgutil.resolve_name(f"{__package__}.{METHODS[name].fit}")
    # Threads would change the order of sums, and so the model's hash, with the number of cores.
    with threadpool_limits(1), warnings.catch_warnings():
        # Iterations are capped on purpose, and a fit that stops at the cap is used as it is.
        warnings.simplefilter("ignore", ConvergenceWarning)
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
    counts = np.unique(np.linspace(least, most, 32 if settings.detector == "pca" else 8).round()).astype(int)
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
