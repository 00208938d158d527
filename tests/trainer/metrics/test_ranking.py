import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.metrics.ranking import Ranking


@pytest.fixture(params=range(5))
def rows(request):
    rng = np.random.default_rng(request.param)
    scores = rng.integers(0, 40, 300) / 40
    return scores, rng.random(300) < scores**3, rng.integers(1, 4, 300).astype(float)


def test_figures_are_those_of_scikit_learn(rows):
    scores, fraud, weights = rows
    ranking = Ranking.of(*rows)
    expected = average_precision_score(fraud, scores, sample_weight=weights)
    assert ranking.average_precision() == pytest.approx(expected)
    assert ranking.roc_auc() == pytest.approx(roc_auc_score(fraud, scores, sample_weight=weights))


def test_no_threshold_has_a_much_better_f1(rows):
    scores, fraud, weights = rows
    best = max(f1_score(fraud, scores >= cut, sample_weight=weights) for cut in np.unique(scores))
    flagged = scores > Ranking.of(*rows).threshold_for_best_f1()
    assert f1_score(fraud, flagged, sample_weight=weights) == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5])
def test_an_alert_rate_is_filled_and_never_passed(rows, rate):
    scores, _, weights = rows
    flagged = scores > Ranking.of(*rows).threshold_for_rate(rate)
    one_more = scores >= scores[~flagged].max()
    assert weights[flagged].sum() <= rate * weights.sum() < weights[one_more].sum()


def test_a_precision_catches_all_that_it_can():
    scores, fraud = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]), np.array([1, 0, 1, 1, 0, 0, 0]) == 1
    assert Ranking.of(scores, fraud).threshold_for_precision(0.6) == pytest.approx(0.55)
    assert Ranking.of(scores, fraud).threshold_for_precision(1.0) == pytest.approx(0.85)
    with pytest.raises(FraudscoreError, match=r"the highest is 0\.667"):
        Ranking.of(scores[1:], fraud[1:]).threshold_for_precision(0.9)


def test_figures_that_one_class_cannot_give_are_none():
    scores = np.array([0.2, 0.1])
    assert Ranking.of(scores, np.zeros(2, bool)).average_precision() is None
    assert Ranking.of(scores, np.ones(2, bool)).roc_auc() is None
