"""What a record's value holds: JSON, or Avro in the Confluent wire format.

Confluent's own deserializer takes over twice as long for each event, and can't wait out an outage.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from fraudscore.model.errors import UsageError
from fraudscore.model.events.batch import Cause, Problem, Problems
from fraudscore.model.events.json_fields import MAX_EVENT_BYTES
from fraudscore.stream.kafka.avro.conversion import AvroReader, Unreadable
from fraudscore.stream.kafka.avro.framing import ID_BYTES, framed_values, id_frame, schema_named
from fraudscore.stream.kafka.avro.schema_registry import Reference, Registered, RegistryClient
from fraudscore.stream.kafka.avro.verdicts import VERDICT_SCHEMA, encode_verdict
from fraudscore.stream.kafka.connection import SchemaRegistry
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.waiting import together

SETTLING_SECONDS = 1.0
MAX_REFERENCES = 100
MAX_MISSING_IDS = 10_000
LOOKUPS_AT_ONCE = 4

_RAW = ('"bytes"', '{"type":"bytes"}')  # Confluent's serializers write a value of this type as it is.
_NO_REGISTRY = Problem(
    Cause.INVALID_JSON, "it starts with a zero or one byte; if it is Avro, give --schema-registry"
)
_TOO_LARGE = Problem(Cause.TOO_LARGE, f"it is over {MAX_EVENT_BYTES:,} bytes")

type Reading = Callable[[bytes], bytes] | Problem


class Codec:
    """Await `prepare` before converting each batch. With `avro_topic`, verdicts are Avro for that topic.

    `topic` is the one that is read. Each context of a registry has its own ids, and the topic says which.
    """

    def __init__(
        self, registry: SchemaRegistry | None = None, avro_topic: str | None = None, *, topic: str = ""
    ) -> None:
        if avro_topic and not registry:
            raise UsageError("--verdict-format avro needs --schema-registry")
        self._client = RegistryClient(registry) if registry else None
        self._topic, self._avro_topic = topic, avro_topic
        self._verdict_frame = b""
        self._readings: dict[bytes, Reading] = {}
        self._missing: set[bytes] = set()

    async def prepare(self, records: Records) -> None:
        """Fetch the schemas that these values need. While the registry is down, this waits."""
        if self._client is None:
            return
        if self._avro_topic and not self._verdict_frame:
            schema_id = await self._client.register(f"{self._avro_topic}-value", VERDICT_SCHEMA)
            self._verdict_frame = id_frame(schema_id)
        wanted = set(framed_values(records, headers=True).frames.values()) - self._readings.keys()
        missing = await self._learn(self._client, wanted)
        if newly_missing := missing - self._missing:
            # A schema registered a moment ago may not have reached the node that answered.
            await asyncio.sleep(SETTLING_SECONDS)
            await self._learn(self._client, newly_missing)
            self._missing = missing | (self._missing if len(self._missing) < MAX_MISSING_IDS else set())

    def to_json(self, records: Records) -> tuple[Blobs, Problems]:
        """The values with Avro turned into JSON. One that can't be read becomes null, and has a problem."""
        framed = framed_values(records, headers=self._client is not None)
        if not framed.frames:
            return records.values, {}
        texts, problems = framed.bodies.tolist(), {}
        for row, frame in framed.frames.items():
            text = self._read(frame, texts[row] or b"")
            if not isinstance(text, Problem):
                texts[row] = text
            # A step that turns Avro into JSON may pass the old header on.
            elif not (texts[row] and records.values.data[records.values.starts[row]] == ord("{")):
                texts[row], problems[row] = None, text
        return Blobs.of(texts), problems

    def from_json(self, verdicts: Blobs) -> Blobs:
        """The verdicts in the format that was asked for."""
        if not self._avro_topic:
            return verdicts
        assert self._verdict_frame, "prepare was not awaited"
        return Blobs.of([self._verdict_frame + encode_verdict(text or b"") for text in verdicts.tolist()])

    async def readable(self, records: Records) -> Records:
        """The records with JSON values, for readers that pass over bad ones."""
        await self.prepare(records)
        if self._client is None:
            return records
        return replace(records, values=self.to_json(records)[0])

    def _read(self, frame: bytes, body: bytes) -> bytes | Problem:
        if self._client is None:
            return _NO_REGISTRY
        if len(body) > MAX_EVENT_BYTES:
            return _TOO_LARGE
        reading = self._readings.get(frame)
        if reading is None:
            name = schema_named(frame) or int.from_bytes(frame[1:ID_BYTES])
            return Problem("unknown_schema", f"the registry has no schema with id {name}")
        try:
            return reading if isinstance(reading, Problem) else reading(body)
        except Unreadable as error:
            return Problem("invalid_avro", str(error))

    async def _learn(self, client: RegistryClient, frames: set[bytes]) -> set[bytes]:
        """Returns the frames whose schema the registry doesn't have."""
        waiting = iter(frames)

        async def look_up() -> None:
            for frame in waiting:
                name = schema_named(frame)
                if name is not None and (found := await client.by_id(name, self._topic)):
                    try:
                        self._readings[frame] = await _reading(client, found)
                    except Unreadable as error:
                        self._readings[frame] = Problem("unsupported_schema", str(error))

        # That an id is missing can't be remembered: it may be the next one that the registry gives out.
        await together(look_up() for _ in range(min(len(frames), LOOKUPS_AT_ONCE)))
        return frames - self._readings.keys()


async def _reading(client: RegistryClient, found: Registered) -> Reading:
    if found.schema_type == "JSON" or "".join(found.schema.split()) in _RAW:
        return bytes
    if found.schema_type not in (None, "AVRO"):
        raise Unreadable("its schema is neither Avro nor JSON")
    seen: set[Reference] = set()
    referred: list[str] = []

    async def gather(schema: Registered) -> None:
        for reference in schema.qualified_references():
            if reference in seen:
                continue
            seen.add(reference)
            if len(seen) > MAX_REFERENCES or not (other := await client.by_reference(reference)):
                raise Unreadable(f"its schema refers to one that is missing, or to over {MAX_REFERENCES}")
            await gather(other)
            referred.append(other.schema)

    await gather(found)
    return AvroReader(found.schema, referred).to_json
