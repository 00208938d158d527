"""Trees are kept where features interact, and only there."""

import dataclasses
import json
import os

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from fraudscore.model import load
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer import Settings, Source, evaluate, read_history, train
from fraudscore.trainer.fitting.trees import growing
from fraudscore.trainer.report.interactions import strongest

SHOPS = [f"department store number {number}" for number in range(6)]


def payments(path, rows, seed, interacting=True):
    """An amount is alarming if it is large at half of the shops, and if it is small at the others."""
    random = np.random.default_rng(seed)
    shop, (amount, risk, noise) = random.integers(len(SHOPS), size=rows), random.normal(size=(3, rows))
    odds = -3 + risk + 2.5 * amount * (np.where(shop % 2, 1, -1) if interacting else 1)
    risk[random.random(rows) < 0.1] = np.nan
    columns = {"size": amount, "risk": risk, "noise": noise, "shop": np.array(SHOPS)[shop]}
    table = pl.DataFrame(columns | {"label": (random.logistic(size=rows) < odds).astype(int)})
    table.fill_nan(None).write_csv(path)
    return read_history(Source(path))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("depth")


@pytest.fixture(scope="module")
def history(folder):
    return payments(folder / "train.csv", 4000, seed=0)


@pytest.fixture(scope="module")
def later(folder):
    return payments(folder / "later.csv", 20_000, seed=1)


@pytest.fixture(scope="module")
def model(history):
    return train(history)


def test_trees_find_what_stumps_cannot_and_stay_calibrated(model, history, later):
    judged, stumps = evaluate(model, later), train(history, Settings(depth=1, rounds=50))
    assert stumps.detector.trees is None
    assert judged.figures["average_precision"] > evaluate(stumps, later).figures["average_precision"] + 0.25
    bands = np.searchsorted([0.02, 0.1, 0.3, 0.7], judged.scores)
    gaps = np.bincount(bands, judged.scores - judged.fraud) / np.bincount(bands)
    assert np.abs(gaps).max() < 0.05


def test_contributions_and_the_base_are_the_log_odds(model, later):
    judged = evaluate(model, later)
    parts = model.detector.contributions(judged.verdicts.features)
    np.testing.assert_allclose(
        model.detector.base + parts.sum(axis=1), np.log(judged.scores / (1 - judged.scores)), atol=1e-9
    )
    assert np.abs(parts[~judged.fraud].mean(axis=0)).max() < 0.1


def test_the_strongest_interaction_is_the_true_one(model, later):
    verdicts = evaluate(model, later).verdicts
    first, second, *_ = strongest(verdicts)
    assert {first.first, first.second} == {"size", "shop"}
    assert first.size > 2 * second.size
    additive = replace(model, detector=replace(model.detector, trees=None))
    assert not strongest(dataclasses.replace(verdicts, model=additive))


def test_where_features_only_add_up_the_stumps_stay_alone(tmp_path):
    additive = payments(tmp_path / "additive.csv", 2000, seed=2, interacting=False)
    assert train(additive).hash == train(additive, Settings(depth=1)).hash
    assert train(additive, Settings(depth=3)).detector.describe()["depth"] == 3


def test_sampled_trees_are_the_same_on_any_number_of_cores(history, later, monkeypatch):
    monkeypatch.setattr(growing, "POOL_ROWS", 2500)
    monkeypatch.setattr(growing, "STAGE_ROWS", 1000)
    models = []
    for cores, seed in ((1, 0), (7, 0), (7, 1)):
        monkeypatch.setattr(os, "process_cpu_count", lambda cores=cores: cores)
        models.append(train(history, Settings(depth=4, seed=seed)))
    assert models[0].hash == models[1].hash != models[2].hash
    judged = evaluate(models[0], later)
    assert judged.scores.mean() == pytest.approx(judged.fraud.mean(), abs=0.02)


def test_a_depth_with_too_few_rows_to_split_gives_stumps(tmp_path):
    (tmp_path / "few.csv").write_text("x,label\n1,0\n2,0\n3,0\n8,1\n9,1\n10,1\n")
    few = read_history(Source(tmp_path / "few.csv"))
    model = train(few, Settings(depth=3))
    assert (model.detector.trees, evaluate(model, few).figures["accuracy"]) == (None, 1)


def test_the_commands_show_the_trees(command, folder, history):
    out, page = folder / "model", folder / "report.html"
    command("train", folder / "train.csv", "--out", out, "--depth", 2, "--report", page)
    facts = command("inspect", out, "--json")
    assert (facts["depth"], facts["trees"]) == (2, len(load(out).detector.trees))
    assert all(text in page.read_text() for text in ("Strongest interactions", *SHOPS))
    event = folder / "event.json"
    event.write_text(json.dumps({"id": 1, "size": 2.5, "risk": None, "noise": 0, "shop": SHOPS[1]}))
    explained = command("explain", out, event, "--json")
    assert 1 / (1 + np.exp(-explained["raw_score"])) == pytest.approx(explained["score"])
    assert all(feature["text"] for feature in explained["features"])


@pytest.mark.parametrize(
    "given", [{"depth": 0}, {"depth": 13}, {"depth": "deep"}, {"depth": 2, "algorithm": "classic"}]
)
def test_a_depth_that_cannot_be_is_refused(given):
    with pytest.raises(UsageError, match="--depth must be"):
        Settings(**given)


def test_shuffled_labels_give_no_model(folder, history, tmp_path):
    pl.read_csv(folder / "train.csv").with_columns(pl.col("label").shuffle(0)).write_csv(
        tmp_path / "noise.csv"
    )
    with pytest.raises(FraudscoreError, match="no better than chance"):
        train(read_history(Source(tmp_path / "noise.csv")), Settings(rounds=25))
