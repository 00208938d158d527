"""Challengers in the commands that serve a model. All of them go through the same scorer."""

import json

import numpy as np
import pytest

from fraudscore.model.storage.model_file import save
from tests.stream.worker.running import Pipeline, expected
from tests.trainer.fitting.challengers.simulated import events, model_of, table


@pytest.mark.parametrize(("name", "shadow"), [("kde", "pca"), ("boosted-svm", "dictionary")])
def test_worker_shadow_and_replay_agree_with_scoring(name, shadow, broker, new_topic, fraudscore, tmp_path):
    # In these, frauds differ less than in training, so that the detectors disagree on some.
    frame = table(300, seed=2, fraud_share=0.5)
    sent = events(frame.with_columns(frame["signal"] - frame["label"] * np.linspace(2, 7, len(frame))))
    live, other = (expected(model_of(each), sent) for each in (name, shadow))
    for each in (name, shadow):
        save(model_of(each), tmp_path / each)
    pipeline = Pipeline(broker, new_topic, tmp_path, 2)
    pipeline.send(sent)

    disagreements = sum(live[id]["verdict"] != other[id]["verdict"] for id in live)
    assert disagreements
    with pipeline.worker(tmp_path / name, "--shadow", tmp_path / shadow, "--metrics-port", 0) as worker:
        assert pipeline.verdicts(len(sent)) == live
        worker.until(lambda: worker.metric("shadow_disagreements_total") == disagreements)

    out = tmp_path / "replayed.jsonl"
    fraudscore("replay", tmp_path / shadow, "--broker", broker, "--input", pipeline.input, "--out", out)
    assert {verdict["id"]: verdict for verdict in map(json.loads, out.read_text().splitlines())} == other
