import polars as pl
import pytest

from fraudscore.model.errors import UsageError
from fraudscore.trainer.simulation.payments import Scenario, simulate


def test_a_seed_repeats():
    first, again, other = (simulate(Scenario(rows=2000, seed=seed)) for seed in (1, 1, 2))
    assert all(table.equals(vars(again)[name]) for name, table in vars(first).items())
    assert not first.transactions.equals(other.transactions)


def test_the_tables_fit_together():
    world = simulate(Scenario(rows=30_000, currencies=True))
    rows = world.transactions
    assert len(rows) == 30_000
    assert rows["time"].is_sorted()
    assert 0.007 < rows["label"].mean() < 0.014
    assert set(rows["location"]) <= set(world.locations["location"])
    assert set(rows["currency"]) == set(world.rates["currency"])
    assert 0 < world.locations["latitude"].null_count() < len(world.locations) / 10
    charged = rows.join(world.chargebacks, on="id")
    assert sorted(charged["id"]) == rows.filter(pl.col("label") == 1)["id"].to_list()
    assert (charged["label_time"] > charged["time"]).all()


@pytest.mark.parametrize(
    "extreme", [{"rows": 1}, {"days": 1}, {"cards": 1}, {"towns": 1}, {"locations": 9}, {"fraud_share": 0}]
)
def test_extreme_settings_work(extreme):
    scenario = Scenario(**{"rows": 500} | extreme)
    assert len(simulate(scenario).transactions.drop_nulls()) == scenario.rows


@pytest.mark.parametrize("wrong", [{"cards": 0}, {"locations": 3}, {"fraud_share": 2}, {"seed": -1}])
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(UsageError):
        Scenario(**wrong)


def test_the_command_does_not_overwrite_files(fraudscore, tmp_path):
    (tmp_path / "locations.csv").write_text("mine")
    assert "--overwrite" in fraudscore("simulate", tmp_path, "--rows", 100, status=1).stderr
    assert (tmp_path / "locations.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "extreme", [{"rows": 1}, {"days": 1}, {"cards": 1}, {"fraud_share": 0}, {"fraud_share": 0.5}]
)
def test_extreme_settings_work_with_entities(extreme):
    scenario = Scenario(**{"rows": 500, "entities": True, "currencies": True} | extreme)
    assert len(simulate(scenario).transactions) == scenario.rows


def test_attacks_and_innocent_crowds_both_share_entities():
    rows, again = (simulate(Scenario(rows=40_000, entities=True)).transactions for _ in range(2))
    assert rows.equals(again)
    assert 0.007 < rows["label"].mean() < 0.014

    def most_cards(entity, label):
        some = rows.filter(pl.col("label") == label).drop_nulls(entity)
        hours = some.group_by(entity, pl.col("time").dt.truncate("1h")).agg(pl.col("card").n_unique())
        return hours["card"].max()

    assert min(most_cards(entity, label) for entity in ("ip", "location") for label in (0, 1)) > 8
    assert most_cards("device", 0) == 2 < 8 < most_cards("device", 1)
    assert 0.2 < rows["ip"].is_null().mean() < 0.5
