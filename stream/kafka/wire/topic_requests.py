"""Requests that tell topics by their ids (KIP-516), which aiokafka lacks.

These classes extend aiokafka's protocol layer, which is not a public interface.
"""

from io import BytesIO
from typing import Any

from aiokafka.protocol.abstract import AbstractType
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactBytes,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
)

_TEXT = CompactString("utf-8")


class _TopicId(AbstractType[str | None]):
    """In hexadecimal. Kafka writes zeros for none."""

    @classmethod
    def encode(cls, value: str | None) -> bytes:
        return bytes.fromhex(value) if value else bytes(16)

    @classmethod
    def decode(cls, data: BytesIO) -> str | None:
        return raw.hex() if any(raw := data.read(16)) else None


_PARTITION = (
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
)
_TOPIC = (
    ("error_code", Int16),
    ("topic", _TEXT),
    ("id", _TopicId),
    ("internal", Boolean),
    ("partitions", CompactArray(*_PARTITION, tagged_fields=())),
    ("operations", Int32),
)


class _MetadataResponse(Response):
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(
                ("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=()
            ),
        ),
        ("cluster", _TEXT),
        ("controller", Int32),
        ("topics", CompactArray(*_TOPIC, tagged_fields=())),  # What follows is left unread.
    )


class _Metadata(RequestStruct):
    API_KEY, API_VERSION = 3, 10
    RESPONSE_TYPE = _MetadataResponse
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _TopicId), ("topic", _TEXT), tagged_fields=())),
        ("create", Boolean),
        ("cluster_operations", Boolean),
        ("topic_operations", Boolean),
        tagged_fields=(),
    )


class TopicFacts(Request[MetadataRequest_v4 | _Metadata]):
    """Asks for topics' ids and leaders. Version 4, for Kafka before 2.8, has no ids or epochs."""

    API_KEY = 3

    def __init__(self, *topics: str) -> None:
        self._topics = topics

    def build(self, request_struct_class: type[RequestStruct]) -> RequestStruct:
        if request_struct_class is _Metadata:
            return _Metadata([(None, topic) for topic in self._topics], False, False, False)
        return request_struct_class(self._topics, False)


def _by_id(*partition: tuple[str, Any]) -> tuple[str, Any]:
    partitions = CompactArray(("partition", Int32), *partition, tagged_fields=())
    return "topics", CompactArray(("id", _TopicId), ("partitions", partitions), tagged_fields=())


class _FetchResponse(Response):
    API_KEY, API_VERSION = 1, 13
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("error_code", Int16),
        ("session", Int32),
        _by_id(
            ("error_code", Int16),
            *((name, Int64) for name in ("high_watermark", "stable_end", "oldest")),
            ("aborted", CompactArray(("producer", Int64), ("first", Int64), tagged_fields=())),
            ("preferred_replica", Int32),
            ("batches", CompactBytes),
        ),
        tagged_fields=(),
    )


class _Fetch(RequestStruct):
    API_KEY, API_VERSION = 1, 13
    RESPONSE_TYPE = _FetchResponse
    SCHEMA = Schema(
        *((name, Int32) for name in ("replica", "wait_ms", "min_bytes", "max_bytes")),
        ("committed_only", Int8),
        ("session", Int32),
        ("session_epoch", Int32),
        _by_id(
            ("leader_epoch", Int32),
            ("offset", Int64),
            ("last_epoch", Int32),
            ("oldest", Int64),
            ("max_bytes", Int32),
        ),
        ("forgotten", CompactArray(_TopicId)),
        ("rack", _TEXT),
        tagged_fields=(),
    )


class Fetch(FetchRequest):
    """From Kafka 3.1 on it names the topic by its id, so a later topic of that name can't answer."""

    def __init__(
        self, topic: str, topic_id: str | None, wanted: list[tuple[int, int, int]], wait_ms: int,
        max_bytes: int, committed_only: bool = True,
    ) -> None:  # fmt: skip
        """`wanted` has a number, an offset and a limit in bytes for each partition."""
        self._limits = wait_ms, 1, max_bytes, int(committed_only)
        self._id, self._wanted = topic_id, wanted
        super().__init__(*self._limits, [(topic, wanted)])

    def prepare(self, versions: dict[int, tuple[int, int]]) -> Any:
        oldest, newest = versions.get(self.API_KEY, (0, 0))
        if self._id is None or not oldest <= _Fetch.API_VERSION <= newest:
            return super().prepare(versions)
        partitions = [(partition, -1, offset, -1, -1, size) for partition, offset, size in self._wanted]
        return _Fetch(-1, *self._limits, 0, -1, [(self._id, partitions)], [], "")
