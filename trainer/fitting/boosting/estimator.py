"""The stumps as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fraudscore.model.arrays import Floats
from fraudscore.model.errors import UsageError
from fraudscore.trainer.fitting.boosting.fit import Booster, raw_scores
from fraudscore.trainer.fitting.boosting.real import Shrinkage
from fraudscore.trainer.fitting.boosting.records import Examples
from fraudscore.trainer.settings import ALGORITHMS, MOST_ROUNDS

_INPUT: dict[str, Any] = {"dtype": (np.float64, np.float32), "ensure_all_finite": "allow-nan"}


class BoostedStumps(ClassifierMixin, BaseEstimator):
    """Boosted decision stumps for two classes. NaN is a missing value.

    It fits exactly what its parameters say, and holds nothing out. `learning_rate`, `l2` and
    `feature_share` are settings of the `real` algorithm. The fitted detector is `stumps_`.
    """

    def __init__(
        self,
        rounds: int = 300,
        *,
        algorithm: str = "real",
        learning_rate: float = Shrinkage.learning_rate,
        l2: float = Shrinkage.l2,
        feature_share: float = Shrinkage.feature_share,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.rounds = rounds
        self.algorithm = algorithm
        self.learning_rate = learning_rate
        self.l2 = l2
        self.feature_share = feature_share
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        booster = self._booster()
        matrix, labels = validate_data(self, X, y, **_INPUT)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes"
            )
        fraud, weights = labels == self.classes_[-1], _weights(sample_weight, len(labels))
        if not weights.all():
            matrix, fraud, weights = (values[weights > 0] for values in (matrix, fraud, weights))
        if fraud.all() or not fraud.any():
            raise ValueError("the data has only one class, and training needs both")
        self.stumps_ = booster.fit(Examples(matrix, fraud, weights), self.rounds)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        matrix = self._checked(X)
        scores = self.stumps_.score(matrix)
        return np.column_stack([1 - scores, scores])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        second = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[second.astype(np.intp)]

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of `classes_[1]`; for `classic`, its votes less the other's."""
        matrix = self._checked(X)
        return raw_scores(self.stumps_, matrix)

    def contributions(self, X: ArrayLike) -> Floats:
        """(rows, features). Each row, plus `stumps_.base`, sums to its decision function."""
        matrix = self._checked(X)
        return self.stumps_.contributions(matrix)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_INPUT)

    def _booster(self) -> Booster:
        check_scalar(self.rounds, "rounds", Integral, min_val=1, max_val=MOST_ROUNDS)
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {self.algorithm!r}")
        try:
            shrinkage = Shrinkage(self.learning_rate, self.l2, self.feature_share)
        except UsageError as error:
            raise ValueError(str(error)) from None
        state = self.random_state
        seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        return Booster(self.algorithm, int(seed), shrinkage)


def _weights(given: ArrayLike | None, rows: int) -> Floats:
    weights = np.ones(rows) if given is None else np.array(given, np.float64)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have the shape ({rows},), not {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite and not negative, and the weights can't all be zero")
    return weights
