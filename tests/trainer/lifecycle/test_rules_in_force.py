import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fraudscore.cli.views.rules import facts
from fraudscore.model import CardState, load
from fraudscore.model.decision.card_lists import personal_fields
from fraudscore.model.decision.rules_file import read_rules
from fraudscore.model.storage.registry import Registry
from fraudscore.trainer import read_history, train
from fraudscore.trainer.dataset.history import Source
from fraudscore.trainer.dataset.rule_fields import rules_for
from fraudscore.trainer.lifecycle.retraining import read_for, retrain
from fraudscore.trainer.settings import Settings

QUICK = Settings(rounds=20, depth=1)


@pytest.fixture
def rules(tmp_path):
    def written(name, condition="when.c.above = 0.9"):
        (tmp_path / f"{name}.toml").write_text(f'[[rule]]\nname = "{name}"\nverdict = "fraud"\n{condition}')
        return tmp_path / f"{name}.toml"

    return written


@pytest.fixture
def job(tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).uniform(size=(3000, 3)), ["a", "b", "c"])
    table = table.with_columns(label=(pl.col("a") + pl.col("b") > 1.6).cast(pl.Int8))

    def run(rows, **options):
        table.head(rows).write_csv(tmp_path / "data.csv")
        settings = replace(QUICK, **options)
        return retrain(
            run.registry, read_for(run.registry, Source(tmp_path / "data.csv"), settings), settings, {}
        )[0]

    run.registry = Registry(tmp_path / "models")
    run.names = lambda: [rule.name for rule in run.registry.in_force().policy.rules]
    return run


def test_a_jobs_rules_apply_when_new_and_never_undo_a_later_change(job, rules, caplog):
    job(1000, rules=rules("first"))
    with job.registry.locked() as writer:
        writer.promote(writer.current(), rules_for(read_rules(rules("by hand")), writer.in_force()))
    job(2000, rules=rules("first"))
    assert job.names() == ["by hand"]
    assert "--rules is overruled" in caplog.text
    job(3000, rules=rules("edited"))
    assert job.names() == ["edited"]


def test_both_models_are_judged_under_the_new_rules_which_apply_whoever_wins(job, rules):
    job(1000)
    for _ in range(2):
        result = job(3000, rounds=1, rules=rules("busy"))
        assert result.objection
        fired = [each.verdicts.fired for each in (result.contest.current, result.contest.candidate)]
        assert (fired[0] == fired[1]).all()
        assert fired[0].max() == 0
        assert (job.names(), job.registry.current().number, len(job.registry.entries())) == (["busy"], 1, 2)


def test_the_alert_rate_is_kept(job):
    job(1000, alert_rate=0.02)
    job(2000)
    flagged = job(3000).evaluation.verdicts.fraud.mean()
    assert 0.005 < flagged < 0.04  # The best F1 is at 8%.


def test_a_trial_counts_what_setting_the_rules_then_does(fraudscore, history, registry, tmp_path):
    (tmp_path / "rules.toml").write_text(
        '[[rule]]\nname = "cards"\nverdict = "fraud"\nwhen.card.starts_with = "c1"\nwhen.amount.above = 50\n'
        '[[rule]]\nname = "small"\nverdict = "not_fraud"\nwhen.amount.below = 200\n'
        '[[rule]]\nname = "one"\nverdict = "fraud"\nshadow = true\nwhen.card.in = ["c7777", "c7"]\n'
    )
    trial = ("rules", "test", registry, history.all, "--rules", tmp_path / "rules.toml")
    results = json.loads(fraudscore(*trial, "--json").stdout)
    cards, small, shadow = results["rules"]
    hits = history.frame.filter(pl.col("card").str.starts_with("c1"), pl.col("amount") > 50)
    assert (cards["hits"], cards["frauds"]) == (hits.height, hits["label"].sum())
    assert cards["fraud_value"] == pytest.approx(hits.filter(label=1)["amount"].sum())
    assert small["decides"] < small["hits"]
    assert small["added_alerts"] < 0 < cards["added_alerts"] < cards["hits"]
    assert shadow["hits"] == history.frame.filter(card="c7").height
    assert not load(registry).policy.rules

    fraudscore("rules", "set", registry, tmp_path / "rules.toml")
    figures = json.loads(fraudscore("evaluate", registry, history.all, "--json").stdout)
    assert (results["totals"][-1]["alerts"], results["totals"][-1]["caught"]) == (
        figures["alerts"],
        figures["caught"],
    )
    shown = fraudscore("rules", "show", registry).stdout
    assert 'when.card.starts_with = ["c1"]' in shown
    assert "c7777" not in shown
    assert not any(b"c7777" in path.read_bytes() for path in registry.glob("rules/*"))


def test_a_rule_on_an_entity_takes_the_models_spelling_and_is_masked(history, rules):
    table = history.frame.head(6000).with_columns(IP=pl.format("host-{}", pl.int_range(pl.len()) % 500))
    settings = replace(QUICK, rules=rules("host", 'when.ip.in = ["host-7", "10.0.0.0/8"]'))
    model = train(read_history(Source(table, entities=["IP"]), extras=settings.rule_fields()), settings)
    event = table.row(7, named=True)
    assert model.score_event(event | {"time": str(event["time"])}, CardState())["rule"] == "host"
    (tests,) = facts(model.policy.rules[0], personal_fields(model.kind, model.fields))["when"].values()
    assert tests == {"in": ["***-7", "10.0.0.0/8"]}
