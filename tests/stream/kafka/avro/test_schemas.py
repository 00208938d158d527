"""What is odd in one field spoils no other, and no schema lets a few bytes take for ever."""

import json

import pytest

from fraudscore.model import Scorer
from fraudscore.stream.kafka.avro.conversion import AvroReader, Unreadable
from fraudscore.stream.kafka.avro.schemas import INVALID
from tests.stream.kafka.avro.events import record_of
from tests.stream.worker.running import card_model, transactions

HUGE = b"\xfe" + b"\xff" * 7 + b"\x7f"


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def read(schema, body, *referred):
    return json.loads(AvroReader(json.dumps(schema), [json.dumps(each) for each in referred]).to_json(body))


@pytest.mark.parametrize(
    ("kind", "body", "value"),
    [
        (logical("string", "uuid"), b"\x06n/a", "n/a"),
        (logical("int", "date"), b"\xfe\xff\xff\xff\x0f", INVALID),
        (logical("long", "timestamp-millis"), HUGE, INVALID),
        (logical("long", "timestamp-nanos"), b"\x01", "1969-12-31T23:59:59.999999Z"),
        (logical("long", "time-micros"), HUGE, INVALID),
        (logical("string", "date"), b"\x02a", "a"),
        (logical("long", "unheard-of"), b"\x02", 1),
        (logical("fixed", "duration", name="D", size=1), b"\1", INVALID),
        (logical("bytes", "decimal", precision=2, scale=5), b"\x04\x01\x01", 0.00257),
        (logical("bytes", "decimal"), b"\x02\xff", -1),
        (logical("bytes", "decimal", precision=9), b"\x82\x01" + b"7" * 65, INVALID),
        ("string", b"\x02\xe9", INVALID),
        ({"type": "map", "values": "int"}, b"\x02\x02\xe9\x02\0", INVALID),
        ({"type": "enum", "name": "a-b", "symbols": ["3DS"], "default": "none"}, b"\0", "3DS"),
        ({"type": "enum", "name": "Mode", "symbols": ["WEB"]}, b"\x01", INVALID),
        ({"type": "fixed", "name": "Nothing", "size": 0}, b"", None),
        ({"type": {"type": "array", "items": "int"}}, b"\x02\x02\0", [1]),
        ({"type": "array", "items": "null"}, b"\x04\0", [None, None]),
        (["null", "Event"], b"\x02\0\x04", {"odd": None, "id": 2}),
    ],
)
def test_an_odd_field_leaves_the_others_readable(kind, body, value):
    assert read(record_of(odd=kind, id="int"), body + b"\x0e") == {"odd": value, "id": 7}


@pytest.mark.parametrize(("kind", "default"), [("string", None), (["int", "null"], "x"), ("int", "1")])
def test_defaults_play_no_part(kind, default):
    schema = record_of(odd=kind, id="int")
    schema["fields"][0]["default"] = default
    assert read(schema, b"\0" * (1 + isinstance(kind, list)) + b"\x0e")["id"] == 7


@pytest.mark.parametrize("field", ["id", "card", "time", "location", "amount"])
def test_an_invalid_value_is_refused_only_where_the_model_reads_it(field):
    (event,) = transactions(1)
    values = [json.dumps(event | {name: INVALID}).encode() for name in ("note", field)]
    assert list(Scorer(card_model()).decode(values).problems) == [1]


def test_names_are_resolved_in_their_namespaces():
    amount = {"type": "fixed", "name": "Amount", "size": 1}
    theirs = record_of("bank.Money", units=logical("fixed", "decimal", name="Amount", size=1, scale=1))
    ours = {**record_of(raw=amount, again="Amount", other="bank.Amount"), "namespace": "shop"}
    assert read(ours, b"aa\x05", theirs) == {"raw": "YQ==", "again": "YQ==", "other": 0.5}
    with pytest.raises(Unreadable, match="not valid Avro"):
        read(record_of(x="Missing"), b"")


def doubling(depth):
    inner = record_of(f"R{depth}", a=doubling(depth - 1), b=f"R{depth - 1}") if depth else None
    return inner or record_of("R0")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (["null", "Event"], b"\x02" * 500_000 + b"\0"),
        ({"type": "array", "items": "null"}, HUGE + b"\0"),
        ({"type": "array", "items": {"type": "null", "logicalType": "x"}}, HUGE + b"\0"),
        ({"type": "array", "items": record_of("Hollow", x="null")}, HUGE + b"\0"),
        ({"type": "array", "items": {"type": "fixed", "name": "Nothing", "size": 0}}, HUGE + b"\0"),
        (doubling(60), b""),
    ],
    ids=range(6),
)
def test_endless_values_are_refused(kind, body):
    with pytest.raises(Unreadable, match="don't match"):
        read(record_of(x=kind), body)
