import pytest

from fraudscore.model.errors import FraudscoreError

PAYMENTS = "transaction_id,card,time,merchant,amount,category\nt1,c1,2026-03-01,m1,5,food\n"


@pytest.mark.parametrize(
    "lookup",
    [
        "merchant,name,category\n" + "m1,A long name,food\n" * 20,
        "card_id,created_at,limit,brand\nc1,2020-01-01,500,a\n",
        "code,description\n5411,Grocers\n",
    ],
)
def test_a_lookup_table_is_passed_over_even_if_first_and_largest(saved, tmp_path, payments, caplog, lookup):
    saved(lookup, "a.csv")
    saved(PAYMENTS, "b.csv")
    assert payments(tmp_path)["transaction_id"] == ["t1"]
    assert "passed over" in caplog.text
    assert "a.csv" in caplog.text


@pytest.mark.parametrize(
    "other",
    [
        "transaction_id,device\nt1,phone\n",
        "id,charge,amount\nd1,t1,5\n",
        "card,time,merchant,betrag,a,b,c\nc1,2026-03-02,m1,5,,,\n",
        "nummer,karte,zeit,betrag\nt2,c1,2026-03-02,5\n",
    ],
)
def test_other_unlike_tables_are_neither_stacked_nor_dropped(saved, tmp_path, payments, other):
    saved(PAYMENTS, "a.csv")
    path = saved(other, "b.csv")
    with pytest.raises(FraudscoreError, match="holds tables that differ"):
        payments(tmp_path)
    assert payments(tmp_path, labels=[path])["transaction_id"] == ["t1"]


def test_exports_that_drift_are_still_stacked(saved, tmp_path, payments):
    saved(PAYMENTS, "a.csv")
    saved("amt,cc_num,timestamp,shop,tx_id,a,b,c,d,e,f\n6,c2,2026-03-02,m2,t2,,,,,,\n", "b.csv")
    assert payments(tmp_path)["amt"] == [None, "6"]
