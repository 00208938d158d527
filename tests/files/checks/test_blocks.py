import json

import polars as pl
import pytest

from fraudscore.trainer.dataset.history import Source
from fraudscore.trainer.evaluation.grading import grade, verdicts_in_file

BLOCKED = pl.int_range(1000).is_in([2, 3, 4])


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("action", "block", "allow"), ("Payment Status", "Declined by rule", "paid"), ("is_blocked", 1, 0),
     ("approved", False, True), ("Status", "Failed", "Paid"), ("resultCode", "Refused", "Authorised"),
     ("Record Type", "Refused", "Settled"), ("status", "gateway_rejected", "settled")],
)  # fmt: skip
def test_a_blocked_payment_is_not_clean_and_its_column_is_no_feature(payments, read, said, name, yes, no):
    history = read(
        payments.with_columns(pl.when(BLOCKED).then(pl.lit(yes)).otherwise(pl.lit(no)).alias(name))
    )
    assert list(history.labels[:6]) == list(history.outcomes[:6]) == [0, 0, -1, 1, -1, 0]
    assert not history.columns.names
    assert "2 payments were blocked" in said(history, "blocked")


@pytest.mark.parametrize(("name", "ignore"), [("avs_result", []), ("status", ["status"])])
def test_other_refusals_are_no_blocks(payments, read, name, ignore):
    column = pl.when(BLOCKED).then(pl.lit("rejected")).otherwise(pl.lit("ok")).alias(name)
    assert (read(payments.with_columns(column), ignore=ignore).labels >= 0).all()


@pytest.fixture
def published(saved):
    actions = ["allow", "review", "block", "block", "block"]
    lines = [
        json.dumps(
            {"id": f"t{at}", "verdict": "fraud" if at else "not_fraud", "model": "m", "action": action}
        )
        for at, action in enumerate(actions)
    ]
    return saved("\n".join(lines), "verdicts.jsonl")


def test_published_blocks_are_not_trained_as_clean(payments, read, saved, published):
    history = read(payments.drop("label"), labels=[saved("id\nt3\n"), published])
    assert list(history.labels[:6]) == [0, 0, -1, 1, -1, 0]
    assert (read(payments.drop("label"), labels=[published]).labels == -1).all()


def test_published_blocks_are_not_graded_as_clean(payments, read, model, published):
    grades = grade(verdicts_in_file(published), read(payments, model=model), model, Source(published))
    assert (grades["blocked"], grades["no_label"], grades["alerts"], grades["precision"]) == (2, 0, 2, 0.5)
