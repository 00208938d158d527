"""What columns are taken to mean, and which never become features."""

import json
import random

import polars as pl
import pytest

from fraudscore.files import Source, read_messages
from fraudscore.files.names import listed
from fraudscore.model.errors import EventError, FraudscoreError
from fraudscore.model.features.cards.state import CardState
from fraudscore.trainer import Settings, read_history, train
from tests.files.layouts import LAYOUTS, payments


@pytest.fixture
def table(tmp_path):
    def write(more=lambda _: {}, without=(), name="a.csv"):
        rows = [each.plain(*without) | more(each) for each in payments()]
        pl.DataFrame(rows, infer_schema_length=None).write_csv(tmp_path / name)
        return tmp_path / name

    return write


def trained(path):
    return train(read_history(Source(path)), Settings(rounds=20, alert_rate=0.2))


PRIVATE = {
    "x1": lambda n: 4000_0000_0000_0000 + n,
    "x2": lambda n: f"4000 0000 0000 {n:04}",
    "x3": lambda n: f"400000******{n:04}",
    "x4": lambda n: f"nobody{n}@example.invalid",
    "x5": lambda n: f"+1 (202) 555-01{n:02}",
    "x6": lambda n: 2025550101 + n,
    "x7": lambda n: f"{n + 1} Madeup Street",
    "x8": lambda n: f"DE00 1234 5678 0000 0000 {n:02}",
    "x9": lambda n: f"000-12-{n:04}",
    "x10": lambda n: f"{['Mary', 'John'][n % 2]} Madeup{'abcdefgh'[n]}",
    "x11": lambda n: "MF"[n % 2],
    "x12": lambda n: ["paid", "held", "card 4000000000000002 used"][n % 3],
    "Surname": lambda n: "abcdefgh"[n],
    "billing_zip": lambda n: 10001 + n,
    "gender": lambda n: n % 2,
    "CustomerAge": lambda n: 20 + n,
    "CUSTOMERAGE": lambda n: 20 + n,
    "postalcode": lambda n: 10001 + n,
    "phonenumber": lambda n: 5550100 + n,
    "acctnum": lambda n: 700_000 + n,
    "nationality": lambda n: ["DE", "FR"][n % 2],
    "marital_status": lambda n: n % 3,
}
ORDINARY = {
    "account_age": lambda n: 20 + n,
    "is_mobile": lambda n: n % 2,
    "email_domain": lambda n: ["example.org", "example.com"][n % 2],
    "product_name": lambda n: ["Gas Transport", "Home Goods"][n % 2],
}


@pytest.mark.parametrize("without", [(), ("card", "time", "location")], ids=["transaction", "features"])
def test_nothing_about_a_person_is_a_feature_or_is_sent(table, without):
    choose = random.Random(0).randrange
    path = table(lambda _: {name: cell(choose(8)) for name, cell in (PRIVATE | ORDINARY).items()}, without)
    assert set(read_history(Source(path)).columns.names) - {"amount"} == set(ORDINARY)
    event = json.loads(next(read_messages(Source(path))).values[0])
    assert {*event, *event.get("features", ())} & {*PRIVATE, *ORDINARY} == set(ORDINARY)


def test_text_that_tells_cards_apart_is_personal_under_any_header(table):
    path = table(lambda p: {"inhaber": "abcdefghijkl"[p.user] + "xy"[p.card], "tier": "ab"[p.card]})
    assert read_history(Source(path)).columns.names == ["tier"]


def test_a_trait_may_be_named_but_card_numbers_may_not(table):
    path = table(lambda p: {"gender": "MF"[p.card], "other": p.pan})
    assert read_history(Source(path, categories=["gender"])).columns.names == ["gender"]
    with pytest.raises(FraudscoreError, match="other: it holds card numbers"):
        read_history(Source(path, categories=["other"]))


def test_messages_hide_a_row_that_was_taken_for_a_header():
    assert listed(["4000-0000-0000-0002", "a@example.invalid", "2026-03-01"]) == "'...', '...', '2026-03-01'"


def test_numbers_are_offered_unless_a_cell_would_cost_a_row(table):
    def more(p):
        risk = p.number % 7 / 2
        return {"risk": risk, "named": risk, "mixed": "high" if p.number == 99 else str(risk), "hour": risk}

    history = read_history(Source(table(more), numeric=["named"]))
    assert (history.columns.numeric, history.optional, history.bad_rows) == (("risk", "named"), ("risk",), 0)


def test_an_unknown_card_is_asked_for(table):
    path = table(lambda p: {"kunde": f"k{p.user}"}, ["card"])
    with pytest.raises(FraudscoreError, match=r"'kunde'.*--field card=NAME"):
        read_history(Source(path))
    assert read_history(Source(path, kind="features")).kind == "features"


def test_a_kind_of_card_is_not_the_sign_of_its_amounts(table):
    path = table(lambda p: {"amount": abs(p.amount), "type": "credit" if p.user < 3 else "debit"})
    history = read_history(Source(path))
    assert (history.fields, history.columns.names) == ({}, ["type"])


def test_an_ambiguous_zone_stops_training_until_it_is_ignored(table):
    path = table(lambda p: {"time": f"{p.time:%F %T}", "timezone": "IST"})
    with pytest.raises(FraudscoreError, match="--ignore timezone"):
        read_history(Source(path))
    assert read_history(Source(path, ignore=["timezone"])).fields == {"time": "plain:time"}


@pytest.mark.parametrize(("first", "second"), [(1, -1), (-1, 1)])
def test_the_other_sign_is_refused_with_the_option_that_reads_it(table, verdicts, tmp_path, first, second):
    path = table(lambda p: {"amount": first * p.amount})
    model, other = trained(path), table(lambda p: {"amount": second * p.amount}, name="b.csv")
    option = "negated:amount" if second < 0 else "plain:amount"
    for read in (lambda: verdicts(model, other), lambda: read_history(Source(tmp_path))):
        with pytest.raises(FraudscoreError, match=f"b.csv: .*--field amount={option}"):
            read()
    expected, fields, cards = verdicts(model, path), {"amount": option}, CardState()
    assert verdicts(model, other, fields=fields) == expected
    sent = next(read_messages(Source(other, fields=fields), model)).values
    assert [model.score_event(event, cards) for event in sent] == expected


def test_a_file_in_another_shape_is_read_in_its_own_and_says_so(table, verdicts, caplog):
    model = trained(path := table())
    other = table(LAYOUTS["debit and credit"].columns, ["amount"], "b.csv")
    assert verdicts(model, other) == verdicts(model, path)
    assert "--field amount=net:Debit+Credit; a worker needs the same" in caplog.text


@pytest.mark.parametrize(("name", "part"), [("a part called card", "user_id"), ("zone names", "tz")])
def test_a_missing_part_is_never_passed_over(table, verdicts, name, part):
    layout = LAYOUTS[name]
    model = trained(path := table(layout.columns, [layout.role]))
    rest = pl.read_csv(path).drop(part)
    rest.write_csv(path)
    with pytest.raises(FraudscoreError, match=f"lacks '{part}'"):
        verdicts(model, path)
    with pytest.raises(EventError, match=part):
        model.score_event(rest.row(0, named=True), CardState())


def test_events_with_a_renamed_field_are_refused_as_a_table_is(table, verdicts, tmp_path):
    path = table(lambda p: {"channel": "ab"[p.fraud or p.number % 3 == 0]})
    pl.read_csv(path).rename({"channel": "entry"}).write_ndjson(renamed := tmp_path / "a.jsonl")
    model = trained(path)
    with pytest.raises(FraudscoreError, match="150 of 150 events, the feature `channel` is missing"):
        verdicts(model, renamed)
    assert verdicts(model, renamed, fields={"channel": "entry"}) == verdicts(model, path)
