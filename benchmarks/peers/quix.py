# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["quixstreams==3.28.*", "msgspec"]
# ///
"""An exactly-once Quix Streams application. It has its own environment.

It pins a confluent-kafka that has no wheel for Python 3.14 or later.

Arguments: MODEL BROKER INPUT OUTPUT DEAD_LETTER GROUP STATE_FOLDER
"""

import gc
import sys
from typing import Any

import msgspec
from quixstreams import Application, State, message_context  # type: ignore[import-not-found]

from benchmarks.peers.cards import Cards
from benchmarks.peers.exported import Exported, dead_letter_headers, summary_decoder


def main(path: str, broker: str, source: str, output: str, dead: str, group: str, state_folder: str) -> None:
    model = Exported.read(path)
    app = Application(
        broker,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.5,
        state_dir=state_folder,
        loglevel="WARNING",
        broker_availability_timeout=0,
        consumer_extra_config={"fetch.queue.backoff.ms": 5},
        producer_extra_config={"linger.ms": 50},
    )
    verdicts, dead_letters = (app.topic(name, value_serializer="bytes") for name in (output, dead))
    frame = app.dataframe(app.topic(source, value_deserializer="bytes"))
    clusters = [location.cluster for location in model.locations]
    decode_summary = summary_decoder(len(clusters)).decode
    cards = Cards(model)

    def reject(value: bytes, headers: Any, error: Exception) -> bytes:
        place = message_context()
        headers.extend(dead_letter_headers(error, place.topic, place.partition, place.offset).items())
        return value

    def score_summary(value: bytes, key: bytes, time: int, headers: Any) -> bytes:
        try:
            event = decode_summary(value)
        except msgspec.DecodeError as error:
            return reject(value, headers, error)
        sums = [0.0] * len(model.curves)
        for cluster, amount in zip(clusters, event.amounts, strict=False):
            sums[cluster] += amount
        return msgspec.json.encode(model.verdict(event.id, sums))

    def score_transaction(value: bytes, key: bytes, time: int, headers: Any, state: State) -> bytes:
        try:
            event = cards.decode(key, value)
        except msgspec.DecodeError as error:
            return reject(value, headers, error)
        features, history = cards.features(event, state.get_bytes("history"))
        state.set_bytes("history", history)
        return msgspec.json.encode(model.verdict(event.id, features))

    frame = frame.set_headers(lambda *_: [])
    frame = frame.apply(
        score_transaction if model.transactions else score_summary, metadata=True, stateful=model.transactions
    )
    frame.to_topic(lambda value, key, time, headers: dead_letters if headers else verdicts)
    gc.freeze()
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
