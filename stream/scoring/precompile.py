"""Loading the compiled loops before the first event, which would otherwise wait a second or more for them."""

from dataclasses import replace

import numpy as np

from fraudscore.model.features.cards.changelog import StoredCardState
from fraudscore.model.features.entities.state import EntityState
from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.records.building import BatchBuilder
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.kafka.records.headers import encode_headers
from fraudscore.stream.kafka.records.reading import RecordReader
from fraudscore.stream.scoring.outbox import Outbox
from fraudscore.stream.scoring.step import Step

_EVENT = b'{"id": 1, "card": 1, "time": "2026-01-01T00:00:00Z", "location": 1, "amount": 1, "amounts": {}}'
_HEADERS = encode_headers([("traceparent", b"")])  # Dead letters need the loop that passes it on.


def precompile(step: Step, stateful: bool) -> None:
    """Take a made-up event from a batch to a verdict, and throw it away."""
    step = replace(step, codec=Codec(), placement=None)
    builder, reader = BatchBuilder("", 2), RecordReader()
    builder.add(Blobs.of([b"1"]), Blobs.of([_EVENT]), Blobs.of([_HEADERS]))
    reader.add(0, builder.take()[0].encode(), 0)
    records, state = reader.finish(), StoredCardState() if stateful else None
    decoded, entities = step.read(records), EntityState()
    if step.entities:
        entities.observe(replace(decoded.events, problems={}, entities={"": np.ones(1, np.uint64)}))
        entities.forget([0])
    scored = step.score(records, state, replace(decoded, entities=entities))
    step.publish("", records, scored, Outbox(builder, builder))
    if state is not None:
        state.changes()
