"""A real worker with a model that keeps no state."""

import json
import os
import signal
from contextlib import ExitStack

import psutil
import pytest
from aiokafka.partitioner import DefaultPartitioner
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from fraudscore.stream.kafka.embedded import embedded_broker
from tests.kafka import clients
from tests.stream.worker.running import Worker, expected, summaries, summary_model

MODEL = summary_model()
BAD = {
    b'{"id": "b", "amounts": [1, 2': "invalid_json",
    None: "null_value",
    b'{"id": "b", "amounts": [1, 2]}': "wrong_length",
    b'{"id": "b", "amounts": [1, 2, 3, -4]}': "invalid_amount",
    b'{"amounts": [1, 2, 3, 4]}': "missing_field",
}


def test_each_event_becomes_one_verdict_or_dead_letter(pipeline, saved, tmp_path):
    broker, events = pipeline.broker, summaries(2500)
    clients.create_topic(broker, pipeline.output, 5)
    for at, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        pipeline.send(events[at * 500 : at * 500 + 500], config={"compression.type": codec})
    pipeline.send(summaries(20, first=9000), abort=True)
    headers = [("traceparent", b"00-1"), ("private", b"x"), ("fraudscore-reason", b"earlier")]
    traced = {"id": 7, "amounts": [1, 2, 3, 4]}
    records = [{"key": b"k", "value": value, "headers": headers} for value in [*BAD, json.dumps(traced)]]
    clients.produce(broker, pipeline.input, records)

    (empty := tmp_path / "empty").mkdir()
    with pipeline.worker(saved(MODEL), cwd=empty) as worker:
        assert pipeline.verdicts(2501) == expected(MODEL, [*events, traced])
        worker.until(lambda: worker.metric("events_total") == 2501 + len(BAD))
        sockets = psutil.Process(worker.process.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert not list(empty.iterdir())

    for message in pipeline.messages(2501):
        assert message.partition() == DefaultPartitioner()(message.key(), range(5), range(5))
        assert (message.headers() or []) == (headers[:1] if message.key() == b"k" else [])
    sources = {(m.partition(), m.offset()): m for m in clients.read_committed(broker, pipeline.input)}
    letters = pipeline.dead_letters(len(BAD))
    assert [letter.value() for letter in letters] == list(BAD)
    for letter in letters:
        found = dict(letter.headers())
        assert letter.headers()[:2] == headers[:2] and len(found) == len(letter.headers())
        assert found["fraudscore-reason"].decode().startswith(BAD[letter.value()])
        assert found["fraudscore-topic"].decode() == pipeline.input
        source = sources[int(found["fraudscore-partition"]), int(found["fraudscore-offset"])]
        assert (source.key(), source.value()) == (letter.key(), letter.value())


def test_what_a_topic_could_never_take_is_a_dead_letter_of_headers(pipeline, saved):
    for topic in pipeline.output, pipeline.dead_letter:
        clients.create_topic(pipeline.broker, topic, 1, {"max.message.bytes": "3000"})
    events = [event | {"note": "short"} for event in summaries(200)]
    pipeline.send([*events[:100], {"id": "long", "amounts": [1, 2, 3, 4], "note": "n" * 4000}, *events[100:]])
    clients.produce(pipeline.broker, pipeline.input, [(b"k" * 4000, b"broken")])
    with pipeline.worker(saved(MODEL), "--copy", "note"):
        verdicts, letters = pipeline.verdicts(200), pipeline.dead_letters(2)
    assert verdicts == {id: v | {"fields": {"note": "short"}} for id, v in expected(MODEL, events).items()}
    assert {(letter.key(), letter.value()) for letter in letters} == {(b"long", None), (None, None)}
    assert all(dict(letter.headers())["fraudscore-truncated"] == b"true" for letter in letters)


def test_a_limit_lowered_under_a_running_worker_gives_smaller_batches(pipeline, saved):
    events = summaries(3000)
    with pipeline.worker(saved(MODEL)) as worker:
        worker.ready()
        limit = ConfigEntry("max.message.bytes", "5000", incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", pipeline.output, incremental_configs=[limit])
        admin = AdminClient({"bootstrap.servers": pipeline.broker})
        admin.incremental_alter_configs([topic])[topic].result()
        worker.until(lambda: admin.describe_configs([topic])[topic].result()[limit.name].value == "5000")
        pipeline.send(events, config={"linger.ms": 500})
        assert pipeline.verdicts(3000) == expected(MODEL, events)
    assert "max.message.bytes" in worker.log


def test_options_come_from_variables_and_a_new_group_can_start_at_the_end(pipeline, saved):
    pipeline.send(summaries(50))
    words = pipeline.arguments()
    options = dict(zip(words[::2], words[1::2], strict=True))
    options |= {"--model": str(saved(MODEL)), "--start": "latest", "--guarantee": "at-least-once"}
    options |= {"--field": "id=ref", "--minor-units": "true"}
    variables = {"FRAUDSCORE_" + name[2:].upper().replace("-", "_"): value for name, value in options.items()}
    with Worker(pipeline.folder, [], env=os.environ | variables) as worker:
        worker.ready()
    # What arrives while no worker runs is after the start, although nothing was scored before it.
    events = summaries(50, first=50)
    pipeline.send([{"ref": e["id"], "amounts": [100 * a for a in e["amounts"]]} for e in events], key="ref")
    with Worker(pipeline.folder, [], env=os.environ | variables):
        assert pipeline.verdicts(50) == expected(MODEL, events)


def test_the_embedded_broker_serves_and_sigterm_needs_no_broker(saved, tmp_path):
    events, topics = summaries(300), ["--input", "in", "--output", "out", "--dead-letter", "dead"]
    with ExitStack() as running:
        broker = running.enter_context(embedded_broker("in", "out", "dead"))
        clients.produce(broker, "in", [json.dumps(event) for event in events])
        with Worker(tmp_path, [saved(MODEL), "--broker", broker, "--group", "g", *topics]):
            verdicts = [json.loads(message.value()) for message in clients.read_committed(broker, "out", 300)]
            running.close()
    assert {verdict["id"]: verdict for verdict in verdicts} == expected(MODEL, events)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_start_up_ends_the_worker_cleanly(pipeline, tmp_path, number):
    os.mkfifo(model := tmp_path / "model.joblib")
    # Opening the pipe returns once the worker is reading its model.
    with pipeline.worker(model) as worker, model.open("wb"):
        worker.process.send_signal(number)
        assert worker.process.wait(30) == 0


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        (lambda p: ["--input", p.input + "-absent"], 1, "doesn't exist"),
        (lambda p: ["--dead-letter", p.input], 2, "would read its own records"),
        (lambda p: ["--repartition"], 2, "is for transaction models"),
        (lambda p: ["--session-timeout", 1], 1, "group.min"),
    ],
)
def test_what_cannot_work_is_refused(pipeline, saved, fraudscore, option, status, message):
    assert (
        message
        in fraudscore(
            "worker", saved(MODEL), *pipeline.arguments(), *option(pipeline), status=status, timeout=60
        ).stderr
    )
