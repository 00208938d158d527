import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fraudscore.trainer import BoostedStumps


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [BoostedStumps(), BoostedStumps(30, algorithm="adaboost"), BoostedStumps(30, algorithm="classic")],
    ids=repr,
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator)


def test_numpy_pandas_and_polars_agree_in_a_pipeline():
    matrix, labels = make_classification(400, 6, class_sep=1.5, random_state=1)
    columns = {f"c{index}": column for index, column in enumerate(matrix.T)}
    pipeline = make_pipeline(StandardScaler(), BoostedStumps(40))
    expected = cross_val_score(pipeline, matrix, labels, scoring="average_precision")
    assert expected.mean() > 0.9
    for library in (pd, pl):
        found = cross_val_score(
            pipeline, library.DataFrame(columns), library.Series(labels), scoring="average_precision"
        )
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_nulls_are_missing(library):
    frame = library.DataFrame({"age": [1.0, 2.0, None, None] * 20, "other": [0] * 80})
    model = BoostedStumps(20).fit(frame, ["clean", "clean", "fraud", "fraud"] * 20)
    assert model.predict(frame)[:4].tolist() == ["clean", "clean", "fraud", "fraud"]
    assert model.contributions(frame).sum(axis=1) + model.stumps_.base == pytest.approx(
        model.decision_function(frame)
    )
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["other", "age"]])


@pytest.mark.parametrize("params", [{"rounds": 0}, {"algorithm": "best"}, {"learning_rate": 2}, {"l2": -1}])
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        BoostedStumps(**params).fit(np.eye(2), [0, 1])
