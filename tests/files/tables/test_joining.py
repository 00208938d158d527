import polars as pl
import pytest

from fraudscore.model.errors import FraudscoreError

PAYMENTS = "id,time,merchant_id,amount\n1,2026-03-01,2,5\n2,2026-03-02,9,6\n3,2026-03-03,1,7\n"


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("identity.csv", "id,city\n3,Oslo\n1,Rome\n1,Rome\n"),
        ("identity.csv", "TransactionID,city\n3.0,Oslo\n1.0,Rome\n"),
        ("shops.csv", "Merchant ID,city\n1,Oslo\n2,Rome\n"),
        ("merchants.csv", "id,city\n1,Oslo\n2,Rome\n3,Bern\n"),
        ("merchants.jsonl", '{"merchant":1,"city":"Oslo"}\n{"merchant":2,"city":"Rome"}\n'),
    ],
)
def test_rows_keep_their_order_and_gain_the_other_columns(saved, payments, name, other):
    joined = payments(saved(PAYMENTS), join=saved(other, name))
    assert (joined["amount"], joined["city"]) == (["5", "6", "7"], ["Rome", None, "Oslo"])


def test_the_other_table_takes_no_role_from_the_data(saved, payments):
    joined = payments(saved(PAYMENTS), join=saved("merchant_id,created_at\n2,2019-01-01\n", "shops.csv"))
    assert list(joined)[4:] == ["shops.created_at"]


def test_a_key_of_two_columns_joins_frames_and_json(saved, payments):
    other = pl.DataFrame({"User": [1, 1, 2], "Card": [0, 1, 0], "brand": ["a", "b", "c"]})
    data = saved('{"User":1,"Card":1}\n{"User":2,"Card":0}\n', "data.jsonl")
    assert payments(data, join=other)["brand"] == ["b", "c"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("code,city\n1,Rome\n", "shares no column"),
        ("merchant_id,city\n1,Rome\n1,Oslo\n", "several rows for the same 'merchant_id'"),
        ("merchant_id,city\nm1,Rome\n", "none of the 103 rows"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(saved, payments, other, message):
    with pytest.raises(FraudscoreError, match=message):
        payments(saved(PAYMENTS + "4,2026-03-04,1,8\n" * 100), join=saved(other, "other.csv"))
