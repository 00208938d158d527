"""The folds on which detectors are compared."""

import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.kinds import KINDS
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.labels import DAY_MS
from fraudscore.trainer.fitting.holdout import Fold
from fraudscore.trainer.metrics.figures import HOW_TO_LABEL


def random_folds(history: History, count: int, seed: int) -> list[Fold]:
    """Shuffled, with equal shares of fraud. Unlabelled rows are on the training side of every fold."""
    labels = history.labels
    _require_labels(history, count)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(labels >= 0))
    parts = np.full(len(labels), -1)
    parts[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(shuffled)) % count
    return [Fold(np.flatnonzero(parts != part), np.flatnonzero(parts == part)) for part in range(count)]


def time_folds(history: History, count: int) -> list[Fold]:
    """The newer half of the labelled rows in periods, each against all before it. Without times, by order."""
    _require_labels(history, count)
    times = np.arange(len(history)) if history.times is None else history.times
    known = history.labels >= 0
    ordered = np.sort(times[known])
    starts = [ordered[len(ordered) * (count + fold) // (2 * count)] for fold in range(count)]
    # The labels of the days just before a period would not have arrived yet.
    delay = round(history.label_delay_days * DAY_MS) if KINDS[history.kind].keeps_cards else 0
    folds = [
        Fold(np.flatnonzero(times < start - delay), np.flatnonzero(known & (start <= times) & (times < end)))
        for start, end in zip(starts, [*starts[1:], ordered[-1] + 1], strict=True)
    ]
    if not all(len(fold.held) for fold in folds):
        raise FraudscoreError(f"too many rows share a time for {count} folds by time: use --split random")
    if not {0, 1} <= set(np.unique(history.labels[folds[0].fitted])):
        advice = "use --split random" + (", or a shorter --label-delay" if delay else "")
        raise FraudscoreError(f"the rows before the first fold don't hold both fraud and clean: {advice}")
    return folds


def _require_labels(history: History, count: int) -> None:
    frauds, clean = (int(np.count_nonzero(history.labels == label)) for label in (1, 0))
    if not frauds + clean:
        raise FraudscoreError(f"no row has a label to compare detectors by: {HOW_TO_LABEL}")
    if min(frauds, clean) < count:
        raise FraudscoreError(
            f"{count} folds need {count} rows of each class, not {frauds:,} fraud and {clean:,} clean"
        )
