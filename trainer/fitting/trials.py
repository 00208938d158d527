"""What any way of learning offers, and what it shows on rows that are held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.detectors import AnyDetector
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.fitting.holdout import Fold, Labels

LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Table:
    matrix: Floats
    labels: Labels
    weights: Floats  # how many rows each stands for
    names: Sequence[str]
    categorical: Mapping[int, int]  # for a column of codes, how many there are
    of_cards: bool = False  # whether the features come from cards' histories

    def take(self, rows: Ints) -> Table:
        """The ascending `rows`. A period is not copied."""
        chosen = slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] < len(rows) else rows
        return replace(
            self, matrix=self.matrix[chosen], labels=self.labels[chosen], weights=self.weights[chosen]
        )

    def examples(self) -> Examples:
        return Examples(self.matrix, self.labels == 1, self.weights, self.categorical)


@dataclass(frozen=True)
class Trial:
    """What held-out rows showed."""

    rows: Ints
    scores: Floats
    losses: Floats  # the parts of the loss: one for each row, where it can be so divided
    fit: Callable[[], AnyDetector]  # fits what did best to the whole table
    picked: Mapping[str, float] = field(default_factory=dict)  # the settings that did best

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    def beats(self, other: Trial, standard_errors: float) -> bool:
        """Both are trials of one learner on the same rows."""
        return clearly_less(self.losses, other.losses, standard_errors)


def clearly_less(losses: Floats, others: Floats, standard_errors: float, share: float = LEAST_GAIN) -> bool:
    """By more than chance, and by enough to matter. Both are the losses of the same rows."""
    gains = others - losses
    chance = standard_errors * gains.std() * np.sqrt(len(gains))
    return bool(gains.sum() > max(chance, share * others.sum()))


def held_rows(folds: Sequence[Fold]) -> Ints:
    return np.concatenate([fold.held for fold in folds])


class Learner(Protocol):
    @property
    def needs_labels(self) -> bool: ...

    @property
    def takes_unlabelled(self) -> bool: ...

    @property
    def own_threshold(self) -> float | None:
        """The threshold that the method itself sets, if any. It is not replaced unless the user asks."""

    @property
    def needs_trial(self) -> bool:
        """Whether fitting takes anything from a trial."""

    def fold_count(self, rows: int, quick: bool) -> int: ...

    def try_out(self, table: Table, folds: Sequence[Fold], quick: bool) -> Trial:
        """A `quick` trial only has to rank one set of features against another."""

    def fit(self, table: Table) -> AnyDetector:
        """With no trial to go by."""
