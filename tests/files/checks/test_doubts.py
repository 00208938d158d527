"""Exports that could be read in a wrong way without any error."""

from datetime import datetime

import polars as pl
import pytest

from fraudscore.model.errors import FraudscoreError


@pytest.mark.parametrize("name", ["Created (UTC)", "Creation Date", "TRANSACTION_TS"])
def test_processors_names_for_the_time_are_known(payments, read, name):
    assert read(payments.rename({"time": name})).data_hash == read(payments).data_hash


def test_payments_whose_time_has_an_unknown_name_are_no_plain_features(payments, read):
    table = payments.drop("merchant").rename({"time": "booked"})
    with pytest.raises(FraudscoreError, match=r"dates in 'booked'.*--field time=NAME"):
        read(table)
    assert read(table, fields={"time": "booked"}).kind == "transaction"
    assert read(table, kind="features").kind == "features"


def test_dated_rows_with_several_unknown_names_get_a_warning(payments, read, said):
    history = read(payments.rename({"card": "Karte", "time": "Tag", "amount": "Betrag"}))
    assert "--field card=NAME --field time=NAME --field amount=NAME" in said(history, "no_card")


@pytest.mark.parametrize(
    "coarse",
    [{"date": pl.col("time").dt.date()}, {"created_at": datetime(2024, 1, 1) + pl.duration(days="card")}],
    ids=["the day alone", "the account's age"],
)
def test_a_coarse_time_is_not_taken_over_a_finer_one(payments, read, coarse):
    table = payments.with_columns(**coarse).rename({"time": "paid_at"})
    with pytest.raises(FraudscoreError, match="--field time=paid_at"):
        read(table)
    assert read(table, fields={"time": "paid_at"}).data_hash == read(payments).data_hash


def test_a_packed_time_without_seconds_is_no_epoch(payments, read):
    table = payments.with_columns(pl.col("time").dt.to_string("%Y%m%d%H%M"))
    assert read(table).data_hash == read(payments).data_hash


def test_a_time_of_zeros_is_empty(payments, read):
    table = payments.with_columns(chargeback_date=pl.lit("0000-00-00 00:00:00"))
    assert read(table).data_hash == read(payments).data_hash


def test_where_a_holder_lives_is_no_feature(payments, read):
    assert not read(payments.with_columns(home_lat=40 + pl.col("card") / 7)).columns.names


def test_disputes_have_their_own_time_and_may_not_be_frauds(payments, read, folder, said):
    disputes = payments.filter(label=1).select(
        "id",
        disputed_at=pl.col("time") + pl.duration(days=20),
        reason=pl.when(pl.int_range(100) < 9)
        .then(pl.lit("product_not_received"))
        .otherwise(pl.lit("fraud_use")),
    )
    history = read(payments.drop("label"), labels=folder(disputes))
    assert (history.label_times - history.times)[3] == 20 * 86_400_000
    assert "9 disputes" in said(history, "other_disputes")


@pytest.mark.parametrize(
    "layout", ["%F %T%.3f Australia/Sydney", "%d-%b-%y %I.%M.%S%.9f %p %:z"], ids=["Athena", "Oracle"]
)
def test_a_warehouses_time_keeps_its_instant_and_its_local_hour(payments, read, layout):
    local = (
        (pl.col("time") + pl.duration(days=70))
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Australia/Sydney")
    )
    # An hour that the clocks show twice can't be told by the zone's name.
    table = payments.with_columns(local).filter(pl.col("time").dt.hour() != 2)
    written, plain = (table.with_columns(pl.col("time").dt.to_string(each)) for each in (layout, "%+"))
    assert read(written).data_hash == read(plain).data_hash


def test_a_ledgers_entry_gives_the_sign(payments, read):
    is_refund = pl.int_range(1000) % 10 == 0
    table = payments.with_columns(entry=pl.when(is_refund).then(pl.lit("CREDIT")).otherwise(pl.lit("DEBIT")))
    assert list(read(table).events.transactions.amounts[:2] < 0) == [True, False]
