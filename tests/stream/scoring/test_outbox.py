"""A compacted topic refuses a record with no key, and deletes one with no value."""

import json

import numpy as np
import pytest

from fraudscore.model.events.batch import Problem
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.headers import decode_headers
from fraudscore.stream.kafka.records.reading import RecordReader
from fraudscore.stream.scoring.outbox import Outbox, original_keys
from tests.kafka import clients
from tests.stream.kafka.records.examples import records_of
from tests.stream.worker.running import expected, summaries, summary_model


def written(outbox):
    reader = RecordReader()
    for batch in outbox.take():
        reader.add(0, batch.encode(), 0)
    return reader.finish()


@pytest.mark.parametrize(("compacted", "key"), [(False, None), (True, b"in/3/1")])
def test_a_verdict_keeps_its_key_and_the_header_that_names_the_keys_schema(compacted, key):
    outbox = Outbox(BatchBuilder("out", 1, compacted=compacted), None)
    headers = [[("__key_schema_id", b"k"), ("__value_schema_id", b"v")], [], []]
    events = records_of([b""] * 3, [b"c9", None, b""], headers, partitions=3)
    outbox.add_verdicts("in", events, np.arange(3), Blobs.repeat(b"{}", 3))
    verdicts = written(outbox)
    assert verdicts.keys.tolist() == [b"c9", key, b""]
    assert decode_headers(verdicts.headers.filled()[0]) == [("__key_schema_id", b"k")]


def test_every_dead_letter_on_a_compacted_topic_has_a_key_and_a_value():
    outbox = Outbox(BatchBuilder("out", 1), BatchBuilder("dead", 1, 1000, compacted=True))
    events = records_of([b"a", None, bytes(2000), b"b", bytes(2000)], [b"c9", None, None, bytes(2000), b"c1"])
    outbox.add_dead_letters("in", events, dict.fromkeys(range(5), Problem("bad", "it is")))
    letters = written(outbox)
    assert letters.keys.tolist() == [b"c9", b"in/0/1", b"in/0/2", b"in/0/3", b"c1"]
    assert letters.values.tolist() == [b"a", b"", b"", b"", b""]
    assert original_keys(letters).tolist() == [b"c9", None, None, None, b"c1"]


def test_keyless_events_pass_through_compacted_topics(broker, pipeline, saved, cli):
    for topic in pipeline.output, pipeline.dead_letter:
        clients.create_topic(broker, topic, 2, {"cleanup.policy": "compact"})
    model, events = summary_model(), summaries(20)
    clients.produce(broker, pipeline.input, [*map(json.dumps, events), "not JSON"])
    with pipeline.worker(saved(model)):
        assert pipeline.verdicts(20) == expected(model, events)
        assert [letter.value() for letter in pipeline.dead_letters(1)] == [b"not JSON"]
    assert len({message.key() for message in pipeline.messages(20)}) == 20
    cli("redrive", "--broker", broker, "--dead-letter", pipeline.dead_letter, "--input", pipeline.input)
    assert {event.key() for event in clients.read_committed(broker, pipeline.input, 22)} == {None}
