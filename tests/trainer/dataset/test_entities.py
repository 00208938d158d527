"""Entities from end to end: every way to score an event gives it the features that training saw."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from fraudscore.files import BadRows, read_messages
from fraudscore.model import CardState, load, save
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import fingerprints
from fraudscore.model.secret import VARIABLE, SecretError
from fraudscore.model.storage.registry import Registry
from fraudscore.trainer import Settings, Source, read_history, train
from fraudscore.trainer.dataset.matrices import model_features
from fraudscore.trainer.dataset.transactions import with_fresh_table
from fraudscore.trainer.evaluation.explaining import explain, find_event
from fraudscore.trainer.evaluation.scoring import score_batches
from fraudscore.trainer.lifecycle.refreshing import refresh
from fraudscore.trainer.simulation.payments import Scenario, simulate

ENTITIES = ("device", "email", "ip")
RULE = '[[rule]]\nname = "many cards"\nverdict = "fraud"\nwhen.ip_cards_10m.above = 10\n'


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entities")
    rows = simulate(Scenario(rows=8000, days=60, fraud_share=0.04, entities=True)).transactions.drop("bin")
    rows.write_csv(folder / "all.csv")
    rows.head(6000).write_csv(folder / "early.csv")
    model = train(read_history(Source(folder / "early.csv", entities=ENTITIES)), Settings(rounds=60))
    history = read_history(Source(folder / "all.csv"), model)
    windows = model.kind.spans["entities"]
    expected = model_features(model, history, np.arange(len(rows)))[:, windows]
    return SimpleNamespace(**locals())


def scored(world, table, sort=None):
    batches = score_batches(Scorer(world.model), Source(table), BadRows(), sort)
    return np.concatenate([verdicts.features[:, world.windows] for verdicts in batches])


@pytest.mark.parametrize("sort", [None, False])
def test_a_file_gives_trainings_features_in_any_order(world, sort):
    order = np.random.default_rng(0).permutation(len(world.rows))
    np.testing.assert_array_equal(scored(world, world.rows[order], sort), world.expected[order])


def test_a_batch_sees_older_rows_of_the_next(world, tmp_path):
    order = np.r_[0:3000, 3050:4000, 3000:3050, 4000 : len(world.rows)]
    world.rows[order[:3950]].write_parquet(tmp_path / "1.parquet")
    world.rows[order[3950:]].write_parquet(tmp_path / "2.parquet")
    np.testing.assert_array_equal(scored(world, tmp_path, sort=False), world.expected[order])


@pytest.mark.parametrize("with_model", [True, False])
def test_sent_events_give_trainings_features(world, with_model):
    messages = read_messages(Source(world.folder / "all.csv"), world.model if with_model else None)
    values, scorer, cards = (
        [value for batch in messages for value in batch.values],
        Scorer(world.model),
        CardState(),
    )
    batches = (scorer.decode(values[at : at + 700]) for at in range(0, len(values), 700))
    found = [scorer.score(events, cards.admit(events)).features[:, world.windows] for events in batches]
    np.testing.assert_array_equal(np.concatenate(found), world.expected)


def test_explain_gives_trainings_features_and_no_value(world):
    names = world.model.kind.names[world.windows]
    row, past = (
        int(np.nanargmax(world.expected[:, names.index("ip_cards_10m")])),
        lambda: [world.history.events],
    )
    facts = explain(Scorer(world.model), find_event(str(row), past), past)
    values = {feature["feature"]: feature["value"] for feature in facts["features"]}
    np.testing.assert_allclose(
        np.array([values[name] for name in names], float), world.expected[row], rtol=1e-3
    )
    assert values["ip_cards_10m"] > 10
    assert not any(world.rows[name][row] in json.dumps(facts) for name in ENTITIES)


def test_known_fraud_is_by_value_and_sealed(world, tmp_path, monkeypatch):
    early = world.rows.head(6000)
    age = early["time"].max() - pl.col("time")
    known = early.filter(pl.col("label") == 1, age.dt.total_days().is_between(8, 25)).drop_nulls("device")
    table = world.model.kind.known_by_entity["device"].locations
    assert len(known) and set(fingerprints(known["device"].to_list())) <= set(table) and 0 not in table
    save(world.model, tmp_path / "model.joblib")
    assert table[0].tobytes() not in (tmp_path / "model.joblib").read_bytes()
    monkeypatch.setenv(VARIABLE, "another secret than the model's")
    with pytest.raises(SecretError):
        load(tmp_path / "model.joblib")


def test_a_rule_stops_an_attack_that_history_never_held(fraudscore, tmp_path):
    rows = simulate(Scenario(rows=3000, fraud_share=0.03)).transactions
    rows.with_columns(ip=pl.format("home of {}", "card")).write_csv(tmp_path / "calm.csv")
    (tmp_path / "rules.toml").write_text(RULE)
    options = "--entity", "ip", "--rules", "rules.toml", "--rounds", 10, "--out", "model.joblib"
    fraudscore("train", "calm.csv", *options, cwd=tmp_path)
    assert json.loads(fraudscore("inspect", "model.joblib", "--json", cwd=tmp_path).stdout)["entities"] == [
        "ip"
    ]
    model, cards = load(tmp_path / "model.joblib"), CardState()
    shared = {"location": "m1", "amount": 20, "category": "cafe"}
    attack = [
        shared
        | {
            "id": number,
            "card": f"x{number}",
            "time": 1_775_050_000 + 2 * number,
            "ip": f"2001:db8::{number}",
        }
        for number in range(15)
    ]
    verdicts = [model.score_event(event, cards) for event in attack]
    assert [verdict.get("rule") for verdict in verdicts] == [None] * 10 + ["many cards"] * 5


def test_a_file_without_an_entity_is_scored_with_a_warning(world, caplog):
    found = scored(world, world.rows.drop("email").head(500))
    assert "lacks the entities 'email'" in caplog.text
    names = np.array(world.model.kind.names[world.windows])
    assert set(names[np.isnan(found).all(axis=0)]) == {name for name in names if "email" in name}


def test_an_entity_must_be_a_column(world):
    with pytest.raises(FraudscoreError, match=r"--entity phone: .* no such column"):
        read_history(Source(world.folder / "early.csv", entities=["phone"]))


@pytest.mark.parametrize("name", ["merchant", "location"])
def test_the_location_can_be_an_entity(world, name):
    history = read_history(Source(world.rows.rename({"location": "merchant"}), entities=[name]))
    np.testing.assert_array_equal(history.events.entities[name], history.events.transactions.locations)


def test_refresh_changes_only_the_tables(world, fraudscore, tmp_path):
    registry = Registry(tmp_path)
    with registry.locked() as writer:
        writer.promote(writer.add(world.model))
    assert (
        json.loads(fraudscore("refresh", tmp_path, world.folder / "all.csv", "--json").stdout)["entry"] == 2
    )
    fresh = registry.required().load()
    trained = train(read_history(Source(world.folder / "all.csv", entities=ENTITIES)), Settings(rounds=1))
    for name, table in trained.kind.tables.items():
        assert fresh.kind.tables[name].as_of == table.as_of > world.model.kind.known_as_of
        np.testing.assert_array_equal(fresh.kind.tables[name].figures, table.figures)
    matrix = model_features(fresh, world.history, np.arange(len(world.rows)))
    np.testing.assert_array_equal(fresh.predict(matrix), world.model.predict(matrix))
    assert refresh(registry, Source(world.folder / "all.csv")) == (registry.required(), False)
    for table, why in (
        (world.rows.head(5000), "are newer"),
        (world.rows.tail(2500), "last 37 days"),
        (world.rows.drop("device"), "entity 'device'"),
        (world.rows.with_columns(label=0), "known to be fraud"),
    ):
        with pytest.raises(FraudscoreError, match=why):
            refresh(registry, Source(table))
    chargebacks = world.rows.filter(pl.col("label") == 1).select("id")
    recent = Source(world.rows.tail(5500).drop("label"), labels=[chargebacks])
    with pytest.raises(FraudscoreError, match="last 60 days"):
        refresh(registry, recent)
    assert with_fresh_table(world.model, read_history(recent, world.model)) is world.model
    assert len(registry.entries()) == 2


def test_the_busiest_entity_is_the_one_furthest_above_its_usual(world):
    features = pl.DataFrame(world.expected, world.model.kind.names[world.windows], orient="row").fill_nan(
        None
    )
    for window in "1m", "10m", "1h", "24h":
        each = features.select(f"{name}_over_usual_{window}" for name in ENTITIES)
        assert features[f"busiest_entity_over_usual_{window}"].equals(each.max_horizontal())


def test_plainly_named_columns_are_entities_unless_told_otherwise(world):
    rows = world.rows.rename({"ip": "IP Address"}).with_columns(card_bin=411_111)
    assert read_history(Source(rows)).columns.entities == ("IP Address", "card_bin", "device", "email")
    kinds = rows.with_columns(
        device=pl.when(pl.col("id") % 2 == 0).then(pl.lit("phone")).otherwise(pl.lit("desk"))
    )
    columns = read_history(Source(kinds, ignore=["email"], categories=["card_bin"])).columns
    assert columns.entities == ("IP Address",)
    assert set(columns.categories) == {"card_bin", "category", "device"}


def test_an_email_for_each_card_is_no_entity_unless_asked_for(world):
    rows = world.rows.drop("ip", "device").with_columns(email=pl.format("{}@example.com", "card"))
    assert read_history(Source(rows)).columns.entities == ()
    assert read_history(Source(rows, entities=["email"])).columns.entities == ("email",)
    assert read_history(Source(rows), extras=["email_cards_1h"]).columns.entities == ("email",)
