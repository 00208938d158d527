import polars as pl
import pytest


@pytest.mark.parametrize(
    ("shift", "every", "dates"),
    [("36y", 20, "2062-01-01"), ("-56y", 50, "1970-01-01"), ("1y", 1000, "2027-01-01")],
)
def test_rows_dated_far_from_the_rest_are_left_out(payments, read, said, shift, every, dates):
    wrong = pl.int_range(1000) % every == 0
    history = read(
        payments.with_columns(time=pl.when(wrong).then(pl.col("time").dt.offset_by(shift)).otherwise("time"))
    )
    right = read(payments.filter(~wrong))
    assert (history.data_hash, history.now) == (right.data_hash, right.now)
    assert f"left out {1000 // every} rows dated {dates}" in said(history, "stray_dates")


def test_two_periods_with_a_gap_between_them_are_both_kept(payments, read):
    later = payments[800:].with_columns(pl.col("time").dt.offset_by("2y"))
    assert len(read(payments[:800], later)) == 1000
