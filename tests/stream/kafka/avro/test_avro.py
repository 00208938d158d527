"""Avro records to JSON, with schemas from a real registry."""

import asyncio
import base64
import datetime
import json
import ssl
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka.avro.codec import LOOKUPS_AT_ONCE, Codec
from fraudscore.stream.kafka.avro.conversion import AvroReader, Unreadable
from fraudscore.stream.kafka.avro.framing import id_frame
from fraudscore.stream.kafka.avro.schema_registry import Registered, RegistryClient
from fraudscore.stream.kafka.avro.verdicts import VERDICT_SCHEMA
from fraudscore.stream.kafka.connection import SchemaRegistry, Tls
from fraudscore.stream.kafka.records.columns import Blobs
from tests.kafka.clients import unique
from tests.kafka.registry import Gate, ask, frame, register, unframe
from tests.kafka.secured import issue
from tests.stream.kafka.avro.events import convert, record_of
from tests.stream.kafka.records.examples import records_of

NOON = datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}


def framed(url, schema, record):
    return frame(register(url, unique(), schema), schema, record)


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (DECIMAL, Decimal("-12.50"), -12.5),
        ({**DECIMAL, "type": "fixed", "name": "Money", "size": 8}, Decimal("0.07"), 0.07),
        ({"type": "long", "logicalType": "timestamp-millis"}, NOON, "2026-03-01T12:00:00Z"),
        ({"type": "long", "logicalType": "timestamp-micros"}, NOON, "2026-03-01T12:00:00Z"),
        ({"type": "long", "logicalType": "timestamp-nanos"}, 1772366400 * 10**9, "2026-03-01T12:00:00Z"),
        (["null", "double"], None, None),
        (["null", record_of("Card", token="string")], {"token": "c9"}, {"token": "c9"}),
        ({"type": "enum", "name": "Mode", "symbols": ["CHIP", "WEB"]}, "WEB", "WEB"),
        ({"type": "array", "items": "double"}, [1.5, float("nan"), float("inf")], [1.5, None, "inf"]),
    ],
)
def test_each_type_becomes_what_a_json_event_would_hold(registry_url, kind, written, read):
    assert convert(registry_url, [framed(registry_url, record_of(x=kind), {"x": written})]) == [{"x": read}]


def test_versions_of_a_schema_and_plain_json_share_a_batch(registry_url):
    old = framed(registry_url, record_of(id="string", amount="int"), {"id": "a", "amount": 1})
    new = framed(
        registry_url, record_of(note="string", amount="double", id="long"), {"note": "", "amount": 2, "id": 7}
    )
    assert convert(registry_url, [old, b'{"id": "j"}', None, new]) == [
        {"id": "a", "amount": 1},
        {"id": "j"},
        None,
        {"note": "", "amount": 2, "id": 7},
    ]


def test_a_schema_may_refer_to_another_subject(registry_url):
    card, subject = record_of("Card", token="string"), unique()
    register(registry_url, subject, card)
    references = [{"name": "Card", "subject": subject, "version": 1}]
    schema_id = register(registry_url, unique(), record_of(card="Card"), references=references)
    event = {"card": {"token": "c9"}}
    assert convert(registry_url, [frame(schema_id, record_of(card=card), event)]) == [event]


def test_a_topic_may_hold_a_union_of_schemas_from_other_subjects(registry_url):
    kinds = [record_of("pay.Sale", id="int"), record_of("pay.Refund", id="int", sale="string")]
    references = [{"name": kind["name"], "subject": unique(), "version": 1} for kind in kinds]
    for kind, reference in zip(kinds, references, strict=True):
        register(registry_url, reference["subject"], kind)
    schema_id = register(registry_url, unique(), ["pay.Sale", "pay.Refund"], references=references)
    events = [{"id": 1}, {"id": 2, "sale": "s"}]
    assert convert(registry_url, [frame(schema_id, kinds, event) for event in events]) == events


def test_bad_records_get_a_reason_and_spare_their_neighbours(registry_url):
    good = framed(registry_url, record_of(id="string"), {"id": "secret"})
    values = [good[:-1], good + b"!", b"\0\x70\0\0\0body", b"\0\xff\0\0\0body", b"\1" * 30, b"\1" * 6, good]
    *problems, last = convert(registry_url, values)
    reasons = ["invalid_avro"] * 2 + ["unknown_schema"] * 4
    assert [problem.reason for problem in problems] == reasons
    assert "secret" not in str(problems)
    assert last == {"id": "secret"}


@given(st.binary(max_size=40))
def test_any_bytes_give_json_or_a_reason(body):
    schema = record_of(id=["string", "long"], x={"type": "map", "values": ["null", DECIMAL, "double"]})
    try:
        assert set(json.loads(AvroReader(json.dumps(schema)).to_json(body))) == {"id", "x"}
    except Unreadable as error:
        assert "Avro" in str(error)


def test_avro_without_a_registry_names_the_option():
    assert "--schema-registry" in convert(None, [b"\0\0\0\0\x01body"])[0].detail


@pytest.mark.parametrize(
    "failure",
    ["drop", (503, b""), (401, b""), (404, b"<html>"), (404, b'{"error_code": 404}'), (200, b"<html>")],
)
def test_an_outage_is_waited_out(registry_url, gate, failure, caplog):
    values = records_of([framed(registry_url, record_of(id="string"), {"id": "a"})])
    codec, gate.failure = Codec(SchemaRegistry(gate.url)), failure

    async def outlast():
        preparing = asyncio.create_task(codec.prepare(values))
        for _ in range(3):
            assert await asyncio.to_thread(gate.refusals.acquire, timeout=30)
        assert not preparing.done()
        gate.failure = None
        await preparing

    asyncio.run(outlast())
    texts, problems = codec.to_json(values)
    assert (texts.tolist(), problems) == ([b'{"id":"a"}'], {})
    assert caplog.text.count("paused until the schema registry") == 1


def test_the_login_is_sent_and_never_part_of_the_url(registry_url, gate):
    convert(
        gate.url, [framed(registry_url, record_of(id="int"), {"id": 1})], username="me", password="secret"
    )
    assert gate.logins == ["Basic " + base64.b64encode(b"me:secret").decode()]
    with pytest.raises(UsageError) as refusal:
        SchemaRegistry(gate.url.replace("//", "//me:secret@"))
    assert "secret" not in str(refusal.value)


def test_a_registrys_certificate_is_verified(registry_url, tmp_path, caplog):
    issue(tmp_path, "server", issue(tmp_path, "ca"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    gate, value = Gate(registry_url), framed(registry_url, record_of(id="int"), {"id": 1})
    gate.socket, url = context.wrap_socket(gate.socket, server_side=True), gate.url.replace("http", "https")

    async def distrust():
        preparing = asyncio.create_task(Codec(SchemaRegistry(url)).prepare(records_of([value])))
        while "certificate verify failed" not in caplog.text:
            assert not preparing.done()
            await asyncio.sleep(0.02)

    with gate:
        asyncio.run(distrust())
        assert convert(url, [value], tls=Tls(ca=tmp_path / "ca.crt")) == [{"id": 1}]


def test_a_framed_json_value_is_read_and_protobuf_is_named(gate):
    value = b'\0\0\0\0\x01{"id": 1}'
    gate.failure = 200, b'{"schemaType": "JSON", "schema": "{}"}'
    assert convert(gate.url, [value]) == [{"id": 1}]
    gate.failure = 200, b'{"schemaType": "PROTOBUF", "schema": "message Event {}"}'
    assert convert(gate.url, [value])[0].reason == "unsupported_schema"


def encode_verdicts(url, topic, verdicts):
    codec = Codec(SchemaRegistry(url), avro_topic=topic)
    asyncio.run(codec.prepare(records_of([])))
    return codec.from_json(Blobs.of([json.dumps(verdict).encode() for verdict in verdicts])).tolist()


def test_verdicts_keep_their_content_and_the_type_of_their_id(registry_url):
    reasons = [
        {"feature": name, "value": value, "contribution": 0.5, "text": f"{name} is odd"}
        for name, value in [("a", 1.5), ("b", "x"), ("c", None)]
    ]
    plain = {"id": 7, "verdict": "not_fraud", "score": 0.1, "model": "m", "reasons": []}
    full = {
        **plain,
        "id": "7",
        "reasons": reasons,
        "action": "block",
        "rule": "r",
        "fields": {"n": 1, "f": 0.5, "b": True},
        "shadow_rules": ["trial"],
        "unscored": "no_rate",
    }
    odd = {**plain, "id": 2**64, "fields": {"nested": {"a": [1]}}}
    read = [
        unframe(registry_url, value) for value in encode_verdicts(registry_url, unique(), [plain, full, odd])
    ]
    assert json.dumps(read[0]) == json.dumps(dict.fromkeys(full) | plain)
    assert json.dumps(read[1]) == json.dumps(full)
    assert (read[2]["id"], read[2]["fields"]) == (str(2**64), {"nested": '{"a":[1]}'})


def test_the_verdicts_schema_may_follow_one_whose_reasons_had_no_text(registry_url):
    topic, earlier = unique(), json.loads(json.dumps(VERDICT_SCHEMA))
    reason = next(field for field in earlier["fields"] if field["name"] == "reasons")["type"]["items"]
    reason["fields"] = [field for field in reason["fields"] if field["name"] != "text"]
    register(registry_url, f"{topic}-value", earlier)
    ask(f"{registry_url}/config/{topic}-value", {"compatibility": "FULL"}, method="PUT")
    reason = {"feature": "a", "value": 1.5, "contribution": 0.5}
    verdict = {"id": 7, "verdict": "fraud", "score": 0.9, "model": "m", "reasons": [reason]}
    (value,) = encode_verdicts(registry_url, topic, [verdict])
    assert unframe(registry_url, value)["reasons"] == [{**reason, "text": ""}]
    assert ask(f"{registry_url}/subjects/{topic}-value/versions") == [1, 2]


def test_a_subject_that_refuses_the_verdicts_schema_is_an_error(registry_url):
    topic = unique()
    register(registry_url, f"{topic}-value", record_of(other="int"))
    ask(f"{registry_url}/config/{topic}-value", {"compatibility": "BACKWARD"}, method="PUT")
    with pytest.raises(FraudscoreError, match="refused the verdicts' schema"):
        encode_verdicts(registry_url, topic, [])


def test_unknown_ids_are_looked_up_side_by_side_and_one_registered_later_is_found(monkeypatch):
    schemas, asking, most = {}, set(), []

    async def by_id(_, schema_id, topic):
        asking.add(schema_id)
        most.append(len(asking))
        await asyncio.sleep(0)
        asking.remove(schema_id)
        return schemas.get(schema_id)

    monkeypatch.setattr(RegistryClient, "by_id", by_id)
    codec = Codec(SchemaRegistry("http://127.0.0.1"))
    values = records_of([id_frame(schema_id) + b"{}" for schema_id in range(50)])
    asyncio.run(codec.prepare(values))
    assert len(codec.to_json(values)[1]) == 50 and max(most) == LOOKUPS_AT_ONCE
    schemas[7] = Registered("{}", "JSON")
    asyncio.run(codec.prepare(values))
    assert set(codec.to_json(values)[1]) == set(range(50)) - {7}
