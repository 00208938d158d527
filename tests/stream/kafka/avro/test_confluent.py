"""Events that Confluent's own serializer wrote, and verdicts for its deserializer."""

import asyncio
import json

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import SchemaRegistry
from tests.kafka import clients
from tests.kafka.registry import Gate
from tests.kafka.registry_stand_in import StandIn
from tests.stream.kafka.avro.events import convert, record_of
from tests.stream.kafka.records.examples import records_of
from tests.stream.worker.running import card_model, expected, transactions

EVENT = record_of(id="string", card="string", time="long", location="string", amount="double")
PLACES = {"prefix": prefix_schema_id_serializer, "header": header_schema_id_serializer}


@pytest.fixture
def registry():
    with StandIn() as server:
        yield server


def writer(registry, schema, place="prefix", topic="events", field="value", context="", references=()):
    """Gives a value's bytes, and adds to its headers."""
    settings = {
        "schema.id.serializer": PLACES[place],
        "subject.name.strategy": lambda *_: f"{context}{topic}-{field}",
    }
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry.url}), schema, conf=settings)
    return lambda value, headers=None: serialize(value, SerializationContext(topic, field, headers))


def test_ids_in_headers_and_prefixes_share_a_batch(registry):
    # With no prefix, this body starts as a prefix would.
    schema, event = record_of(zero="int", id="string"), {"zero": 0, "id": "abcdef"}
    headers = [[("traceparent", b"1")], [], []]
    bare = writer(registry, schema, "header")(event, headers[0])
    values = [bare, writer(registry, schema)(event), dict(headers[0])["__value_schema_id"] + bare]
    assert convert(registry.url, values, headers) == [event] * 3


def test_a_header_that_names_no_schema_spoils_only_its_own_avro(registry):
    named = [[("__value_schema_id", frame)] for frame in (b"\1" * 17, b"\1", b"?" * 9, b"\1" * 17, None)]
    *problems, stale, empty = convert(registry.url, [b"\2a"] * 3 + [b'{"id": 1}'] * 2, named)
    assert {problem.reason for problem in problems} == {"unknown_schema"}
    assert stale == empty == {"id": 1}


def test_a_wrong_url_is_not_taken_for_a_missing_guid(registry):
    headers = []
    value = writer(registry, record_of(id="int"), "header")({"id": 1}, headers)
    records = records_of([value], headers=[headers])

    async def outlast(gate):
        codec, gate.failure = Codec(SchemaRegistry(gate.url)), (404, b'{"error_code": 404}')
        preparing = asyncio.create_task(codec.prepare(records))
        for _ in range(3):
            assert await asyncio.to_thread(gate.refusals.acquire, timeout=10)
        gate.failure = None
        await preparing
        return codec.to_json(records)[0].tolist()

    with Gate(registry.url) as gate:
        assert asyncio.run(outlast(gate)) == [b'{"id":1}']


def test_the_topic_says_which_context_an_id_is_from(registry):
    local = writer(registry, record_of(count="int"), topic="local")({"count": 1})
    linked = writer(registry, record_of(id="int"), topic="linked", context=":.eu:")({"id": 1})
    assert local == linked
    assert convert(registry.url, [local], topic="local") == [{"count": 1}]
    assert convert(registry.url, [linked], topic="linked") == [{"id": 1}]


def test_a_reference_stays_in_its_context_and_may_be_soft_deleted(registry):
    for context, field in ("", "other"), (":.eu:", "token"):
        registry.add(f"{context}card", {"schema": json.dumps(record_of("Card", **{field: "string"}))})
    references = [{"name": "Card", "subject": "card", "version": 1}]
    schema = {"schema": json.dumps(record_of(card="Card")), "references": references}
    assert registry.add(":.eu:events-value", schema)["id"] == 2
    registry.deleted |= {":.eu:card", ":.eu:events-value"}
    assert convert(registry.url, [b"\0\0\0\0\2\4c9"]) == [{"card": {"token": "c9"}}]


def test_a_union_of_references_is_read(registry):
    kinds = {"Sale": record_of("Sale", id="int"), "Refund": record_of("Refund", sale="int")}
    for name, kind in kinds.items():
        registry.add(name, {"schema": json.dumps(kind)})
    write = writer(registry, list(kinds), references=[SchemaReference(name, name, 1) for name in kinds])
    events = [{"id": 1}, {"sale": 1}]
    assert convert(registry.url, list(map(write, events))) == events


def test_a_value_of_the_type_bytes_may_hold_json(registry):
    assert convert(registry.url, [writer(registry, {"type": "bytes"})(b'{"id": 1}')]) == [{"id": 1}]


@pytest.mark.parametrize("place", PLACES)
def test_a_worker_scores_avro_values_by_avro_keys(registry, pipeline, saved, place):
    # Confluent's deserializer refuses a key of under six bytes.
    events = [event | {"card": f"card-{event['card']}"} for event in transactions(200)]
    model, records = card_model(), []
    write_key = writer(registry, record_of("Key", card="string"), place, pipeline.input, "key")
    write_value = writer(registry, EVENT, place, pipeline.input, context=":.eu:")
    for event in events:
        headers = []
        key, value = write_key({"card": event["card"]}, headers), write_value(event, headers)
        records.append({"key": key, "value": value, "headers": headers})
    clients.produce(pipeline.broker, pipeline.input, records)
    options = saved(model), "--schema-registry", registry.url, "--verdict-format", "avro"
    with pipeline.worker(*options):
        messages = pipeline.messages(200)

    settings = {"subject.name.strategy": lambda context, _: f"{context.topic}-{context.field}"}
    read, scores = AvroDeserializer(SchemaRegistryClient({"url": registry.url}), conf=settings), {}
    for message in messages:
        key, verdict = (
            read(data, SerializationContext(pipeline.output, field, message.headers()))
            for field, data in (("key", message.key()), ("value", message.value()))
        )
        scores[verdict["id"]] = key["card"], verdict["score"]
    wanted = expected(model, events)
    assert scores == {event["id"]: (event["card"], wanted[event["id"]]["score"]) for event in events}

    if place == "prefix":  # The next worker has seen no event, and must learn the keys' form from the group.
        pipeline.send(events[:1], "card")
        with pipeline.worker(*options):
            (letter,) = pipeline.dead_letters(1)
        assert dict(letter.headers())["fraudscore-reason"].startswith(b"mixed_keys")
