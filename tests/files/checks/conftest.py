from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.fitting.training import Settings, train


@pytest.fixture(scope="session")
def payments():
    """1,000 simulated payments on 20 cards, one an hour. Every tenth is a fraud, and larger."""
    random, rows = np.random.default_rng(0), range(1000)
    label = (np.arange(1000) % 10 == 3).astype(int)
    return pl.DataFrame(
        {
            "id": [f"t{row}" for row in rows],
            "card": random.integers(0, 20, 1000),
            "time": [datetime(2026, 1, 1) + timedelta(hours=row) for row in rows],
            "merchant": random.integers(0, 5, 1000),
            "amount": np.round(random.gamma(2, 20, 1000) * (1 + 3 * label), 2),
            "label": label,
        }
    )


@pytest.fixture
def folder(tmp_path_factory):
    """A new folder with a file for each table."""

    def write(*tables):
        path = tmp_path_factory.mktemp("export")
        for at, table in enumerate(tables):
            table.write_csv(path / f"part-{at}.csv")
        return path

    return write


@pytest.fixture
def read(folder):
    return lambda *tables, model=None, **options: read_history(Source(folder(*tables), **options), model)


@pytest.fixture
def said():
    return lambda history, name: " ".join(each.text for each in history.findings if each.name == name)


@pytest.fixture(scope="session")
def model(payments, tmp_path_factory):
    payments.write_csv(path := tmp_path_factory.mktemp("payments") / "payments.csv")
    return train(read_history(Source(path)), Settings(depth=1, rounds=60))
