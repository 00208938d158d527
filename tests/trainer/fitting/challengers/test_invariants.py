"""What holds for every detector, once it has been through the model file."""

import json
import subprocess
import sys
import tracemalloc
from typing import get_args

import msgspec
import numpy as np
import pytest

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.detectors import AnyDetector
from fraudscore.model.storage.model_file import save
from fraudscore.model.stored import from_plain, to_plain
from fraudscore.trainer.fitting.challengers.catalogue import NAMES
from fraudscore.trainer.metrics.figures import evaluate
from tests.trainer.fitting.challengers.simulated import encoded, history_of, model_of, table, trained

UNSEEN = table(500, seed=1)
HOLD_ROWS = {"svm", "boosted-svm", "knn", "window", "kde", "harmonic", "kernel-pca"}


@pytest.fixture(params=NAMES)
def model(request):
    return model_of(request.param)


def verdicts_of(model, values):
    scorer = Scorer(model)
    return scorer.score(scorer.decode(values))


def test_every_detector_has_a_name():
    assert {kind.__struct_config__.tag for kind in get_args(AnyDetector)} == set(NAMES)


def test_it_finds_fraud_and_evaluate_agrees_with_scoring(model):
    evaluation = evaluate(model, history_of(UNSEEN, model))
    assert evaluation.figures["roc_auc"] > 0.95
    assert evaluation.figures["recall"] > 0.6
    assert evaluation.figures["precision"] > 0.6
    assert evaluation.verdicts.json_lines() == verdicts_of(model, encoded(UNSEEN)).json_lines()


def test_a_row_scores_the_same_in_any_batch(model):
    matrix = verdicts_of(model, encoded(UNSEEN)).features
    order = np.random.default_rng(0).permutation(len(matrix))
    for work in (model.detector.score, model.detector.contributions):
        whole = work(matrix)
        batches = np.split(order, [0, *range(1, 20), 22, 29, 45, 112])
        assert np.concatenate([work(matrix[rows]) for rows in batches]).tobytes() == whole[order].tobytes()
        assert work(np.asfortranarray(matrix)).tobytes() == whole.tobytes()


def test_fraud_is_explained_by_the_feature_that_caused_it(model):
    records = verdicts_of(model, encoded(UNSEEN.filter(label=1))).records()
    alerts = [record for record in records if record.verdict == "fraud"]
    if model.detector.name == "rules":
        assert {alert.rule for alert in alerts} == {"large"}
    else:
        assert all(alert.reasons for alert in alerts)
        assert np.mean([alert.reasons[0].feature == "signal" for alert in alerts]) > 0.85


@pytest.mark.filterwarnings("error")
def test_missing_unseen_and_extreme_values_get_finite_scores(model):
    numbers = ["first", "signal", "second", "third"]
    values = [
        json.dumps({"id": 1, "features": dict.fromkeys(numbers, number) | {"channel": channel}}).encode()
        for number in (None, 0, 1e-300, 1e14, -1e14)
        for channel in (None, "never seen")
    ]
    verdicts = verdicts_of(model, values)
    assert len(verdicts) == len(values)
    assert verdicts.scores[0] == verdicts.scores[1]
    matrix = np.vstack([verdicts.features, np.full(5, 1e308), np.full(5, -np.inf)])
    assert np.isfinite(model.predict(matrix)).all()
    assert np.isfinite(model.detector.contributions(matrix)).all()


def test_the_same_data_and_seed_give_the_same_model(model):
    assert trained(model.detector.name).hash == model.hash


def test_it_says_whether_it_holds_training_rows(model):
    assert bool(model.detector.training_rows) == (model.detector.name in HOLD_ROWS)


def test_scoring_keeps_no_table_of_all_rows_against_all_points(model):
    matrix = np.random.default_rng(0).normal(size=(12_000, 5))
    model.predict(matrix[:2])
    tracemalloc.start()
    model.predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6


def damaged(plain):
    """Copies of a stored detector, each with one array cut short or one number that is not finite."""
    for name, value in plain.items():
        if isinstance(value, float):
            yield plain | {name: float("nan")}
        elif isinstance(value, dict) and "dtype" in value:
            array = np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"])
            yield plain | {name: to_plain(array[..., :-1])}
            if array.dtype.kind == "f":
                yield plain | {name: to_plain(np.full(array.shape, np.nan))}
        elif isinstance(value, dict):
            yield from (plain | {name: inner} for inner in damaged(value))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "rules"])
def test_damaged_arrays_are_refused(name):
    copies = list(damaged(to_plain(model_of(name).detector)))
    assert len(copies) > 5
    for plain in copies:
        with pytest.raises(msgspec.ValidationError):
            from_plain(plain, AnyDetector)


def test_scoring_loads_no_training_library(tmp_path):
    for name in NAMES:
        save(model_of(name), tmp_path / name)
    script = """
import pathlib, sys
from fraudscore.model import load
for path in pathlib.Path(sys.argv[1]).iterdir():
    print(load(path).score_event(sys.argv[2].encode())["verdict"])
assert not {"sklearn", "polars", "scipy.sparse"} & set(sys.modules)
"""
    event = {"id": 1, "features": {"first": 0, "signal": 8, "second": 0, "third": 0, "channel": "web"}}
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path, json.dumps(event)], text=True)
    assert output.split() == ["fraud"] * len(NAMES)
