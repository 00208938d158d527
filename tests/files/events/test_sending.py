import json

import polars as pl
import pytest

from fraudscore.files import Source, read_messages
from fraudscore.model.errors import FraudscoreError

NEEDED = {"id", "card", "time", "location", "amount", "channel"}


def payments():
    return [
        {
            "id": f"t{row}",
            "card": f"c{row % 5}",
            "time": "2026-03-01T12:00:00Z",
            "location": "m1",
            "amount": 5.5,
            "channel": ["web", "till"][row % 2],
            "nom": f"Holder{row % 5}",
            "recipient_name": f"Payee{row % 3}",
            "contact": f"user{row % 3}@example.org",
            "ship_to": f"{row % 3} Example Road",
            "age": 20 + row,
            "label": row % 2,
        }
        for row in range(40)
    ]


@pytest.fixture(params=["write_csv", "write_ndjson"])
def sent(request, tmp_path):
    def send(rows, model=None, **options):
        getattr(pl.DataFrame(rows), request.param)(tmp_path / "data")
        batches = read_messages(Source(tmp_path / "data"), model, **options)
        return [json.loads(value) for batch in batches for value in batch.values]

    return send


def test_personal_details_and_the_label_stay_out_unless_asked_for(sent, caplog):
    caplog.set_level("INFO")
    rows = payments()
    assert sent(rows) == [{name: row[name] for name in NEEDED} for row in rows]
    assert "not sent: 'label', 'nom', 'recipient_name', 'contact', 'ship_to', 'age'" in caplog.text
    assert set(sent(rows, columns=["AGE", "label"])[0]) == {*NEEDED, "age", "label"}
    assert sent(rows, everything=True) == rows


def test_a_model_gets_its_own_columns_and_no_others(sent, samples):
    rows = [row | {"mcc": "5411"} for row in payments()]
    assert set(sent(rows, samples["transaction"][1])[0]) == {*NEEDED, "mcc", "age"}


def test_plain_features_go_without_card_numbers(sent):
    rows = [
        {"id": row, "V1": row / 7, "acct": 4111111111111111, "email": "x", "Class": 0} for row in range(9)
    ]
    text = json.dumps(sent(rows))
    assert "V1" in text and not any(word in text for word in ("4111111111111111", "email", "Class", "label"))


def test_nested_events_lose_only_what_is_not_needed_and_broken_ones_go_whole(saved):
    event = {"id": 1, "pay": {"card": "c9 ", "holder": "Holder"}, "time": 5, "location": 2, "amount": "lots"}
    path = saved(json.dumps(event) + "\n{broken\n")
    (batch,) = read_messages(Source(path, fields={"card": "pay.card"}))
    assert (batch.keys, batch.values[1]) == ([b"c9", None], b"{broken")
    assert json.loads(batch.values[0]) == event | {"pay": {"card": "c9 "}}


def test_a_column_that_is_not_there_is_named(saved):
    with pytest.raises(FraudscoreError, match=r"--column: .* no column 'risk'"):
        list(read_messages(Source(saved("id,x\n1,2\n")), columns=["risk"]))


def by_minute():
    return [row | {"time": f"2026-03-01T12:{minute:02}:00Z"} for minute, row in enumerate(payments())]


@pytest.mark.parametrize(("step", "sort", "sent_step"), [(-1, None, 1), (-1, False, -1), (1, True, 1)])
def test_transactions_go_oldest_first(sent, step, sort, sent_step):
    rows = by_minute()
    assert [each["id"] for each in sent(rows[::step], sort=sort)] == [row["id"] for row in rows[::sent_step]]


def test_sorting_keeps_keys_with_their_events_and_loses_no_broken_line(saved):
    rows = [{"created": row.pop("time"), **row} for row in by_minute()]
    lines = [*map(json.dumps, rows[:9:-1]), "{broken", *map(json.dumps, rows[9::-1])]
    (batch,) = read_messages(Source(saved("\n".join(lines), "data.jsonl")))
    assert [json.loads(value)["id"] for value in batch.values[:-1]] == [row["id"] for row in rows]
    assert batch.keys[:-1] == [row["card"].encode() for row in rows]
    assert batch.values[-1] == b"{broken"
