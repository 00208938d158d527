import asyncio
import json

from fraudscore.stream.kafka.avro.codec import Codec
from fraudscore.stream.kafka.connection import SchemaRegistry
from tests.stream.kafka.records.examples import records_of


def record_of(name="Event", **types):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types.items()]}


def convert(url, values, headers=None, topic="events", **login):
    """Each value's event, or its problem."""
    codec = Codec(url and SchemaRegistry(url, **login), topic=topic)
    records = records_of(values, headers=headers)
    asyncio.run(codec.prepare(records))
    texts, problems = codec.to_json(records)
    return [problems.get(row) or (text and json.loads(text)) for row, text in enumerate(texts.tolist())]
