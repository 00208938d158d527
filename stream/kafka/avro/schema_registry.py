"""A client for the Confluent Schema Registry API. Through an outage it waits, so no good event is refused."""

import asyncio
import base64
import http.client
import logging
import re
import time
import urllib.request
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from uuid import UUID

import msgspec

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.connection import SchemaRegistry

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
LONGEST_PAUSE_SECONDS = 2.0
REMINDER_SECONDS = 30
MAX_ANSWER_BYTES = 4 << 20
MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
# The registry's own codes for a missing subject, version and schema. A bare 404 is a wrong URL or a proxy.
NOT_FOUND = (40401, 40402, 40403)
REFUSED = (409, 422)
_CONTEXT = re.compile(r":\.[^:]+:")
_LAST_ID = 2**31 - 1


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class Registered(msgspec.Struct, frozen=True, rename="camel"):
    """A schema as the registry keeps it."""

    schema: str
    schema_type: str | None = None
    references: tuple[Reference, ...] | None = None
    subject: str | None = None

    def qualified_references(self) -> list[Reference]:
        """A reference that names no context is to one in this schema's own."""
        context = found[0] if (found := _CONTEXT.match(self.subject or "")) else ""
        return [
            each if _CONTEXT.match(each.subject) else Reference(context + each.subject, each.version)
            for each in self.references or ()
        ]


class _Id(msgspec.Struct):
    id: int


class _Failure(msgspec.Struct):
    error_code: int = 0
    message: str = ""


class _Outage(Exception):
    """No usable answer, for a cause that may pass or be put right."""


class RegistryClient:
    def __init__(self, registry: SchemaRegistry) -> None:
        self._registry = registry
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=registry.tls.context())
        )

    async def by_id(self, schema_id: int | UUID, topic: str = "") -> Registered | None:
        """None if the registry says that it has no such schema. It looks first where `topic` has that id."""
        query = f"?subject={quote(topic)}-value" if topic else ""
        if isinstance(schema_id, int):
            return await self._ask(f"/schemas/ids/{schema_id}{query}", Registered)
        # A registry without GUIDs gives the same bare 404 as a wrong URL. Only the first answers for an id.
        await self.by_id(_LAST_ID, topic)
        return await self._ask(f"/schemas/guids/{schema_id}", Registered, optional=True)

    async def by_reference(self, reference: Reference) -> Registered | None:
        """Events outlive a schema's soft deletion."""
        path = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}?deleted=true"
        return await self._ask(path, Registered)

    async def register(self, subject: str, schema: Any) -> int:
        """The schema's id. Looking it up first lets a user with no right to write use one that is there."""
        body = msgspec.json.encode({"schema": msgspec.json.encode(schema).decode()})
        path = f"/subjects/{quote(subject, safe='')}"
        found = await self._ask(path, _Id, body) or await self._ask(f"{path}/versions", _Id, body)
        if found is None:
            raise FraudscoreError(f"the schema registry would not create the subject {subject}")
        return found.id

    async def _ask(self, path: str, shape: type, body: bytes | None = None, optional: bool = False) -> Any:
        pause, warned_at = 0.1, None
        while True:
            try:
                answer = await asyncio.to_thread(self._request, path, shape, body, optional)
            except _Outage as outage:
                if warned_at is None or time.monotonic() - warned_at > REMINDER_SECONDS:
                    log.warning(
                        "paused until the schema registry at %s answers: %s", self._registry.url, outage
                    )
                    warned_at = time.monotonic()
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                continue
            if warned_at is not None:
                log.info("the schema registry answers again")
            return answer

    def _request(self, path: str, shape: type, body: bytes | None, optional: bool) -> Any:
        registry = self._registry
        headers = {"Accept": f"{MEDIA_TYPE}, application/json", "Content-Type": MEDIA_TYPE}
        request = urllib.request.Request(registry.url.rstrip("/") + path, body, headers)
        if registry.username:
            login = base64.b64encode(f"{registry.username}:{registry.password}".encode()).decode()
            # A redirect must not carry the password to another host.
            request.add_unredirected_header("Authorization", f"Basic {login}")
        try:
            try:
                with self._opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                    return msgspec.json.decode(response.read(MAX_ANSWER_BYTES), type=shape)
            except HTTPError as error:
                with error:
                    if optional and error.code == 404:
                        return None
                    return _missing(error, path, writing=body is not None)
        except msgspec.DecodeError:
            raise _Outage("its answer is not a schema registry's; check the URL") from None
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            raise _Outage(getattr(cause, "strerror", None) or type(cause).__name__) from None


def _missing(error: HTTPError, path: str, writing: bool) -> None:
    """Return if the error only means that there is no such schema."""
    if error.code in (401, 403):
        raise _Outage(
            f"it refused the login (HTTP {error.code}); check --schema-registry-username and password"
        )
    if error.code != 404 and not (writing and error.code in REFUSED):
        raise _Outage(f"HTTP {error.code}")
    failure = msgspec.json.decode(error.read(MAX_ANSWER_BYTES), type=_Failure)
    if error.code in REFUSED:
        raise FraudscoreError(
            f"the schema registry refused the verdicts' schema at {path}: {failure.message!r}"
        )
    if failure.error_code not in NOT_FOUND:
        raise _Outage("HTTP 404; check the URL")
