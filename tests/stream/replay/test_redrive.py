import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from fraudscore.model.events.money import Money
from fraudscore.stream.kafka.wire.transactions import TransactionalWriter
from tests.kafka.clients import create_topic, produce, read_committed
from tests.stream.examples import keyed, published, saved
from tests.stream.worker.running import card_model, transactions


@pytest.fixture
def redrive(cli, line):
    return lambda *options, **checks: (
        cli("redrive", "--dead-letter", line.dead, "--input", line.input, *options, **checks).stdout
    )


def letter(topic, value, reason="no_rate", **more):
    headers = {"reason": f"{reason}: a detail", "topic": topic, "partition": "2", "offset": "0", **more}
    return {
        "key": b"k",
        "value": value,
        "headers": {f"fraudscore-{name}": text for name, text in headers.items()},
    }


def values(broker, topic, count):
    return [message.value() for message in read_committed(broker, topic, count)]


def test_letters_are_scored_once_the_model_is_fixed(broker, line, redrive, tmp_path):
    events = [event | {"currency": "GBP" if n % 3 else "EUR"} for n, event in enumerate(transactions(60))]
    records = [
        {"key": key, "value": value, "headers": {"traceparent": "00-1"}} for key, value in keyed(events)
    ]
    # librdkafka places keys differently, so a letter must return to its own partition to meet its card.
    produce(broker, line.input, records, {"partitioner": "consistent"})
    worker = line.start_worker(saved(replace(card_model(), money=Money("EUR", {})), tmp_path))
    read_committed(broker, line.dead, 40)
    assert worker.stop() == 0
    assert "40 (no_rate 40)" in redrive()
    line.start_worker(saved(replace(card_model(), money=Money("EUR", {"GBP": 1.25})), tmp_path))
    verdicts = read_committed(broker, line.output, 60)
    assert set(published(verdicts)) == {event["id"] for event in events}
    assert {tuple(message.headers()) for message in verdicts} == {(("traceparent", b"00-1"),)}
    assert "sent before: 40" in redrive()
    assert len(read_committed(broker, line.input)) == 100


def test_each_reason_keeps_its_own_progress(broker, line, redrive):
    create_topic(broker, line.dead)
    produce(broker, line.dead, [letter(line.input, b"a", "invalid_json"), letter(line.input, b"b")])
    assert "would send" in redrive("--dry-run")
    assert "other reasons: 1 (invalid_json 1)" in redrive("--reason", "no_rate")
    assert values(broker, line.input, 1) == [b"b"]
    redrive()
    assert values(broker, line.input, 2) == [b"b", b"a"]


def test_foreign_and_cut_letters_stay(broker, line, redrive):
    create_topic(broker, line.dead)
    odd = [letter("elsewhere", b"a"), b"no letter", letter(line.input, b"b", partition="x")]
    odd.append(letter(line.input, b"c", replay="3f9c"))
    produce(broker, line.dead, [*odd, letter(line.input, None, truncated="true")])
    report = redrive(status=3)
    assert f"letters from {line.input}: 4" in report and "too large to send again: 1" in report
    assert not values(broker, line.input, 0)


def test_a_dead_letter_topic_made_anew_is_not_taken_for_done(broker, line, redrive):
    for value in b"first", b"second":
        create_topic(broker, line.dead)
        produce(broker, line.dead, [letter(line.input, value)])
        redrive()
        admin = AdminClient({"bootstrap.servers": broker})
        admin.delete_topics([line.dead])[line.dead].result()
    assert values(broker, line.input, 2) == [b"first", b"second"]


def test_a_run_that_dies_in_a_transaction_repeats_nothing(broker, line, redrive, monkeypatch):
    create_topic(broker, line.dead)
    produce(broker, line.dead, [letter(line.input, b"once")])
    write = TransactionalWriter.write

    async def write_then_die(*arguments):
        await write(*arguments)
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(TransactionalWriter, "write", write_then_die)
        redrive()
    redrive()
    assert values(broker, line.input, 1) == [b"once"]
