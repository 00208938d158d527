import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fraudscore.model import EventError
from tests.model.examples import features_model, random_stumps


def stump_by_stump(stumps, matrix):
    """Each feature's contribution, stated plainly."""
    parts = np.zeros(matrix.shape)
    for stump, feature in enumerate(stumps.feature):
        column = matrix[:, feature]
        above = (
            np.isin(column, stumps.sets[stump]) if stump in stumps.sets else column > stumps.threshold[stump]
        )
        value = np.where(above, stumps.above[stump], stumps.below[stump])
        parts[:, feature] += np.where(np.isnan(column), stumps.missing[stump], value)
    return parts


@given(st.integers(1, 6), st.integers(0, 80), st.integers(0, 300), st.integers(0, 2**32))
def test_folding_changes_no_score(width, rounds, rows, seed):
    random = np.random.default_rng(seed)
    stumps = random_stumps(width, rounds, seed)
    on_first = np.flatnonzero(stumps.feature == 0).tolist()
    stumps = replace(stumps, sets={s: tuple(random.permutation(20)[: s % 7].tolist()) for s in on_first})
    matrix = random.integers(-1, 21, (rows, width)).astype(float)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    parts = stump_by_stump(stumps, matrix)
    np.testing.assert_allclose(stumps.contributions(matrix), parts, atol=1e-12)
    np.testing.assert_allclose(stumps.score(matrix), 1 / (1 + np.exp(-stumps.base - parts.sum(axis=1))))


def test_a_tied_vote_is_exactly_a_half():
    ones = np.ones(6)
    stumps = replace(
        random_stumps(1, 6),
        threshold=np.arange(6.0),
        below=-ones,
        above=ones,
        missing=-ones,
        base=0.0,
        link="votes",
    )
    assert stumps.score(np.array([[2.5], [0.5], [9.0]])).tolist() == [0.5, 1 / 6, 1.0]


def test_threads_give_the_scores_of_one_pass():
    stumps = random_stumps(3)
    matrix = np.random.default_rng(0).uniform(0, 20, (100_001, 3))
    in_pieces = np.concatenate([stumps.score(piece) for piece in np.array_split(matrix, 7)])
    np.testing.assert_array_equal(stumps.score(matrix), in_pieces)


def test_predict_takes_lists_and_refuses_another_width():
    model = features_model()
    assert model.predict([[1, 2, 0]]) == model.detector.score(np.array([[1.0, 2, 0]]))
    with pytest.raises(EventError, match="rows of 3 features"):
        model.predict([[1, 2]])
