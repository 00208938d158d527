import json

import polars as pl
import pytest

from tests.kafka.clients import produce, read_committed
from tests.stream.examples import by_id, keyed, published, saved
from tests.stream.worker.running import card_model, summaries, transactions


@pytest.fixture
def send(cli, line):
    return lambda path, topic=line.input, *options, **checks: cli(
        "send", path, "--topic", topic, *options, **checks
    )


def write_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def test_cards_are_keys_and_go_in_order_where_the_java_client_puts_them(
    broker, line, new_topic, send, tmp_path
):
    events, reference = transactions(500), new_topic("reference", 3)
    assert "sent 500 events" in send(write_lines(tmp_path / "events.jsonl", events)).stdout
    produce(broker, reference, keyed(events))

    def places(topic):
        return {
            (m.partition(), m.offset()): (m.key(), json.loads(m.value()))
            for m in read_committed(broker, topic, 500)
        }

    assert places(line.input) == places(reference)


def test_without_cards_the_id_is_the_key_and_a_missing_topic_is_made(broker, line, send, tmp_path):
    send(write_lines(tmp_path / "events.jsonl", summaries(50)), line.output, "--partitions", 2)
    messages = read_committed(broker, line.output, 50)
    assert {message.partition() for message in messages} == {0, 1}
    assert all(message.key().decode() == json.loads(message.value())["id"] for message in messages)


def test_a_table_sent_through_a_worker_gets_the_verdicts_of_score(broker, line, send, cli, tmp_path):
    table, model = tmp_path / "events.csv", saved(card_model(), tmp_path)
    pl.DataFrame(transactions(500)).write_csv(table)
    line.start_worker(model)
    send(table)
    assert published(read_committed(broker, line.output, 500)) == by_id(
        cli("score", model, table).stdout.splitlines()
    )


def test_a_bad_row_is_left_out_and_shows_in_the_status(broker, line, send, tmp_path):
    rows = [
        "id,card,time,location,amount",
        "1,c,2026-03-01,m,5",
        "2,c,2026-03-01,m,lots",
        "3,c,2026-03-01,m,6",
    ]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    done = send(tmp_path / "events.csv", status=3)
    assert "left out 1" in done.stdout and "line 3" in done.stderr
    assert set(published(read_committed(broker, line.input, 2))) == {1, 3}


def test_batches_keep_to_the_topics_size_limit(broker, line, new_topic, send, tmp_path):
    small = new_topic("small", config={"max.message.bytes": "1000"})
    events = summaries(200)
    events[7]["note"] = "x" * 1000
    done = send(write_lines(tmp_path / "events.jsonl", events), small, "--all-columns", status=3)
    assert "event 8 " in done.stderr and "max.message.bytes" in done.stderr
    assert len(read_committed(broker, small, 199)) == 199


def test_a_file_that_cannot_be_read_makes_no_topic(broker, line, send, cli, tmp_path):
    assert "absent.csv" in send(tmp_path / "absent.csv", line.output, status=1).stderr
    assert "doesn't exist" in cli("watch", "--topic", line.output, status=1).stderr
