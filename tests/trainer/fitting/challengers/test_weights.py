"""A large history reaches a challenger as a sample that is rich in fraud, with weights that undo that."""

import numpy as np
import pytest

from fraudscore.trainer.fitting.challengers.catalogue import fit_challenger
from fraudscore.trainer.settings import Settings

LABELS = np.tile(np.array([0, 1], np.int8), 1000)
WEIGHTS = np.where(LABELS == 1, 1.0, 99.0)


def fitted(matrix, **settings):
    return fit_challenger(matrix, LABELS, Settings(**settings), ["a", "b"], (), WEIGHTS)


def test_a_method_with_labels_scores_the_true_odds():
    noise = np.random.default_rng(0).normal(size=(2000, 2))
    assert np.median(fitted(noise, detector="kde").score(noise[:200])) == pytest.approx(0.01, abs=0.003)


def test_a_method_without_labels_does_not_learn_the_frauds():
    # Clean rows lie along the first axis, and frauds three times as far along the second.
    matrix = np.random.default_rng(0).normal(size=(2000, 1)) * np.where(LABELS[:, None], [0, 3], [1, 0])
    scores = fitted(matrix, detector="pca", params={"components": "1"}, standardise=False).score(matrix)
    assert scores[LABELS == 1].mean() > 100 * scores[LABELS == 0].mean()
