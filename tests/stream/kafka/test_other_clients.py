"""A worker between clients that aren't ours: kcat, Kafka's console tools, and Avro producers."""

import datetime
import json
import shutil
import subprocess
from decimal import Decimal

import pytest

from tests.kafka import jars
from tests.kafka.clients import produce, read_committed
from tests.kafka.registry import frame, register, unframe
from tests.stream.examples import by_id, keyed, saved
from tests.stream.kafka.avro.test_avro import DECIMAL, record_of
from tests.stream.worker.running import card_model, expected, transactions

EVENTS, MODEL = transactions(200), card_model()
LINES = "".join(f"{key}|{value}\n" for key, value in keyed(EVENTS))
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def run(*command, input=None):
    done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def check(lines):
    """Each line is headers, key and value, with bars between."""
    headers, keys, values = zip(*(line.split("|") for line in lines), strict=True)
    assert by_id(values) == expected(MODEL, EVENTS)
    assert dict(zip(by_id(values), keys, strict=True)) == {event["id"]: event["card"] for event in EVENTS}
    assert all(header.startswith("traceparent") and header.endswith(TRACE) for header in headers)


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_kcat_writes_events_and_reads_verdicts(broker, line, tmp_path):
    line.start_worker(saved(MODEL, tmp_path))
    run(
        "kcat",
        "-P",
        "-b",
        broker,
        "-t",
        line.input,
        "-K",
        "|",
        "-H",
        f"traceparent={TRACE}",
        "-z",
        "lz4",
        input=LINES,
    )
    read_committed(broker, line.output, len(EVENTS))
    check(
        run("kcat", "-C", "-b", broker, "-t", line.output, "-e", "-X", "check.crcs=true", "-f", r"%h|%k|%s\n")
    )


def test_kafkas_console_tools_write_events_and_read_verdicts(kafka_jars, broker, line, tmp_path):
    def tool(name, topic, option, properties, *options):
        options += tuple(word for each in properties for word in (option, each))
        return jars.java(
            f"org.apache.kafka.tools.{name}", "--bootstrap-server", broker, "--topic", topic, *options
        )

    line.start_worker(saved(MODEL, tmp_path))
    reading = "parse.key=true", "key.separator=|", "parse.headers=true"
    traced = "".join(f"traceparent:{TRACE}\t{each}\n" for each in LINES.splitlines())
    run(*tool("ConsoleProducer", line.input, "--reader-property", reading), input=traced)
    read_committed(broker, line.output, len(EVENTS))
    printing = "print.key=true", "key.separator=|", "print.headers=true"
    options = "--from-beginning", "--isolation-level", "read_committed", "--max-messages", len(EVENTS)
    check(run(*tool("consumer.ConsoleConsumer", line.output, "--formatter-property", printing, *options)))


def avro_events(url, subject, events, **added):
    """As a payments team might shape them: a nested card, a decimal amount and a timestamp."""
    schema = record_of(
        id="string",
        payment=record_of("Payment", card=record_of("Card", token="string"), total=DECIMAL),
        time={"type": "long", "logicalType": "timestamp-millis"},
        location=["null", "string"],
        **added,
    )
    schema_id = register(url, subject, schema)
    for event in events:
        payment = {"card": {"token": event["card"]}, "total": Decimal(str(event["amount"]))}
        time = datetime.datetime.fromtimestamp(event["time"], datetime.UTC)
        yield (
            event["card"],
            frame(schema_id, schema, event | {"payment": payment, "time": time} | dict.fromkeys(added)),
        )


def test_avro_is_scored_through_a_new_schema_and_an_outage(broker, line, registry_url, gate, cli, tmp_path):
    model, subject = saved(MODEL, tmp_path), f"{line.input}-value"
    options = (
        "--schema-registry",
        gate.url,
        "--field",
        "card=payment.card.token",
        "--field",
        "amount=payment.total",
    )
    worker = line.start_worker(model, *options, "--verdict-format", "avro")
    produce(broker, line.input, avro_events(registry_url, subject, EVENTS[:100]))
    read_committed(broker, line.output, 100)

    gate.failure = (503, b"")
    produce(broker, line.input, avro_events(registry_url, subject, EVENTS[100:], channel=["null", "string"]))
    worker.says("paused until the schema registry")
    assert len(read_committed(broker, line.output)) == 100
    gate.failure = None
    produce(broker, line.input, [damaged := b"\0\x70\0\0\0body"])

    verdicts = [
        unframe(registry_url, message.value()) for message in read_committed(broker, line.output, 200)
    ]
    plain = [
        json.dumps({name: value for name, value in each.items() if value is not None}) for each in verdicts
    ]
    assert by_id(plain) == expected(MODEL, EVENTS)
    assert [letter.value() for letter in read_committed(broker, line.dead, 1)] == [damaged]

    cli("replay", model, "--input", line.input, "--out", tmp_path / "again.jsonl", *options, status=3)
    assert by_id((tmp_path / "again.jsonl").read_text().splitlines()) == expected(MODEL, EVENTS)
    watched = cli("watch", "--topic", line.output, "--since", "offset:0", "--seconds", 0.3, *options[:2])
    assert "200 verdicts" in watched.stdout
