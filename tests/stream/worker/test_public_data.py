"""Whole data sets through Kafka give the verdicts that `score` gives."""

import polars as pl
import pytest

from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.ranges import read_values


def check(fraudscore, pipeline, model, data, count):
    wanted = fraudscore("score", model, data).stdout.encode().splitlines()
    assert len(wanted) == count
    with pipeline.worker(model) as worker:
        fraudscore("send", data, "--broker", pipeline.broker, "--topic", pipeline.input)
        worker.until(lambda: worker.metric("events_total") >= count)

    def published():
        return [line for lines in read_values(Connection(pipeline.broker), pipeline.output) for line in lines]

    # The last transaction's markers may still be on their way.
    found = published()
    found = found if len(found) >= count else published()
    assert len(found) == count and not set(wanted).symmetric_difference(found)
    assert 0 < sum(b'"fraud"' in line for line in found) < count


def test_princeton_summaries(fraudscore, pipeline, datasets, tmp_path):
    model, data = tmp_path / "model.joblib", datasets / "princeton"
    fraudscore("train", data / "large_training.txt", "--out", model, "--k", 16, "--rounds", 100)
    count = int((data / "large_test.txt").read_text().split(maxsplit=1)[0])
    check(fraudscore, pipeline, model, data / "large_test.txt", count)


@pytest.mark.slow
def test_handbook_transactions(fraudscore, pipeline, datasets, tmp_path):
    model, data = tmp_path / "model.joblib", datasets / "handbook"
    pl.read_parquet(data / "transactions.parquet", n_rows=200_000).write_parquet(tmp_path / "early.parquet")
    options = "--locations", data / "terminals.csv", "--k", 8, "--rounds", 200
    fraudscore("train", tmp_path / "early.parquet", "--out", model, *options)
    check(fraudscore, pipeline, model, data / "transactions.parquet", 1_303_778)
