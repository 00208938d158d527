"""What a record's value holds: JSON, or Avro in the Confluent wire format.

That format is a zero byte, the schema's id in four bytes, and the body. No JSON text starts with a zero
byte, so each record shows which it is, and a topic may hold both while its producers change over.
"""

import asyncio
import struct
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fraudscore.model.arrays import Ints
from fraudscore.model.errors import UsageError
from fraudscore.model.events.batch import Cause, Problem, Problems
from fraudscore.model.events.json_fields import MAX_EVENT_BYTES
from fraudscore.stream.kafka.avro.conversion import VERDICT_SCHEMA, AvroReader, Unreadable, encode_verdict
from fraudscore.stream.kafka.avro.schema_registry import Reference, Registered, RegistryClient
from fraudscore.stream.kafka.connection import SchemaRegistry
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.waiting import together

FRAME = struct.Struct(">BI")
SETTLING_SECONDS = 1.0
MAX_REFERENCES = 100
MAX_MISSING_IDS = 10_000
LOOKUPS_AT_ONCE = 4

_NO_REGISTRY = Problem(
    Cause.INVALID_JSON, "it starts with a zero byte; if it is Avro, give --schema-registry"
)
_TOO_LARGE = Problem(Cause.TOO_LARGE, f"it is over {MAX_EVENT_BYTES:,} bytes")

Reading = Callable[[bytes], bytes] | Problem


class Codec:
    """Await `prepare` before converting each batch. With `avro_topic`, verdicts are Avro for that topic."""

    def __init__(
        self, registry: SchemaRegistry | None = None, avro_topic: str | None = None, *, topic: str = ""
    ) -> None:
        if avro_topic and not registry:
            raise UsageError("--verdict-format avro needs --schema-registry")
        self._client = RegistryClient(registry) if registry else None
        self._topic, self._avro_topic = topic, avro_topic
        self._verdict_frame = b""
        self._readings: dict[int, Reading] = {}
        self._missing: set[int] = set()

    async def prepare(self, records: Records | Blobs) -> None:
        """Fetch the schemas that these values need. While the registry is down, this waits."""
        if self._client is None:
            return
        if self._avro_topic and not self._verdict_frame:
            schema_id = await self._client.register(f"{self._avro_topic}-value", VERDICT_SCHEMA)
            self._verdict_frame = FRAME.pack(0, schema_id)
        values = records.values if isinstance(records, Records) else records
        wanted = set(np.unique(_framed(values)[1]).tolist()) - self._readings.keys()
        missing = await self._learn(self._client, wanted)
        if newly_missing := missing - self._missing:
            # A schema registered a moment ago may not have reached the node that answered.
            await asyncio.sleep(SETTLING_SECONDS)
            await self._learn(self._client, newly_missing)
            self._missing = missing | (self._missing if len(self._missing) < MAX_MISSING_IDS else set())

    def to_json(self, values: Blobs) -> tuple[Blobs, Problems]:
        """The values with Avro turned into JSON. One that can't be read becomes null, and has a problem."""
        rows, ids = _framed(values)
        if not len(rows):
            return values, {}
        texts, problems = values.tolist(), {}
        for row, schema_id in zip(rows.tolist(), ids.tolist(), strict=True):
            text = self._read(schema_id, texts[row] or b"")
            if isinstance(text, Problem):
                texts[row], problems[row] = None, text
            else:
                texts[row] = text
        return Blobs.of(texts), problems

    def from_json(self, verdicts: Blobs) -> Blobs:
        """The verdicts in the format that was asked for."""
        if not self._avro_topic:
            return verdicts
        assert self._verdict_frame, "prepare was not awaited"
        return Blobs.of([self._verdict_frame + encode_verdict(text or b"") for text in verdicts.tolist()])

    async def readable(self, records: Records) -> Records:
        """The records with JSON values, for readers that pass over bad ones."""
        await self.prepare(records.values)
        if self._client is None:
            return records
        return replace(records, values=self.to_json(records.values)[0])

    def _read(self, schema_id: int, value: bytes) -> bytes | Problem:
        if self._client is None:
            return _NO_REGISTRY
        if len(value) > MAX_EVENT_BYTES:
            return _TOO_LARGE
        reading = self._readings.get(schema_id)
        if reading is None:
            return Problem("unknown_schema", f"the registry has no schema with id {schema_id}")
        try:
            return reading if isinstance(reading, Problem) else reading(value[FRAME.size :])
        except Unreadable as error:
            return Problem("invalid_avro", str(error))

    async def _learn(self, client: RegistryClient, ids: set[int]) -> set[int]:
        """Returns the ids that the registry doesn't have."""
        # Ids are signed for the registry, which answers a larger one with a bare 404.
        waiting = (schema_id for schema_id in ids if schema_id < 2**31)

        async def look_up() -> None:
            for schema_id in waiting:
                if found := await client.by_id(schema_id):
                    try:
                        self._readings[schema_id] = await _reading(client, found)
                    except Unreadable as error:
                        self._readings[schema_id] = Problem("unsupported_schema", str(error))

        # That an id is missing can't be remembered: it may be the next one that the registry gives out.
        await together(look_up() for _ in range(min(len(ids), LOOKUPS_AT_ONCE)))
        return ids - self._readings.keys()


def _framed(values: Blobs) -> tuple[Ints, Ints]:
    """The rows in the wire format, and their schemas' ids."""
    data, starts, sizes = values.arrays
    rows = np.flatnonzero(sizes >= FRAME.size)
    rows = rows[data[starts[rows]] == 0]
    ids = data[starts[rows, None] + np.arange(1, FRAME.size)].view(">u4")
    return rows, ids.ravel().astype(np.int64)


async def _reading(client: RegistryClient, found: Registered) -> Reading:
    if found.schema_type == "JSON":
        return bytes
    if found.schema_type not in (None, "AVRO"):
        raise Unreadable("its schema is neither Avro nor JSON")
    seen: set[Reference] = set()
    referred: list[str] = []

    async def gather(schema: Registered) -> None:
        for reference in schema.references or ():
            if reference in seen:
                continue
            seen.add(reference)
            if len(seen) > MAX_REFERENCES or not (other := await client.by_reference(reference)):
                raise Unreadable(f"its schema refers to one that is missing, or to over {MAX_REFERENCES}")
            await gather(other)
            referred.append(other.schema)

    await gather(found)
    return AvroReader(found.schema, referred).to_json
