import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from fraudscore.model import load
from fraudscore.model.decision.policy import Policy
from fraudscore.model.storage.registry import Registry
from fraudscore.model.stored import digest, to_plain
from fraudscore.trainer.dataset.history import Source
from fraudscore.trainer.lifecycle import retraining
from fraudscore.trainer.lifecycle.tuning import noted
from fraudscore.trainer.settings import Settings
from tests.kafka.clients import produce


@pytest.fixture
def retrain(fraudscore, history, registry):
    def run(data, *options, status=0):
        done = fraudscore(
            "retrain", data, "--registry", registry, "--json", *history.options, *options, status=status
        )
        return json.loads(done.stdout) | {"log": done.stderr}

    return run


def test_a_better_candidate_is_promoted_and_can_be_rolled_back(retrain, history, registry, fraudscore):
    first = load(registry)
    result = retrain(history.all, "--rounds", 200)
    old, new = result["comparison"]
    assert (old["model"], new["model"]) == (first.hash, load(registry).hash)
    assert old["alert_budget"] == new["alert_budget"]
    assert new["caught_in_budget"] >= old["caught_in_budget"] > 0

    judged_from = datetime.fromisoformat(result["log"].split("rows from ")[-1].split()[0]).timestamp() * 1000
    assert first.provenance.last_time < load(registry).provenance.last_time < judged_from

    assert retrain(history.all, "--rounds", 200)["entry"] == 2
    fraudscore("registry", "rollback", registry)
    listed = json.loads(fraudscore("registry", "list", registry, "--json").stdout)
    assert listed["current"] == first.hash
    assert [entry["current"] for entry in listed["entries"]] == [True, False]
    assert listed["entries"][1]["figures"]["average_precision"] == new["average_precision"]
    assert listed["entries"][1]["settings"]["rounds"] == 200
    fraudscore("registry", "promote", registry, 2)
    assert load(registry).hash == new["model"]


def test_after_a_rejection_the_same_stumps_have_a_fresh_table(retrain, history, registry):
    first = load(registry)
    result = retrain(history.all, "--rounds", 1, status=4)
    current = load(registry)
    assert current.hash == result["model"] != result["candidate"]
    assert digest(to_plain((current.detector, current.policy))) == digest(
        to_plain((first.detector, first.policy))
    )
    assert current.kind.known.as_of > first.kind.known.as_of
    assert current.provenance.last_time == first.provenance.last_time


def test_a_candidate_trained_on_shuffled_labels_is_rejected(retrain, history, tmp_path):
    for seed in (0, 1):
        history.frame.with_columns(pl.col("label").shuffle(seed)).write_parquet(tmp_path / "shuffled.parquet")
        assert not retrain(tmp_path / "shuffled.parquet", "--rounds", 50, status=4)["promoted"]


def test_a_model_no_better_than_chance_is_not_even_the_first(fraudscore, history, tmp_path):
    history.frame.head(9000).with_columns(pl.col("label").shuffle(0)).write_parquet(
        tmp_path / "noise.parquet"
    )
    done = fraudscore(
        "retrain", tmp_path / "noise.parquet", "--registry", tmp_path / "new", "--depth=1", status=1
    )
    assert "no better than chance" in done.stderr
    assert not list(tmp_path.glob("new/**/*.joblib"))


def test_without_rows_that_are_new_to_the_current_model_nothing_is_promoted(
    retrain, history, registry, tmp_path
):
    first = load(registry).hash
    history.frame.head(15_000).write_parquet(tmp_path / "old.parquet")
    result = retrain(tmp_path / "old.parquet", "--rounds", 50, status=4)
    assert "new to the current model" in result["objection"]
    assert load(registry).hash == first


def test_a_failure_has_its_own_status_and_changes_nothing(fraudscore, history, registry):
    done = fraudscore("retrain", history.all, "--registry", registry, "--ignore", "category", status=1)
    assert "the current model reads category" in done.stderr
    assert len(Registry(registry).entries()) == 1


def test_the_names_that_workers_rely_on_are_kept(fraudscore, history, tmp_path):
    history.frame.head(24_000).rename({"card": "cc_num"}).write_parquet(tmp_path / "own.parquet")
    for data, rounds in ((tmp_path / "own.parquet", 2), (history.all, 100)):
        fraudscore("retrain", data, "--registry", tmp_path / "registry", "--rounds", rounds, "--depth", 1)
    assert Registry(tmp_path / "registry").current().number == 2
    assert load(tmp_path / "registry").fields["card"] == "cc_num"


def test_a_model_promoted_meanwhile_is_the_one_to_beat(history, registry, monkeypatch):
    from msgspec.structs import replace

    models, opponents, challenge = Registry(registry), [], retraining._challenge

    def interrupted(current, *arguments):
        opponents.append(current.policy.threshold)
        if len(opponents) == 1:
            with models.locked() as writer:
                writer.promote(writer.add(noted(replace(current, policy=Policy(0.125)), "by hand")))
        return challenge(current, *arguments)

    monkeypatch.setattr(retraining, "_challenge", interrupted)
    settings = Settings(rounds=20, depth=1)
    retraining.retrain(models, retraining.read_for(models, Source(history.all), settings), settings, {})
    assert opponents[1:] == [0.125]


def test_rows_without_times_are_judged_on_the_last_ones(fraudscore, tmp_path):
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(4000, 4)), ["a", "b", "c", "d"])
    table = table.with_columns(label=(pl.sum_horizontal("a", "b", "c") > 2).cast(pl.Int8))
    table.head(3000).write_csv(tmp_path / "first.csv")
    table.select("label", "d", "c", "b", "a").write_csv(tmp_path / "second.csv")
    for name, rounds, status in (("first", 30, 0), ("second", 1, 4), ("second", 300, 0)):
        arguments = (
            tmp_path / f"{name}.csv",
            "--registry",
            tmp_path / "registry",
            "--rounds",
            rounds,
            "--depth=1",
            "--json",
        )
        done = fraudscore("retrain", *arguments, status=status)
    assert "the last 800 labelled rows" in done.stderr
    assert json.loads(done.stdout)["comparison"][0]["roc_auc"] > 0.9
    fraudscore(
        "retrain",
        tmp_path / "second.csv",
        "--registry",
        tmp_path / "registry",
        "--rounds=2",
        "--depth=1",
        status=4,
    )
    assert "was rejected" in fraudscore("registry", "promote", tmp_path / "registry", status=1).stderr


def test_topics_give_the_model_that_files_give(fraudscore, history, broker, new_topic, tmp_path):
    events, labels = new_topic("events"), new_topic("labels")
    history.frame.drop("label").write_csv(tmp_path / "events.csv")
    history.chargebacks.write_csv(tmp_path / "labels.csv")
    fraudscore("send", tmp_path / "events.csv", "--broker", broker, "--topic", events)
    produce(
        broker, labels, [(None, line.encode()) for line in history.chargebacks.write_ndjson().splitlines()]
    )
    sources = {
        "files": (tmp_path / "events.csv", "--labels", tmp_path / "labels.csv"),
        "topics": (
            f"topic:{events}",
            "--labels",
            f"topic:{labels}",
            "--broker",
            broker,
            "--since",
            "offset:0",
        ),
    }
    for name, source in sources.items():
        fraudscore("retrain", *source, "--registry", tmp_path / name, *history.options, "--rounds", 20)
    model = load(tmp_path / "topics")
    assert model.hash == load(tmp_path / "files").hash
    assert model.provenance.last_time < model.kind.known.as_of - 30 * 86_400_000
