"""One connection to one broker, and a plain account of why it failed.

aiokafka's clients log the cause of a failed start and raise only "Unable to bootstrap", so every command
first connects from here.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from fraudscore.model.errors import FraudscoreError
from fraudscore.stream.kafka.connection import Connection
from fraudscore.stream.kafka.oauth import TokenError
from fraudscore.stream.waiting import cancel

CONNECT_SECONDS = 5
REQUEST_SECONDS = 30


class ConnectError(FraudscoreError):
    """A broker can't be reached, or refuses us."""


@asynccontextmanager
async def connect(connection: Connection, servers: Sequence[str] = ()) -> AsyncIterator[AIOKafkaConnection]:
    """Connect to whichever of `servers` (by default, the connection's own) answers first."""
    hosts = collect_hosts(list(servers or connection.servers), randomize=False)
    links = [
        AIOKafkaConnection(
            host,
            port,
            client_id="fraudscore",
            request_timeout_ms=REQUEST_SECONDS * 1000,
            **connection.security(),
        )
        for host, port, _ in hosts
    ]
    attempts = [asyncio.create_task(_open(link, connection)) for link in links]
    try:
        link = await _first_open(attempts)
        try:
            yield link
        except errors.KafkaConnectionError, TimeoutError:
            raise ConnectError(f"the broker at {link.host}:{link.port} stopped answering") from None
    finally:
        await cancel(attempts)
        for each in links:
            each.close()


async def _first_open(attempts: list[asyncio.Task[AIOKafkaConnection]]) -> AIOKafkaConnection:
    failures = []
    for attempt in asyncio.as_completed(attempts):
        try:
            return await attempt
        except ConnectError as error:
            failures.append(str(error))
    raise ConnectError("; ".join(dict.fromkeys(failures)))


async def _open(link: AIOKafkaConnection, connection: Connection) -> AIOKafkaConnection:
    greeted = False
    try:
        # A token provider may itself take a while, as when it assumes a cloud role.
        slow = connection.sasl is not None and connection.sasl.tokens is not None
        async with asyncio.timeout(CONNECT_SECONDS * (3 if slow else 1)):
            await link.connect()
            greeted = True
            # A missing login or a refused OAuth token shows only at the first real request.
            if not (await link.send(MetadataRequest([]))).brokers:
                raise errors.KafkaConnectionError
    except TokenError as error:
        raise ConnectError(error.args[0]) from None
    except (OSError, errors.KafkaError) as error:
        cause = (
            _refusal(connection)
            if greeted and not isinstance(error, TimeoutError)
            else _cause(error, connection)
        )
        raise ConnectError(f"can't connect to the broker at {link.host}:{link.port}: {cause}") from None
    return link


def _refusal(connection: Connection) -> str:
    if connection.sasl is None:
        return "it wants a SASL login. Give --sasl-mechanism and its credentials"
    return "authentication failed: it refused the OAuth token" if connection.sasl.tokens else "it hung up"


def _cause(error: Exception, connection: Connection) -> str:
    sasl = connection.sasl
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its TLS certificate can't be verified ({error.verify_message.rstrip('.')}). "
            "It must name this host, and be signed by a system authority or the one in --ssl-ca"
        )
    if sasl and isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"it doesn't offer the SASL mechanism {sasl.mechanism}. Check --sasl-mechanism"
    if isinstance(error, errors.IllegalSaslStateError):
        return "this port doesn't take a SASL login"
    if sasl and isinstance(error, errors.SaslAuthenticationFailed):
        refused = "the OAuth token" if sasl.tokens else "the user name or password"
        return f"authentication failed: it refused {refused} ({sasl.mechanism})"
    if isinstance(error, socket.gaierror):
        return "no such host"
    if isinstance(error, TimeoutError):
        return f"no answer to {connection.protocol}. Check the address and --security-protocol"
    if not isinstance(error, errors.KafkaError | ssl.SSLError | ConnectionResetError | BrokenPipeError):
        number = getattr(error, "errno", None)
        return os.strerror(number).lower() if number else "it is unreachable"
    if connection.tls:
        return (
            "the TLS handshake failed. The port may not speak TLS (--security-protocol), "
            "or may want a client certificate that it trusts (--ssl-certificate)"
        )
    return "it hung up. The port may want TLS (--security-protocol, --ssl-ca), or may not be Kafka's"
