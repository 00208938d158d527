"""Published and reproduced figures on public data, through the command line."""

import polars as pl
import pytest

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.storage.model_file import load


@pytest.fixture
def trained(command, tmp_path):
    def train(data, *options):
        command("train", data, "--out", tmp_path / "model.joblib", *options)
        return tmp_path / "model.joblib"

    return train


@pytest.mark.parametrize(
    ("files", "k", "rounds", "accuracy"),
    [
        ("princeton", 21, 1, 0.625),
        ("princeton", 20, 500, 0.9625),
        ("princeton", 10, 1000, 0.9125),
        ("large", 5, 2, 0.74),
        ("large", 10, 50, 0.95125),
        ("large", 100, 100, 0.94875),
        ("large", 8, 1000, 0.94875),
        ("large", 64, 1000, 0.9825),
    ],
)
def test_classic_accuracy(command, trained, datasets, files, k, rounds, accuracy):
    folder = datasets / "princeton"
    model = trained(folder / f"{files}_training.txt", "--algorithm", "classic", "--k", k, "--rounds", rounds)
    assert command("evaluate", model, folder / f"{files}_test.txt", "--json")["accuracy"] == accuracy


def test_princeton_clusters_and_their_sums(trained, datasets):
    model = load(trained(datasets / "princeton/princeton_training.txt", "--k", 5, "--rounds", 5))
    assert model.kind.clusters.tolist() == [0] + [1] * 5 + [2] * 5 + [3] * 9 + [4]
    scorer = Scorer(model)
    events = scorer.decode([b'{"id": 0, "amounts": [5,6,7,0,6,7,5,6,7,0,6,7,0,6,7,0,6,7,0,6,7]}'])
    assert scorer.score(events).features.tolist() == [[5, 26, 24, 39, 7]]


def test_default_accuracy_on_the_large_files(command, trained, datasets):
    model = trained(datasets / "princeton/large_training.txt")
    assert command("evaluate", model, datasets / "princeton/large_test.txt", "--json")["accuracy"] >= 0.98


def test_default_average_precision_on_ulb(command, trained, datasets, tmp_path):
    table = pl.read_parquet(datasets / "ulb/creditcard.parquet").drop("Time")
    split = int(0.7 * len(table))
    table[:split].write_parquet(tmp_path / "train.parquet")
    table[split:].write_parquet(tmp_path / "test.parquet")
    figures = command("evaluate", trained(tmp_path / "train.parquet"), tmp_path / "test.parquet", "--json")
    assert figures["average_precision"] >= 0.78
