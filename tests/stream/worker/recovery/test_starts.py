"""Groups whose offsets can't be trusted. tests/faults has those that go on from their bookmarks."""

import pytest

from fraudscore.stream.kafka.wire.offsets import Group
from fraudscore.stream.worker.committer import Note
from tests.kafka import clients
from tests.stream.kafka.wire.test_writer import with_writer
from tests.stream.logins import variables
from tests.stream.worker.running import Pipeline, card_model, expected, summaries, summary_model, transactions

MODEL, EVENTS = summary_model(), summaries(50)


@pytest.fixture
def unbookmarked(secured, tmp_path, monkeypatch):
    """A pipeline whose worker has every right but to its bookmarks, and the options that log it in."""

    def new_topic(label, partitions):
        return clients.create_topic(secured.broker, clients.unique(label))

    line = Pipeline(secured.broker, new_topic, tmp_path, 1)
    line.group = clients.unique("a")  # Its own topics are resumed before the input.
    own = [clients.create_topic(secured.broker, f"{line.group}-{name}") for name in ("by-card", "card-state")]
    rights = [("TOPIC", line.input, "READ"), ("GROUP", line.group, "READ")]
    rights += [("TOPIC", topic, operation) for topic in own for operation in ("READ", "WRITE")]
    rights += [("TOPIC", topic, "WRITE") for topic in (line.output, line.dead_letter)]
    secured.grant("worker", [*rights, ("TRANSACTIONAL_ID", f"{line.group}-*", "WRITE")])
    for name, value in variables(secured, "plain", sasl_username="worker").items():
        monkeypatch.setenv(name, value)
    return line, ("--broker", variables(secured, "plain")["FRAUDSCORE_BROKER"])


def test_with_no_right_to_bookmarks_a_new_group_starts_with_repartition(unbookmarked, saved):
    (line, login), events = unbookmarked, transactions(50)
    line.send(events)
    with line.worker(saved(card_model()), *login, "--repartition"):
        assert line.verdicts(50) == expected(card_model(), events)


def test_with_no_right_to_bookmarks_a_new_group_starts_and_a_lost_one_stops(secured, unbookmarked, saved):
    line, login = unbookmarked
    line.send(EVENTS)
    with line.worker(saved(MODEL), *login):
        assert line.verdicts(50) == expected(MODEL, EVENTS)
    clients.delete_group(secured.broker, line.group)
    with line.worker(saved(MODEL), *login) as worker:
        assert worker.ended() == 1 and "has no offsets, but topic" in worker.log
    assert len(line.messages(50)) == 50


def test_offsets_from_another_topic_of_that_name_are_refused(pipeline, saved):
    pipeline.send(EVENTS)
    group, copied = Group(pipeline.group), {(pipeline.input, 0): Note(topic_id="ab" * 16).at(5)}
    with_writer(pipeline.broker, pipeline.input, lambda writer: writer.commit([], group, copied), group)
    with pipeline.worker(saved(MODEL)) as worker:
        assert worker.ended() == 1 and "committed in another topic named" in worker.log
    assert not pipeline.messages(0)
