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
