import json

import pytest

from fraudscore.model import load
from fraudscore.model.storage.registry import Registry

RULES = """
[[rule]]
name = "watched card"
verdict = "fraud"
when.card.in = ["c7"]
"""


@pytest.fixture
def tune(fraudscore, history, registry):
    return lambda *options: json.loads(fraudscore("tune", registry, history.all, "--json", *options).stdout)


def test_the_preview_counts_what_score_then_gives(tune, fraudscore, history, registry, tmp_path):
    (tmp_path / "rules.toml").write_text(RULES)
    change = ("--alert-rate", 0.05, "--block-rate", 0.002, "--rules", tmp_path / "rules.toml")
    first, preview = load(registry), tune(*change)
    assert load(registry).hash == first.hash == preview["before"]["model"]

    after = tune(*change, "--apply")["after"]
    assert after == preview["after"]
    verdicts = [json.loads(line) for line in fraudscore("score", registry, history.all).stdout.splitlines()]
    assert {verdict["model"] for verdict in verdicts} == {after["model"]}
    watched = [verdict for verdict, card in zip(verdicts, history.frame["card"], strict=True) if card == "c7"]
    assert {(verdict["rule"], verdict["action"]) for verdict in watched} == {("watched card", "block")}
    recent = list(zip(verdicts, history.frame["label"], strict=True))[-after["events"] :]
    counts = [
        sum(verdict["verdict"] == "fraud" for verdict, _ in recent),
        sum(verdict["verdict"] == "fraud" for verdict, label in recent if label),
        sum(verdict["action"] == "block" for verdict, _ in recent),
    ]
    # The preview has the tables of known fraud as each day would have had them, and `score` the model's own.
    assert [after["alerts"], after["caught"], after["blocks"]] == pytest.approx(counts, rel=0.01, abs=2)

    fraudscore("registry", "rollback", registry)
    policy = load(registry).policy
    assert (policy.threshold, policy.rules[0].name) == (first.policy.threshold, "watched card")


def test_tuning_outlives_retraining_until_it_is_reset(tune, fraudscore, history, registry, tmp_path):
    (tmp_path / "rules.toml").write_text(RULES)
    tune("--threshold", 0.125, "--block-threshold", 0.75, "--apply")
    tune("--rules", tmp_path / "rules.toml", "--apply")
    job = (
        "retrain",
        history.all,
        "--registry",
        registry,
        *history.options,
        "--rounds",
        200,
        "--threshold",
        0.25,
    )
    fraudscore(*job)
    policy = load(registry).policy
    assert Registry(registry).current().number == 4
    assert (policy.threshold, policy.block_threshold, policy.rules[0].name) == (0.125, 0.75, "watched card")

    tune("--reset", "--apply")
    fraudscore(*job)
    assert (load(registry).policy.threshold, load(registry).policy.block_threshold) == (0.25, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "name a change"), (("--block-threshold", 0.00001), "can't be below")],
)
def test_a_wrong_change_is_refused(fraudscore, history, registry, options, message):
    assert message in fraudscore("tune", registry, history.all, *options, "--apply", status=2).stderr


def test_reviews_per_day_count_a_rules_reviews_and_outlive_retraining(
    tune, fraudscore, history, registry, tmp_path
):
    (tmp_path / "rules.toml").write_text(RULES + 'action = "review"')
    options = ("--reviews-per-day", 10, "--block-rate", 0.002, "--rules", tmp_path / "rules.toml", "--apply")
    assert 9 < tune(*options)["after"]["reviews_per_day"] <= 10
    fraudscore("retrain", history.all, "--registry", registry, *history.options, "--rounds", 200)
    assert load(registry).provenance.settings["reviews_per_day"] == 10
    assert 4 < tune("--reset")["before"]["reviews_per_day"] < 20
