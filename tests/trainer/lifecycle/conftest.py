import shutil
from types import SimpleNamespace

import pytest

from fraudscore.trainer.simulation.payments import Scenario, simulate


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Simulated files: 90 days of transactions, and the first two thirds of them."""
    folder = tmp_path_factory.mktemp("history")
    simulated = simulate(Scenario(rows=36_000, days=90, seed=3))
    files = SimpleNamespace(frame=simulated.transactions, chargebacks=simulated.chargebacks)
    tables = {"all": files.frame, "early": files.frame.head(24_000), "locations": simulated.locations}
    for name, table in tables.items():
        setattr(files, name, folder / f"{name}.csv")
        table.write_csv(folder / f"{name}.csv")
    files.options = ("--locations", files.locations, "--k", 4, "--depth", 1)
    return files


@pytest.fixture(scope="session")
def first_registry(history, fraudscore, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "registry"
    fraudscore("retrain", history.early, "--registry", folder, *history.options, "--rounds", 20)
    return folder


@pytest.fixture
def registry(first_registry, tmp_path):
    """A registry whose one model had few rounds, on the early transactions."""
    return shutil.copytree(first_registry, tmp_path / "registry")
