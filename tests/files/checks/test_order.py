import json

import numpy as np
import polars as pl
import pytest

from fraudscore.files.events import arrivals
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.storage.model_file import save
from fraudscore.trainer.dataset.history import Source
from fraudscore.trainer.evaluation.scoring import score_file
from fraudscore.trainer.metrics.figures import evaluate

ORDERS = {
    "newest first": lambda table: [table.reverse()],
    "shuffled": lambda table: [table.sample(fraction=1, shuffle=True, seed=1)],
    "by card": lambda table: [table.sort("card", "time")],
    "a file misplaced": lambda table: [table[100:], table[:100]],
    "each file newest first": lambda table: [part.reverse() for part in table.iter_slices(100)],
}


@pytest.fixture
def score(model, folder):
    def run(*tables, sort=None, **options):
        lines = []
        score_file(Scorer(model), Source(folder(*tables), **options), lines.append, sort)
        return {(verdict := json.loads(line))["id"]: verdict for line in b"".join(lines).splitlines()}

    return run


@pytest.mark.parametrize("order", ORDERS)
def test_any_order_gives_the_sorted_verdicts_in_the_order_written(payments, model, score, read, order):
    tables, wanted = ORDERS[order](payments), score(payments)
    found = score(*tables)
    assert found == wanted
    assert list(found) == pl.concat(tables)["id"].to_list()
    scores = evaluate(model, read(*tables, model=model)).scores
    assert scores.tolist() == evaluate(model, read(payments, model=model)).scores.tolist()


def test_sorting_survives_ties_bad_rows_batches_and_warm_files(payments, score, folder, monkeypatch):
    monkeypatch.setattr(arrivals, "BATCH_ROWS", 64)
    table = payments.with_columns(
        pl.col("time").dt.date(), amount=pl.when(pl.col("id") != "t700").then("amount")
    )
    wanted = score(table[500:], warm=[folder(table[:500])])
    assert len(wanted) == 499
    assert score(table[500:].reverse(), warm=[folder(table[:500].reverse())]) == wanted


def test_a_stream_with_late_events_is_taken_as_it_arrived(payments, score):
    random = np.random.default_rng(0)
    late = payments[
        np.argsort(np.arange(1000) + (random.random(1000) < 0.15) * random.integers(0, 160, 1000))
    ]
    assert score(late) == score(late, sort=False) != score(payments) == score(late, sort=True)


def test_disorder_past_the_start_stops_and_names_the_option(payments, score, monkeypatch):
    monkeypatch.setattr(arrivals, "JUDGED_ROWS", 400)
    monkeypatch.setattr(arrivals, "LEAST_WATCHED_ROWS", 100)
    with pytest.raises(FraudscoreError, match=r"goes back 21 days after about 500 rows\. Pass --sort"):
        score(payments[500:], payments[:500])
    assert score(payments[500:], payments[:500], sort=True) == score(payments[:500], payments[500:])


def test_standard_input_and_explain_agree_with_a_file(payments, model, score, folder, fraudscore, tmp_path):
    save(model, path := tmp_path / "a.model")
    wanted = score(payments)
    piped = fraudscore("score", path, "-", input=payments.reverse().write_csv()).stdout.splitlines()
    assert list(map(json.loads, piped)) == list(wanted.values())[::-1]
    facts = json.loads(
        fraudscore("explain", path, "t903", "--history", folder(payments.reverse()), "--json").stdout
    )
    earlier = payments[:903].filter(card=payments["card"][903]).height
    assert (facts["score"], facts["earlier_events"]) == (wanted["t903"]["score"], earlier)
