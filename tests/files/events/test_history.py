import json
import logging
import os
from threading import Thread

import numpy as np
import polars as pl
import pytest

from fraudscore.files.formats import opening
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.dataset.history import Source, read_history

PAYMENTS = "card,time,location,amount,label\nc1,2026-03-02,m1,5,0\nc1,2026-03-01,m2,-7,1\n"


def test_the_public_data_sets_need_no_options(datasets):
    handbook = read_history(
        Source(datasets / "handbook/transactions.parquet", datasets / "handbook/terminals.csv")
    )
    assert (handbook.kind, len(handbook), handbook.labels.sum()) == ("transaction", 1_303_778, 10_659)
    assert (len(handbook.locations), handbook.locations.geographic) == (10_000, False)
    ulb = read_history(Source(datasets / "ulb/creditcard.parquet"))
    assert (len(ulb), ulb.labels.sum()) == (284_807, 492)
    assert ulb.columns.numeric == (*(f"V{number}" for number in range(1, 29)), "Amount")
    spam = read_history(Source(datasets / "spambase/spambase.data"))
    assert (spam.events.numbers.shape, spam.labels.sum()) == ((4601, 57), 1813)
    large = read_history(Source(datasets / "princeton/large_training.txt"))
    assert (large.kind, len(large), len(large.locations)) == ("summary", 3200, 300)


def test_ids_row_numbers_and_copies_of_the_label_are_left_out_aloud(tmp_path, caplog):
    random = np.random.default_rng(0)
    fraud = random.integers(0, 2, 200)
    columns = {
        "": np.arange(200),
        "deviceId": random.integers(0, 9, 200),
        "ticket": random.permutation(200) + 1000,
        "Time": np.arange(200) // 3,
        "fraud_type": fraud * random.integers(1, 4, 200),
        "status": np.where(fraud, "lost", "paid"),
        "note": [f"n{row}" for row in range(200)],
        "country": random.choice(["NA", "DE"], 200),
        "x": random.normal(size=200),
        "Class": fraud,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "a.csv")
    with caplog.at_level(logging.INFO):
        history = read_history(Source(tmp_path / "a.csv"))
    assert (history.columns.numeric, history.columns.categories) == (("x",), {"country": ("DE", "NA")})
    assert "label=Class" in caplog.text
    assert all(f"'{name}'" in caplog.text.split("left out")[1] for name in list(columns)[1:7])
    asked = read_history(Source(tmp_path / "a.csv", numeric=["time"], categories=["device id"], ignore=["X"]))
    assert asked.columns.names == ["Time", "country", "deviceId"]


def test_a_columns_type_is_judged_on_all_its_rows(saved, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 2000)
    rows = [f'{row % 7},{row % 3},,"{row % 2}"' for row in range(900)]
    rows += [f'1e+05,{"AB"[row % 2]},0.5,"{row % 3 % 2}"' for row in range(300)]
    history = read_history(Source(saved("\n".join(['"n","code","late","Class"', *rows]))))
    assert history.columns.numeric == ("n", "late")
    assert history.columns.categories == {"code": ("0", "1", "2", "A", "B")}
    assert history.columns.required == ("n", "code")
    np.testing.assert_array_equal(history.events.numbers[[1, -1]], [[1, np.nan], [1e5, 0.5]])


def test_a_folder_may_spell_names_and_categories_in_several_ways(saved, tmp_path):
    saved("Amount,Channel,label\n5,web,0\n6,web,1\n7,Till,0\n", "1.csv")
    saved("label,channel,amount\r0,WEB,8\r0,Till,9\r1,Till,9\r", "2.csv")
    history = read_history(Source(tmp_path))
    assert (history.columns.numeric, history.columns.categories) == (
        ("Amount",),
        {"Channel": ("Till", "web")},
    )
    assert list(history.events.texts["Channel"].codes) == [1, 1, 0, 1, 0, 0]


def test_a_file_is_put_in_time_order_for_training(saved):
    history = read_history(Source(saved(PAYMENTS)))
    assert (list(history.events.ids), list(history.labels), history.locations) == ([1, 0], [1, 0], None)
    assert list(history.events.transactions.amounts) == [-7, 5]


def test_coordinates_come_from_a_file_or_the_rows_and_may_be_absent(saved):
    rows = saved(
        "card,time,shop,amount,merch_lat,merch_long,lat\nc,1,a,5,48,11,0\nc,2,web,5,,,0\nc,3,b,5,52,13,0\n"
    )
    locations = read_history(Source(rows)).locations
    assert (locations.ids, locations.coordinates.tolist(), locations.geographic) == (
        ("a", "b"),
        [[48, 11], [52, 13]],
        True,
    )
    listed = saved("Longitude;Latitude;Shop ID\n2,5;48,5;b\n;;web\n", "shops.csv")
    locations = read_history(Source(rows, listed)).locations
    assert locations.ids == ("b", "web", "a")
    np.testing.assert_array_equal(locations.coordinates, [[48.5, 2.5], [np.nan, np.nan], [48, 11]])


@pytest.mark.parametrize(
    ("data", "locations"),
    [
        ("b,a,label\n2,1,0\n4,,1\n", "name,x,y\na,0,0\nb,1,1\n"),
        ("amount_1,amount_0,label\n2,1,0\n4,0,1\n", "id,x,y\n0,0,0\n1,1,1\n"),
        ("first,second,label\n1,2,0\n0,4,1\n", "x,y\n0,0\n1,1\n"),
        ("1,2,0\n0,4,1\n", "2\n0 0\n1 1\n"),
        ('{"amounts":[1,2],"label":0}\n{"amounts":{"b":4},"label":"fraud"}\n', "id,x,y\na,0,0\nb,1,1\n"),
        ("2 2\n0 0\n1 1\n0 1\n1 2\n0 4\n", None),
    ],
)
def test_spellings_of_one_summary(saved, data, locations):
    history = read_history(Source(saved(data), locations and saved(locations, "locations.txt")))
    spend = history.events.spend
    assert sorted(zip(spend.rows, spend.locations, spend.amounts, strict=True)) == [
        (0, 0, 1),
        (0, 1, 2),
        (1, 1, 4),
    ]
    assert (history.kind, list(history.labels), list(history.events.ids)) == ("summary", [0, 1], [0, 1])


def test_nested_fields(saved):
    events = [
        {"id": at, "pay": {"card": {"token": "c"}, "sum": "12.50"}, "time": at, "location": 7, "label": True}
        for at in range(3)
    ]
    fields = {"card": "pay.card.token", "amount": "pay.sum"}
    history = read_history(Source(saved("\n".join(map(json.dumps, events))), fields=fields))
    assert (history.fields, list(history.events.transactions.amounts)) == (
        fields | {"time": "seconds:time"},
        [12.5] * 3,
    )


def test_currencies(saved):
    data = saved("card,time,location,amount,currency\nc,1,m,1250,eur\nc,2,m,1250,JPY\n")
    with pytest.raises(FraudscoreError, match=r"2 currencies \(EUR, JPY\); pass --rates"):
        read_history(Source(data))
    rates = saved("Currency;Rate\nUSD;1\nEUR;1,25\nJPY;0,01\n", "rates.csv")
    history = read_history(Source(data, rates=rates, base_currency="eur", minor_units=True))
    assert (history.money.base, history.money.rates) == ("EUR", {"EUR": 1, "JPY": 0.008, "USD": 0.8})
    assert list(history.events.transactions.amounts) == [12.5, 1250]
    assert read_history(Source(data, rates=rates)).money.base == "USD"
    assert read_history(Source(saved("amount,ccy,label\n5,gbp,1\n"))).money.base == "GBP"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (PAYMENTS.replace("amount", "total"), {}, "--field amount=NAME"),
        (PAYMENTS, {"fields": {"amount": "total"}}, "--field amount=total: .* no such column"),
        (PAYMENTS, {"fields": {"price": "amount"}}, "'price' is not a role"),
        (PAYMENTS, {"ignore": ["total"]}, "--ignore total: .* no such column"),
        (PAYMENTS, {"numeric": ["total"]}, "--numeric total: .* no such column"),
        (PAYMENTS.replace("2026-03-0", "day "), {}, "2 of 2 rows can't be read"),
        (PAYMENTS.replace("card", "who"), {"locations": "id,x,y\nm1,0,0\n"}, "--field card=NAME"),
        (PAYMENTS, {"locations": "id,lat,lon\nm1,100,0\n"}, "line 2: column 'lat' is not a latitude"),
        (PAYMENTS, {"locations": "id,x,y\nm1,0,0\nm1,0,1\n"}, "line 3: column 'id' repeats"),
        (PAYMENTS, {"locations": "id,east,north\nm1,0,0\n"}, "--field latitude=NAME"),
        (PAYMENTS, {"locations": "id,x,y\n1,0,0\n"}, "lists none of the locations"),
        (PAYMENTS, {"rates": "currency,rate\nEUR,1\nUSD,0\n"}, "line 3: column 'rate' is not a positive"),
        ("x,Class,is_fraud\n1,0,0\n", {}, "--field label=Class"),
        ("id,label\n1,0\n", {}, "no column to learn from"),
        ('{"id":1,"amounts":[1],"label":0}', {}, "pass --locations"),
    ],
)
def test_mistakes_name_their_cause(saved, data, options, message):
    files = {name: saved(options[name], f"{name}.csv") for name in ("locations", "rates") if name in options}
    with pytest.raises(FraudscoreError, match=message):
        read_history(Source(saved(data), **options | files))


def test_transactions_without_a_header_are_named_as_such_and_not_quoted(tmp_path):
    (tmp_path / "bare.csv").write_text(
        "t1,tok_a,2026-03-01 12:00,m1,5.5,0\nt2,tok_b,2026-03-01 13:00,m1,7,1\n"
    )
    with pytest.raises(FraudscoreError, match="line 1 holds values, not a header") as error:
        read_history(Source(tmp_path / "bare.csv"))
    assert "tok_a" not in str(error.value)


@pytest.mark.parametrize("piped", [False, True])
def test_spellings_are_judged_on_the_whole_file(saved, tmp_path, monkeypatch, piped):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 1000)
    top = "card;time;location;amount\n" + "c;01/02/2026;m;1.234\n" * 200

    def read(text):
        path = saved(text)
        if piped:
            os.mkfifo(path := tmp_path / f"pipe{len(text)}")
            Thread(target=path.write_text, args=[text], daemon=True).start()
        return read_history(Source(path)).events.transactions

    found = read(top + "c;01/02/2026;m;0,5\n" * 100 + "c;13/02/2026;m;7\n")
    assert (len(found.times), found.amounts[0], found.times[0]) == (301, 1234, 1769904000000)
    with pytest.raises(FraudscoreError, match=r"line 2: .* --dates"):
        read(top)


def test_seconds_from_an_unstated_start_are_not_mixed_with_dates(saved):
    rows = "".join(f"c,{20260301 + 500 * row},m,5\n" for row in range(30))
    history = read_history(Source(saved("card,time,location,amount\n" + rows)))
    assert history.times.tolist() == [(20260301 + 500 * row) * 1000 for row in range(30)]


def test_a_long_name_is_whole_in_a_message(saved):
    name = "the_amount_that_was_asked_for_before_any_partial_approval"
    with pytest.raises(FraudscoreError, match=name):
        read_history(Source(saved(PAYMENTS.replace("amount", name))))


def test_rates_give_the_exponent_where_it_would_be_a_guess(saved):
    data = saved("card,time,location,amount,currency\nc,1,m,1250,EUR\nc,2,m,1200,ISK\n")

    def read(rates):
        return read_history(Source(data, rates=saved(rates, "rates.csv"), minor_units=True))

    assert list(read("currency,rate,exponent\nEUR,1,\nISK,0.007,2\n").events.transactions.amounts) == [
        12.5,
        12,
    ]
    with pytest.raises(FraudscoreError, match=r"ISK .* `exponent`"):
        read("currency,rate\nEUR,1\nISK,0.007\n")
    with pytest.raises(FraudscoreError, match="line 3: column 'exponent'"):
        read("currency,rate,exponent\nEUR,1,2\nISK,0.007,1.5\n")
