"""A job that repeats few of the first training's options still makes a model for the same events."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fraudscore.model import Model
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.storage.registry import Registry
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.evaluation import grading
from fraudscore.trainer.fitting.training import train
from fraudscore.trainer.lifecycle import tuning
from fraudscore.trainer.lifecycle.retraining import read_for, retrain
from fraudscore.trainer.settings import Settings

QUICK = Settings(rounds=10)


@pytest.fixture
def write(tmp_path):
    def written(name, table):
        pl.DataFrame(table).write_csv(tmp_path / f"{name}.csv")
        return tmp_path / f"{name}.csv"

    return written


@pytest.fixture
def succeed(tmp_path):
    """Train on one source, and then run the job on another."""

    def run(first, second, settings=QUICK):
        registry = Registry(tmp_path / "registry")
        with registry.locked() as writer:
            writer.promote(writer.add(train(read_history(first), settings)))
        return retrain(registry, read_for(registry, second, QUICK), QUICK, {})[0]

    return run


@pytest.fixture
def table():
    frame = pl.DataFrame(np.random.default_rng(0).uniform(size=(600, 3)), ["amount", "b", "c"])
    return frame.with_columns(label=(pl.col("amount") + pl.col("b") > 1.5).cast(pl.Int8))


def test_the_data_of_the_current_model_is_no_rejection(succeed, write, table):
    source = Source(write("all", table))
    assert succeed(source, source).objection is None


def test_an_ignored_column_stays_out_and_an_optional_one_optional(succeed, write, table):
    table = table.with_columns(refunded=pl.col("label") + pl.col("c"))
    early = table.head(300).with_columns(c=pl.when(pl.col("c") > 0.1).then("c"))
    result = succeed(Source(write("early", early), ignore=["refunded"]), Source(write("all", table)))
    assert result.candidate.kind.names == ["amount", "b", "c"]
    assert result.candidate.kind.columns.required == ("amount", "b")


def test_rates_names_and_the_block_threshold_are_kept(succeed, write, table):
    table = table.with_columns(currency=pl.lit("EUR")).rename({"label": "bad"})
    rates = write("rates", {"currency": ["EUR", "USD"], "rate": [1.0, 0.9]})
    first = Source(write("early", table.head(300)), rates=rates, fields={"label": "bad"})
    model = succeed(first, Source(write("all", table)), replace(QUICK, block_threshold=0.95)).candidate
    assert (model.money.rate("USD"), model.policy.block_threshold) == (0.9, 0.95)


def test_a_transaction_models_locations_are_kept(succeed, history):
    first = Source(history.early, locations=history.locations)
    assert succeed(first, Source(history.all), replace(QUICK, k=4)).candidate.kind.k > 0


def test_a_summarys_locations_keep_their_order(succeed, write, table):
    table = table.rename({"amount": "a"})
    places = pl.DataFrame({"id": ["a", "b", "c"], "x": [0, 5, 20], "y": 0})
    first = Source(write("early", table.head(300)), locations=write("places", places))
    assert succeed(first, Source(write("all", table))).candidate.kind.locations.ids == ("a", "b", "c")
    with pytest.raises(FraudscoreError, match="in its order"):
        succeed(first, Source(write("all", table), locations=write("reversed", places.reverse())))


def test_a_report_that_cannot_be_written_changes_nothing(fraudscore, write, table, tmp_path):
    options = ("--registry", tmp_path / "registry", "--report", tmp_path / "absent" / "page.html")
    fraudscore("retrain", write("all", table), *options, status=1)
    assert not (tmp_path / "registry").exists()


def test_tuning_names_a_rules_field_that_no_row_has(write, table, caplog):
    source = Source(write("all", table))
    model = train(read_history(source), QUICK)
    recent = tuning.Recent.of(model, read_history(source, model, ["amuont"]))
    tuning.tuned(model, recent, Settings(), (Rule("large", "fraud", {"amuont": Condition(above=1)}),), True)
    assert "no row of the data has 'amuont'" in caplog.text


def test_grading_without_any_label_says_how_to_give_them(write, table):
    model, source = (
        train(read_history(Source(write("all", table))), QUICK),
        Source(write("bare", table[:, :3])),
    )
    verdicts = grading.verdicts_in_file(write("verdicts", {"id": [0], "model": "m", "verdict": "fraud"}))
    with pytest.raises(FraudscoreError, match="--labels"):
        grading.grade(verdicts, read_history(source, model), model, source)


def test_cents_taken_for_whole_units_fail_the_job(succeed, write, table):
    cents = write("cents", table.with_columns(pl.col("amount") * 100))
    with pytest.raises(FraudscoreError, match="--minor-units"):
        succeed(Source(write("early", table.head(300))), Source(cents))


def test_a_currency_that_is_new_to_the_current_model_does_not_count_against_it(succeed, write, table):
    first = Source(write("early", table.head(300)))
    plain = succeed(first, Source(write("all", table)))
    named = succeed(first, Source(write("named", table.with_columns(currency=pl.lit("EUR")))))
    assert named.contest.rows()[0] == plain.contest.rows()[0]


def test_one_row_dated_far_ahead_does_not_end_retraining(succeed, write, table):
    table = table.with_columns(time=1_770_000_000 + pl.int_range(pl.len()) * 3600)
    early = pl.concat([table.head(300), table.head(1).with_columns(pl.col("time") * 2)])
    assert succeed(Source(write("early", early)), Source(write("all", table))).contest


def test_a_rule_on_a_feature_that_the_candidate_lacks_stops_it(succeed, history, tmp_path):
    (tmp_path / "rules.toml").write_text(
        '[[rule]]\nname = "far"\nverdict = "fraud"\nwhen.cluster_40_spend_7d.above = 1e6'
    )
    first = Source(history.early, locations=history.locations)
    result = succeed(first, Source(history.all), replace(QUICK, k=41, rules=tmp_path / "rules.toml"))
    assert "'far' reads `cluster_40_spend_7d`, a feature that this model lacks" in result.objection


def test_a_rule_that_fires_in_the_training_file_fires_for_an_event(write, table, tmp_path):
    (tmp_path / "rules.toml").write_text('[[rule]]\nname = "large"\nverdict = "fraud"\nwhen.amount.above = 5')
    settings = replace(QUICK, rules=tmp_path / "rules.toml")
    source = Source(write("all", table.rename({"amount": "Amount"})))
    model = train(read_history(source, extras=settings.rule_fields()), settings)
    assert model.kind.names == ["Amount", "b", "c"]
    assert (
        Model.of(model).score_event({"id": 1, "features": {"Amount": 6, "b": 0, "c": 0}})["rule"] == "large"
    )
