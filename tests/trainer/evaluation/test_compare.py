import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.dataset.labels import DAY_MS
from fraudscore.trainer.evaluation.comparison import compare, contestants
from fraudscore.trainer.evaluation.comparison_folds import random_folds, time_folds
from fraudscore.trainer.settings import Settings
from tests.trainer.fitting.challengers.simulated import RULES, history_of, table


@pytest.fixture(scope="module")
def history():
    return history_of(table(200, fraud_share=0.2))


def test_figures_equal_an_independent_cross_validation():
    frame = table(400, fraud_share=0.3).drop("channel", "third")
    frame = frame.with_columns(frame["signal"] - 6.5 * frame["label"])
    history = history_of(frame)
    folds = random_folds(history, 4, seed=0)
    (result,), _ = compare(history, contestants(["knn"], Settings(threshold=0.5)), folds, precision=0.8)

    library = make_pipeline(StandardScaler(), KNeighborsClassifier(9)), history.events.numbers, history.labels
    names = ["accuracy", "average_precision", "roc_auc"]
    expected = cross_validate(*library, cv=folds, scoring=names)
    for name in names:
        assert result.summary()[name] == pytest.approx(expected[f"test_{name}"].mean())
    scores = cross_val_predict(*library, cv=folds, method="predict_proba")[:, 1]
    for figures, (_, held) in zip(result.folds, folds, strict=True):
        precision, recall, _ = precision_recall_curve(history.labels[held], scores[held])
        assert figures["recall_at_precision"] == pytest.approx(recall[precision >= 0.8].max())


def test_random_folds_share_out_the_labelled_rows_and_the_fraud(history):
    history = replace(history, labels=np.where(np.arange(200) < 150, history.labels, -1))
    folds = random_folds(history, 4, seed=0)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(150))
    assert all(sorted([*fitted, *held]) == list(range(200)) for fitted, held in folds)
    assert np.ptp([history.labels[held].sum() for _, held in folds]) <= 1
    with pytest.raises(FraudscoreError, match="99 folds need 99 rows of each class"):
        random_folds(history, 99, seed=0)


def test_folds_by_time_train_only_on_labels_that_had_arrived(history):
    assert [(fitted.max(), held.min(), held.max()) for fitted, held in time_folds(history, 2)] == [
        (99, 100, 149),
        (149, 150, 199),
    ]
    daily = replace(history, kind="transaction", times=np.arange(200) * DAY_MS)
    assert [held.min() - fitted.max() for fitted, held in time_folds(daily, 2)] == [8, 8]
    with pytest.raises(FraudscoreError, match="shorter --label-delay"):
        time_folds(replace(daily, label_delay_days=500), 2)


def test_params_and_rules_go_to_the_detectors_they_are_for():
    shared = Settings(params={"svm.gamma": "2", "gamma": "1", "components": "3"}, rules=Path("rules.toml"))
    found = contestants(["stumps", "svm", "kde", "pca"], shared)
    assert {name: (dict(each.params), bool(each.rules)) for name, each in found.items()} == {
        "stumps": ({}, False),
        "svm": ({"gamma": "2"}, False),
        "kde": ({"gamma": "1"}, False),
        "pca": ({"components": "3"}, False),
        "rules": ({}, True),
    }
    with pytest.raises(UsageError, match="--param components is not a setting of svm"):
        contestants(["svm+rules"], shared)


def test_the_command_gives_a_table_json_and_a_report(fraudscore, tmp_path):
    table(200, fraud_share=0.2).write_csv(tmp_path / "table.csv")
    (tmp_path / "rules.toml").write_text(RULES)
    options = ["compare", "table.csv", "--detector", "knn,knn+rules,rules", "--rules", "rules.toml"]
    results = json.loads(fraudscore(*options, "--json", cwd=tmp_path).stdout)["detectors"]
    assert [result["detector"] for result in results] == ["knn", "knn+rules", "rules"]
    for result in results:
        assert min(result[name] for name in ("accuracy", "average_precision", "roc_auc")) > 0.95
        assert min(result["training_seconds"], result["events_per_second"]) > 0
        assert len(result["folds"]) == 5
    text = fraudscore(*options, "--split", "time", "--report", "report.html", cwd=tmp_path).stdout
    for shown in (text, (tmp_path / "report.html").read_text()):
        assert all(words in shown for words in ("folds by time", "knn+rules", "recall at 0.9", "events/s"))


def test_a_detector_that_fails_does_not_stop_the_others(history):
    entrants = {"strict": Settings(detector="knn", false_block_cost=1), "knn": Settings(detector="knn")}
    results, failed = compare(history, entrants, random_folds(history, 2, seed=0), precision=0.8)
    assert ([result.detector for result in results], list(failed)) == (["knn"], ["strict"])
    assert "needs amounts" in failed["strict"]
