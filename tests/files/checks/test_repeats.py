import polars as pl
import pytest

from fraudscore.model.errors import FraudscoreError


@pytest.mark.parametrize("dropped", [[], ["id"], ["card", "merchant"], ["id", "card", "merchant"]])
def test_overlapping_exports_give_the_history_of_one(payments, read, said, dropped):
    table = payments.drop(dropped)
    history = read(table[:700], table[400:])
    assert history.data_hash == read(table).data_hash
    assert "300 rows were repeated" in said(history, "repeats")


@pytest.mark.parametrize("step", [1, -1])
def test_the_later_export_corrects_the_earlier_whatever_their_names(payments, read, said, step):
    early = payments[:700].with_columns(
        label=pl.when(pl.int_range(700) < 600).then("label").otherwise(0),
        amount=pl.when(pl.col("id") == "t450").then(1).otherwise("amount"),
    )
    late = payments[400:].with_columns(label=pl.when(pl.col("id") != "t403").then("label"))
    history = read(*[early, late][::step])
    assert history.data_hash == read(payments).data_hash
    assert "12 that had changed" in said(history, "repeats")


def test_a_label_with_a_later_time_wins(payments, read):
    dated = payments.with_columns(label_time=pl.col("time") + pl.duration(days=9))
    again = dated[3:4].with_columns(label=0, label_time=pl.col("time") + pl.duration(days=1))
    assert read(pl.concat([dated, again], how="vertical_relaxed")).labels[3] == 1


def test_a_double_charge_without_ids_is_two_payments(payments, read):
    table = payments.drop("id")
    twice = pl.concat([table[:500], table[499:700]])
    assert len(read(twice, table[700:])) == len(read(twice, twice[400:], table[700:])) == 1001


def test_ids_that_start_again_lose_no_payment(payments, read, said, saved):
    days = [day.with_columns(id=pl.int_range(pl.len())) for day in payments.iter_slices(50)]
    history = read(*days, days[3])
    assert len(history) == len(set(history.events.ids)) == 1000
    assert "950 rows have the id of a different payment" in said(history, "reused_ids")
    with pytest.raises(FraudscoreError, match="several different payments"):
        read(*days, labels=[saved("id\n7\n")])


def test_a_row_that_is_also_warm_is_judged(payments, read, folder):
    history = read(payments[400:], warm=[folder(payments[:700])])
    assert (len(history), history.warm.sum(), (history.labels >= 0).sum()) == (1000, 400, 600)
