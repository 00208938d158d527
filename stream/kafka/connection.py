"""Where the brokers are and how to prove who we are, in the form that aiokafka's clients take."""

import logging
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiokafka.abc import AbstractTokenProvider

from fraudscore.model.errors import FraudscoreError, UsageError

# aiokafka logs every retry as an error. What a user must know is raised, so print those only on request.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
HOST = r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])"
ADDRESS = re.compile(rf"{HOST}(?::(?P<port>\d{{1,5}}))?", re.ASCII)
REGISTRY_URL = re.compile(rf"https?://{ADDRESS.pattern}(?:/[\w./%~-]*)?", re.ASCII)


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, the system's authorities are trusted. Verification can't be turned off."""

    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: str | None = field(default=None, repr=False)

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise FraudscoreError(f"can't read PEM certificates from {self.ca}: {error.strerror}") from None
        # Python's strict mode refuses authorities with no key usage, such as Strimzi's, which Java accepts.
        # The chain, its dates and the host name are checked either way.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.certificate is None:
            return context
        try:
            # With no password at all, OpenSSL would wait at a prompt.
            context.load_cert_chain(self.certificate, self.key, self.key_password or "")
        except OSError as error:
            raise FraudscoreError(
                f"can't use the certificate {self.certificate} and key {self.key or self.certificate}: "
                f"{error.strerror}. They must be a pair in PEM form, and an encrypted key needs "
                "FRAUDSCORE_SSL_KEY_PASSWORD"
            ) from None
        return context


@dataclass(frozen=True)
class Sasl:
    """A user name and password, or for OAUTHBEARER a source of tokens."""

    mechanism: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tokens: AbstractTokenProvider | None = None

    def __post_init__(self) -> None:
        if self.mechanism not in MECHANISMS:
            raise UsageError(f"--sasl-mechanism must be one of {', '.join(MECHANISMS)}")
        if self.mechanism == "OAUTHBEARER":
            if self.tokens is None:
                raise UsageError("OAUTHBEARER needs --oauth-provider or --oauth-token-file")
        elif not self.username or not self.password:
            raise UsageError(
                f"{self.mechanism} needs --sasl-username, and a password in FRAUDSCORE_SASL_PASSWORD "
                "or --sasl-password-file"
            )


@dataclass(frozen=True)
class SchemaRegistry:
    """Where the schemas of Avro records are kept."""

    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: Tls = Tls()

    def __post_init__(self) -> None:
        if not _is_sound(REGISTRY_URL.fullmatch(self.url)):
            raise UsageError("--schema-registry must be one http:// or https:// URL, with no password in it")
        if bool(self.username) != bool(self.password):
            raise UsageError("--schema-registry-username and FRAUDSCORE_SCHEMA_REGISTRY_PASSWORD go together")


@dataclass(frozen=True)
class Connection:
    """`broker` is one HOST:PORT, or several with commas between them."""

    broker: str
    tls: Tls | None = None
    sasl: Sasl | None = None
    registry: SchemaRegistry | None = None

    def __post_init__(self) -> None:
        if not all(_is_sound(ADDRESS.fullmatch(server)) for server in self.servers):
            # The value isn't shown, since a URL may hold a password.
            raise UsageError("--broker must be HOST:PORT, or several of them with commas between")

    @property
    def servers(self) -> list[str]:
        return [server.strip().removeprefix("kafka://") for server in self.broker.split(",")]

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    def security(self) -> dict[str, Any]:
        """Keyword arguments for TLS and SASL. Each call reads the certificate files anew."""
        arguments: dict[str, Any] = {"security_protocol": self.protocol}
        if self.tls:
            arguments["ssl_context"] = self.tls.context()
        if self.sasl:
            arguments |= {
                "sasl_mechanism": self.sasl.mechanism,
                "sasl_plain_username": self.sasl.username,
                "sasl_plain_password": self.sasl.password,
                "sasl_oauth_token_provider": self.sasl.tokens,
            }
        return arguments

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for aiokafka's consumer, producer or admin client."""
        return {"bootstrap_servers": self.servers, "client_id": "fraudscore", **self.security()}


def _is_sound(address: re.Match[str] | None) -> bool:
    return address is not None and int(address["port"] or 0) < 2**16
