import os
import pickle

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.model import ModelError, load, save
from fraudscore.model.decision.model import Provenance
from fraudscore.model.decision.policy import Policy
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.stored import digest
from tests.model.examples import summary_model


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.joblib"
    save(summary_model(), path)
    return path


def test_a_loaded_model_gives_the_same_verdict(saved):
    event = {"id": 1, "amounts": [4, 5, 6]}
    assert load(saved).score_event(event) == summary_model().score_event(event)


def test_the_hash_follows_what_decides_verdicts():
    assert summary_model(provenance=Provenance(trained_at=5)).hash == summary_model().hash
    assert summary_model(policy=Policy(1)).hash == summary_model(policy=Policy(1.0)).hash
    assert summary_model(policy=Policy(0.6)).hash != summary_model().hash


def test_a_file_that_would_run_code_is_refused_and_runs_none(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in (MakesFolder(), np.array([MakesFolder()])):
        joblib.dump({"model": content}, tmp_path / "model")
        with pytest.raises(ModelError, match="would run code"):
            load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@given(st.data())
def test_a_cut_or_changed_file_never_loads_as_another_model(saved, data):
    whole, damaged = saved.read_bytes(), saved.with_suffix(".damaged")
    at = data.draw(st.integers(0, len(whole) - 1))
    damaged.write_bytes(whole[:at])
    with pytest.raises(ModelError, match="cut short"):
        load(damaged)
    damaged.write_bytes(whole[:at] + data.draw(st.binary(min_size=1, max_size=1)) + whole[at + 1 :])
    try:
        model = load(damaged)
    except ModelError:
        return
    assert model.hash == summary_model().hash


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    joblib.dump(joblib.load(saved) | {"format_version": 3}, tmp_path / "model")
    with pytest.raises(ModelError, match=r"newer format version 3.*upgrade"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("part", "array", "values", "message"),
    [
        ("detector", "feature", np.full(40, 2), "feature is out of range"),
        ("detector", "above", np.full(40, np.nan), "not finite"),
        ("detector", "above", np.zeros(39), "cannot reshape"),
        ("kind", "clusters", np.array([0, -1, 1]), "cluster is out of range"),
    ],
)
def test_values_are_validated_even_under_a_right_checksum(saved, tmp_path, part, array, values, message):
    stored = joblib.load(saved)
    stored["model"][part][array]["data"] = values.tobytes()
    joblib.dump(stored | {"checksum": digest(stored["model"])}, tmp_path / "model")
    with pytest.raises(ModelError, match=message):
        load(tmp_path / "model")


def test_a_small_file_that_stands_for_a_huge_one_is_refused(saved, tmp_path):
    nested = [0] * 100
    for _ in range(8):
        nested = [nested] * 100
    stored = joblib.load(saved)
    stored["model"]["provenance"] = {"settings": {"x": nested}}
    (tmp_path / "model").write_bytes(pickle.dumps(stored))
    with pytest.raises(ModelError, match="expands"):
        load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def fail(content, file, protocol):
        file.write(b"half")
        raise OSError("disk full")

    save(summary_model(), tmp_path / "model")
    monkeypatch.setattr(joblib, "dump", fail)
    with pytest.raises(FraudscoreError, match="disk full"):
        save(summary_model(policy=Policy(0.9)), tmp_path / "model")
    assert load(tmp_path / "model").hash == summary_model().hash
    assert os.listdir(tmp_path) == ["model"]


def test_a_table_given_as_the_model_is_not_called_code(tmp_path):
    (tmp_path / "data.csv").write_text("id,amount\n1,2\n")
    with pytest.raises(ModelError, match="is not a fraudscore model"):
        load(tmp_path / "data.csv")
