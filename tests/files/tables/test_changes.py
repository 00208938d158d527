import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudscore.files import Messages, Source
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer import read_history


def row(key, label=0):
    return {"id": key, "amount": 5, "label": label}


CHANGES = [("r", row("a")), ("c", row("b")), ("c", row("c")), ("u", row("a", 1)), ("d", row("b"))]
LEFT = {"id": ["a", "c"], "amount": ["5", "5"], "label": ["1", "0"]}
WORDS = {"r": "insert", "c": "insert", "u": "update", "d": "delete"}


def debezium(op, row, at=0, table="payments"):
    before, after = ({"id": row["id"]}, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"table": table}, "op": op, "ts_ms": at}


def lines(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


@pytest.mark.parametrize(
    "wrap",
    [
        debezium,
        lambda op, row: {"schema": {"type": "struct", "fields": []}, "payload": debezium(op, row)},
        lambda op, row: {"database": "shop", "table": "payments", "type": WORDS[op], "ts": 1, "data": row},
        lambda op, row: {"data": row, "metadata": {"operation": WORDS[op], "table-name": "payments"}},
        lambda op, row: row | {"__op": op, "__deleted": str(op == "d").lower()},
        lambda op, row: row | {"__deleted": op == "d"},
        lambda op, row: {"Op": WORDS[op][0].upper()} | row,
    ],
)
def test_each_envelope_leaves_the_last_version_of_each_row(saved, payments, wrap):
    changes = [wrap(*change) for change in CHANGES]
    tombstones = [None, {"schema": None, "payload": None}]
    assert payments(saved(lines(changes + tombstones), "changes.jsonl")) == LEFT
    assert payments(pl.DataFrame(changes)) == LEFT
    assert payments(Messages("changes", [[*(json.dumps(each).encode() for each in changes), None]])) == LEFT


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("cudt"), st.sampled_from("abc")), max_size=12))
def test_changes_agree_with_a_dictionary(payments, steps):
    table, log = {}, []
    for at, (op, key) in enumerate([*steps, ("c", "z")]):
        log.append(debezium(op, row(key, at), at))
        if op == "t":
            table.clear()
        elif op == "d":
            table.pop(key, None)
        else:
            table[key] = str(at)
    left = payments(Messages("changes", [[json.dumps(each).encode() for each in reversed(log)]]))
    assert sorted(zip(left["id"], left["label"], strict=True)) == sorted(table.items())


def test_changes_in_a_folder_apply_to_its_full_load(saved, tmp_path, payments):
    saved("Op,id,amount,label\nI,c,5,0\nU,a,5,1\n", "20260301.csv")
    saved("Op,id,amount,label\nD,b,5,0\n", "20260302.csv")
    saved("id,amount,label\na,5,0\nb,5,0\n", "LOAD00000001.csv")
    assert payments(tmp_path) == LEFT


def test_a_column_of_credits_and_debits_is_no_log(saved, payments):
    assert payments(saved("Op,id,amount\nC,a,5\nD,b,6\n"))["id"] == ["a", "b"]


def test_other_tables_in_the_log_are_passed_over(saved, payments):
    log = [debezium(*change) for change in CHANGES] + [debezium("c", {"id": "a", "city": "Rome"}, 0, "shops")]
    assert payments(saved(lines(log), "changes.jsonl")) == LEFT


def test_declared_decimals_follow_an_altered_table(saved, payments):
    def change(key, amount, scale):
        name = "org.apache.kafka.connect.data.Decimal"
        fields = [
            {"field": "amount", "type": "bytes", "name": name, "parameters": {"scale": str(scale)}},
            {"field": "fee", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"},
            {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        ]
        after = {"id": key, "amount": amount, "day": 20526, "fee": {"scale": 1, "value": "Bw=="}}
        schema = {"type": "struct", "fields": [{"field": "after", "fields": fields}]}
        return {"schema": schema, "payload": debezium("c", after)}

    left = payments(saved(lines([change("a", "B/k=", 2), change("b", "+Ac=", 3)]), "changes.jsonl"))
    assert (left["amount"], left["fee"], left["day"]) == (
        ["20.41", "-2.041"],
        ["0.7"] * 2,
        ["2026-03-14"] * 2,
    )


def test_names_keep_the_envelope_if_the_user_wrote_them_so(saved):
    path = saved(lines(debezium(*change) for change in CHANGES), "changes.jsonl")
    history = read_history(
        Source(path, fields={"id": "after.id", "label": "after.label"}, numeric=["after.amount"])
    )
    assert (history.labels.tolist(), history.columns.numeric) == ([1, 0], ("after.amount",))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"op":"u","after":{"id"', "line 6: not a JSON object"),
        ('{"op":"x","after":{"id":"a"}}', "line 6: column 'op' doesn't name"),
        ('{"op":"d","before":null,"ts_ms":1}', "line 6: the change has no 'id'"),
    ],
)
def test_a_change_that_cannot_be_applied_stops_the_reading(saved, payments, last, message):
    with pytest.raises(FraudscoreError, match=message):
        payments(saved(lines(debezium(*change) for change in CHANGES) + last, "changes.jsonl"))
