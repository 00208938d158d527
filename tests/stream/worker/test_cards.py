"""A real worker with a transaction model. The measure is always one undisturbed pass with no Kafka."""

import csv
import json
import zlib
from pathlib import Path

import msgspec
import pytest
from aiokafka.partitioner import DefaultPartitioner
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions

from fraudscore.model.features.cards.changelog import StoredCardState
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.worker.state import SEGMENT_SECONDS, Checkpoint, PartitionState
from tests.kafka import clients
from tests.stream.worker.running import card_model, expected, transactions

SAMPLES = Path(__file__).parents[2] / "formats/v1"
MODEL = card_model()
EVENTS = transactions(3000)
LIBRDKAFKA = {"partitioner": "consistent_random"}


def reasons(letters):
    return sorted(
        dict(letter.headers())["fraudscore-reason"].decode().partition(":")[0] for letter in letters
    )


def history_file(path, events, card="card"):
    """An export with no ids, as a warehouse might give."""
    with path.open("w", newline="") as file:
        columns = ["card", "time", "location", "amount"]
        csv.writer(file).writerows([[card, *columns[1:]], *([e[name] for name in columns] for e in events)])
    return path


def test_the_model_notices_missing_history():
    whole, partial = expected(MODEL, EVENTS, 1000), expected(MODEL, EVENTS[1000:])
    assert sum(whole[id] != partial[id] for id in whole) > 1000


def test_state_follows_partitions_between_workers_and_restarts(pipeline, saved):
    def score(start, end):
        pipeline.send(EVENTS[start:end], "card", config=LIBRDKAFKA)
        pipeline.verdicts(end)

    with pipeline.worker(saved(MODEL)) as first:
        score(0, 1000)
        with pipeline.worker(saved(MODEL)) as second:
            second.ready()
            score(1000, 1500)
            assert second.metric("events_total") > 0
        score(1500, 2000)
        first.until(lambda: first.metric("cards") == 40)
    with pipeline.worker(saved(MODEL)):
        score(2000, 3000)
    assert pipeline.verdicts(3000) == expected(MODEL, EVENTS)
    assert not pipeline.dead_letters()


def test_an_event_away_from_its_history_is_a_dead_letter(pipeline, saved):
    def homes(card):
        return DefaultPartitioner()(card.encode(), range(3), range(3)), zlib.crc32(card.encode()) % 3

    stray = next(event for event in EVENTS if len(set(homes(event["card"]))) == 2) | {"id": "stray"}
    elsewhere = 3 - sum(homes(stray["card"]))
    pipeline.send(EVENTS[:500], "card")
    with pipeline.worker(saved(MODEL)):
        pipeline.verdicts(500)
    # The next worker has seen no event, and must learn the partitioner from the group.
    pipeline.send([stray], "card", config=LIBRDKAFKA)
    value = json.dumps(stray)
    misplaced = {"key": stray["card"], "value": value, "partition": elsewhere}
    clients.produce(pipeline.broker, pipeline.input, [value, ("stray", value), misplaced])
    with pipeline.worker(saved(MODEL)) as worker:
        letters = pipeline.dead_letters(4)
        pipeline.send(EVENTS[500:1000], "card")
        assert pipeline.verdicts(1000) == expected(MODEL, EVENTS[:1000])
    assert reasons(letters) == ["key_not_card", "key_not_card", "mixed_partitioners", "wrong_partition"]
    assert "--repartition" in worker.log


def test_added_partitions_stop_the_worker(pipeline, saved):
    with pipeline.worker(saved(MODEL)) as worker:
        worker.ready()
        admin = AdminClient({"bootstrap.servers": pipeline.broker})
        admin.create_partitions([NewPartitions(pipeline.input, 4)])[pipeline.input].result()
        assert worker.process.wait(60) == 1
    assert "has changed to 4" in worker.log


@pytest.mark.parametrize(("key", "options"), [("card", []), ("id", ["--repartition"])])
def test_files_and_the_topic_warm_cards_with_no_gap_or_overlap(pipeline, saved, tmp_path, key, options):
    model = msgspec.structs.replace(MODEL, fields={"card": "pan"})
    history = history_file(tmp_path / "history.csv", EVENTS[:1500], card="pan")
    config = LIBRDKAFKA if key == "card" else None
    pipeline.send(EVENTS[1000:2000], key, config=config)
    arguments = saved(model), "--warm", history, "--start", "latest", *options
    with pipeline.worker(*arguments) as worker:
        worker.ready()
    pipeline.send(EVENTS[2000:], key, config=config)
    with pipeline.worker(*arguments) as again:
        assert pipeline.verdicts(1000) == expected(model, EVENTS, 2000)
    assert "from files" in worker.log and "from files" not in again.log


def test_a_topic_keyed_by_id_is_regrouped_in_order_of_time(pipeline, saved):
    # Enough that no fetch brings a whole partition.
    events = [event | {"padding": "p" * 400} for event in transactions(15_000, cards=200)]
    pipeline.send(events[:7000])
    clients.produce(pipeline.broker, pipeline.input, [("bad", b"{")])
    pipeline.send(events[7000:])
    with pipeline.worker(saved(MODEL), "--repartition"):
        assert pipeline.verdicts(len(events)) == expected(MODEL, events)
    assert all(
        message.key().decode() == json.loads(message.value())["id"] for message in pipeline.messages(0)
    )
    regrouped = clients.read_committed(pipeline.broker, f"{pipeline.group}-by-card", len(events))
    assert {message.key() for message in regrouped} == {None}
    (letter,) = pipeline.dead_letters(1)
    assert (letter.value(), dict(letter.headers())["fraudscore-topic"].decode()) == (b"{", pipeline.input)


def test_offsets_moved_back_are_refused_until_the_state_is_rebuilt(pipeline, saved, fraudscore):
    pipeline.input = clients.create_topic(pipeline.broker, pipeline.input + "-single")
    pipeline.send(EVENTS[:1000], "card")
    with pipeline.worker(saved(MODEL)):
        pipeline.verdicts(1000)
    consumer = Consumer({"bootstrap.servers": pipeline.broker, "group.id": pipeline.group})
    consumer.commit(offsets=[TopicPartition(pipeline.input, 0, 600)], asynchronous=False)
    consumer.close()
    assert (
        "moved back" in fraudscore("worker", saved(MODEL), *pipeline.arguments(), status=1, timeout=60).stderr
    )

    clients.delete_topics(pipeline.broker, f"{pipeline.group}-card-state")
    pipeline.output += "-again"
    with pipeline.worker(saved(MODEL)):
        assert pipeline.verdicts(400) == expected(MODEL, EVENTS[:1000], 600)


def test_expired_offsets_resume_from_the_state_but_a_recreated_input_is_refused(pipeline, saved):
    admin = AdminClient({"bootstrap.servers": pipeline.broker})
    pipeline.send(EVENTS[:300], "card")
    with pipeline.worker(saved(MODEL)):
        pipeline.verdicts(300)
    admin.delete_consumer_groups([pipeline.group])[pipeline.group].result()
    pipeline.send(EVENTS[300:600], "card")
    with pipeline.worker(saved(MODEL)):
        assert pipeline.verdicts(600) == expected(MODEL, EVENTS[:600])

    admin.delete_topics([pipeline.input])[pipeline.input].result()
    clients.create_topic(pipeline.broker, pipeline.input, 3)
    pipeline.send(EVENTS[600:], "card")
    with pipeline.worker(saved(MODEL)) as worker:
        assert worker.process.wait(60) == 1
    assert "deleted and made anew" in worker.log


def test_card_state_needs_exactly_once(pipeline, saved, fraudscore):
    done = fraudscore("worker", saved(MODEL), *pipeline.arguments(), "--guarantee", "at-least-once", status=2)
    assert "exactly-once" in done.stderr


def test_format_1_is_sealed_on_a_quiet_partition_and_then_needs_its_secret(pipeline, fraudscore, monkeypatch):
    model, topic = next(SAMPLES.glob("registry/models/000001-*")), f"{pipeline.group}-card-state"
    pipeline.input = clients.create_topic(pipeline.broker, pipeline.input + "-single")
    clients.create_topic(pipeline.broker, topic, config={"cleanup.policy": "compact"})
    old = [tuple(record) for record in msgspec.msgpack.decode((SAMPLES / "card-state.msgpack").read_bytes())]
    checkpoint = json.dumps({"format": 1, "topic": pipeline.input, "offset": 0})
    clients.produce(pipeline.broker, topic, [*old, (b"checkpoint", checkpoint)])
    with pipeline.worker(model):
        written = clients.read_committed(pipeline.broker, topic, 2 * len(old) + 3)
    left = {message.key(): message.value() for message in written}
    assert [left.pop(key) for key, _ in old] == [None] * len(old)
    assert json.loads(left.pop(b"checkpoint"))["format"] == 2
    assert [value[0] for value in left.values()] == [2]

    events, verdicts = (
        list(map(json.loads, (SAMPLES / f"1-{name}.jsonl").read_text().splitlines()))
        for name in ("events", "verdicts")
    )
    pipeline.send(events, "card")
    with monkeypatch.context() as patch:
        patch.setenv("FRAUDSCORE_SECRET", "that of another deployment")
        refused = fraudscore("worker", model, *pipeline.arguments(), status=1, timeout=60)
    assert "card state was sealed with another secret" in refused.stderr
    with pipeline.worker(model):
        scores = {id: verdict["score"] for id, verdict in pipeline.verdicts(len(events)).items()}
    assert scores == pytest.approx({verdict["id"]: verdict["score"] for verdict in verdicts})


def test_a_quiet_partition_is_due_one_more_record():
    builder, checkpoint = BatchBuilder("state", 1), Checkpoint(topic="events", offset=0)
    state = PartitionState(0, StoredCardState(), checkpoint)
    for quiet, records in (SEGMENT_SECONDS - 5, 0), (10, 1):
        state.quiet_since -= quiet
        state.save(builder, checkpoint)
        assert len(builder.take()) == records
    assert not state.due
