"""The options of every command that talks to Kafka. Secrets come from the environment or from files."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fraudscore.model.errors import UsageError
lazy from fraudscore.stream.kafka.connection import PROTOCOLS, Connection, Sasl, SchemaRegistry, Tls
lazy from fraudscore.stream.kafka.oauth import Tokens


def _option(name: str, metavar: str, text: str) -> Any:
    variable = "FRAUDSCORE_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=text)


def _secret(variable: str) -> str | None:
    """A secret made with `echo` ends in a newline that is no part of it."""
    return os.environ.get(variable, "").rstrip("\r\n") or None


VerdictFormat = Annotated[
    Literal["json", "avro"], _option("verdict-format", "json|avro", "Avro needs --schema-registry.")
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME|offset:N", help="Where in the topic to begin. Times are ISO 8601.")
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME|offset:N", help="Where in the topic to end. This is left out.")
]


@dataclass(frozen=True, kw_only=True)
class KafkaOptions:
    broker: Annotated[
        str | None, _option("broker", "HOST:PORT", "A Kafka broker, or several with commas.")
    ] = None
    security_protocol: Annotated[
        str | None,
        _option(
            "security-protocol",
            "NAME",
            "PLAINTEXT, SSL, SASL_SSL or SASL_PLAINTEXT. Any --ssl, --sasl or --oauth option turns TLS on.",
        ),
    ] = None
    ssl_ca: Annotated[
        Path | None, _option("ssl-ca", "FILE", "The authority that signed the brokers' certificates.")
    ] = None
    ssl_certificate: Annotated[Path | None, _option("ssl-certificate", "FILE", "A client certificate.")] = (
        None
    )
    ssl_key: Annotated[
        Path | None, _option("ssl-key", "FILE", "Its key. A password goes in FRAUDSCORE_SSL_KEY_PASSWORD.")
    ] = None
    sasl_mechanism: Annotated[
        str | None,
        _option(
            "sasl-mechanism", "NAME", "PLAIN (the default), SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."
        ),
    ] = None
    sasl_username: Annotated[
        str | None, _option("sasl-username", "NAME", "The password goes in FRAUDSCORE_SASL_PASSWORD.")
    ] = None
    sasl_password_file: Annotated[
        Path | None, _option("sasl-password-file", "FILE", "A file that holds the password.")
    ] = None
    oauth_provider: Annotated[
        str | None, _option("oauth-provider", "MODULE:FUNCTION", "A function that returns an OAuth token.")
    ] = None
    oauth_token_file: Annotated[
        Path | None,
        _option("oauth-token-file", "FILE", "A file in which something else keeps a current token."),
    ] = None
    oauth_extension: Annotated[
        list[str] | None, _option("oauth-extension", "NAME=VALUE", "A SASL extension to send with the token.")
    ] = None
    schema_registry: Annotated[
        str | None, _option("schema-registry", "URL", "A Schema Registry, for topics that hold Avro.")
    ] = None
    schema_registry_username: Annotated[
        str | None,
        _option(
            "schema-registry-username", "NAME", "The password goes in FRAUDSCORE_SCHEMA_REGISTRY_PASSWORD."
        ),
    ] = None
    schema_registry_ca: Annotated[
        Path | None,
        _option("schema-registry-ca", "FILE", "The authority that signed the registry's certificate."),
    ] = None

    def connection(self) -> Connection:
        if not self.broker:
            raise UsageError("name a Kafka broker with --broker HOST:PORT or FRAUDSCORE_BROKER")
        sasl, tls = self._sasl(), self._tls()
        has_files = bool(tls.ca or tls.certificate)
        implied = "SASL_SSL" if sasl else "SSL" if has_files else "PLAINTEXT"
        protocol = (self.security_protocol or implied).upper()
        if protocol not in PROTOCOLS:
            raise UsageError(f"--security-protocol must be one of {', '.join(PROTOCOLS)}")
        if protocol.startswith("SASL") and not sasl:
            raise UsageError(f"{protocol} needs --sasl-username and a password, or an --oauth option")
        if sasl and not protocol.startswith("SASL"):
            raise UsageError(f"{protocol} has no login, but SASL credentials were given. Use SASL_SSL")
        if has_files and not protocol.endswith("SSL"):
            raise UsageError(f"{protocol} has no TLS, but certificates were given. Use {implied}")
        return Connection(self.broker, tls if protocol.endswith("SSL") else None, sasl, self._registry(tls))

    def _registry(self, tls: Tls) -> SchemaRegistry | None:
        if not self.schema_registry:
            return None
        password = _secret("FRAUDSCORE_SCHEMA_REGISTRY_PASSWORD")
        tls = replace(tls, ca=self.schema_registry_ca)
        return SchemaRegistry(self.schema_registry, self.schema_registry_username, password, tls)

    def _tls(self) -> Tls:
        if self.ssl_key and not self.ssl_certificate:
            raise UsageError("--ssl-key needs --ssl-certificate")
        return Tls(self.ssl_ca, self.ssl_certificate, self.ssl_key, _secret("FRAUDSCORE_SSL_KEY_PASSWORD"))

    def _sasl(self) -> Sasl | None:
        tokens = self._tokens()
        password = _secret("FRAUDSCORE_SASL_PASSWORD")
        if self.sasl_password_file:
            try:
                password = self.sasl_password_file.read_text(encoding="utf-8-sig").rstrip("\n")
            except UnicodeDecodeError:
                raise UsageError(f"{self.sasl_password_file} is not UTF-8 text") from None
        if not (self.sasl_mechanism or self.sasl_username or password or tokens):
            return None
        mechanism = (self.sasl_mechanism or ("OAUTHBEARER" if tokens else "PLAIN")).upper()
        if tokens and mechanism != "OAUTHBEARER":
            raise UsageError(f"the --oauth options are for OAUTHBEARER, not {mechanism}")
        return Sasl(mechanism, self.sasl_username, password, tokens)

    def _tokens(self) -> Tokens | None:
        pairs = [extension.partition("=") for extension in self.oauth_extension or ()]
        if not all(name.isalpha() and value and value.isprintable() for name, _, value in pairs):
            raise UsageError("--oauth-extension must be NAME=VALUE, with a name of letters alone")
        extensions = {name: value for name, _, value in pairs}
        if self.oauth_provider and self.oauth_token_file:
            raise UsageError("give --oauth-provider or --oauth-token-file, not both")
        if self.oauth_provider:
            return Tokens.from_function(self.oauth_provider, extensions)
        return Tokens.from_file(self.oauth_token_file, extensions) if self.oauth_token_file else None
