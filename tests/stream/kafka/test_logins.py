"""Every way to log in, and what a user is told when it goes wrong."""

import asyncio

import pytest
import typer
from typer.testing import CliRunner

from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.kafka import KafkaOptions
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.stream.kafka import topics
from tests.kafka.clients import unique
from tests.kafka.secured import PASSWORD, token
from tests.stream.logins import WAYS, variables


def connection_from(environment, *arguments):
    app, made = typer.Typer(), []

    @app.command()
    @expand
    def command(kafka: KafkaOptions):
        made.append(kafka.connection())

    CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
    return made[0]


def make_topic(environment, *arguments):
    return asyncio.run(topics.ensure(connection_from(environment, *arguments), unique(), 2))


def refusal(environment):
    with pytest.raises(FraudscoreError) as raised:
        make_topic(environment)
    assert PASSWORD not in str(raised.value)
    return str(raised.value)


def expired_token():
    return token(lifetime_seconds=-60)


def token_and_expiry():
    return token(), 0


async def awaited_token():
    return token()


def broken_provider():
    raise PermissionError(f"denied for {PASSWORD}")


@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_works(secured, way):
    assert make_topic(variables(secured, way)) == 2


@pytest.mark.parametrize("provider", ["token_and_expiry", "awaited_token"])
def test_a_provider_is_any_function_that_gives_a_token(secured, provider):
    environment = variables(secured, "oauth", oauth_token_file=None, oauth_provider=f"{__name__}:{provider}")
    assert make_topic(environment, "--oauth-extension", "logicalCluster=one") == 2


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n"])
def test_a_password_works_as_editors_and_shells_save_it(secured, tmp_path, saved):
    assert make_topic(variables(secured, "plain", sasl_password=saved.format(PASSWORD).lstrip("\ufeff"))) == 2
    (tmp_path / "password").write_bytes(saved.format(PASSWORD).encode())
    environment = variables(secured, "plain", sasl_password=None)
    assert make_topic(environment, "--sasl-password-file", tmp_path / "password") == 2


@pytest.mark.parametrize(
    ("way", "changes", "message"),
    [
        ("plain", {"sasl_password": "wrong"}, "refused the user name or password"),
        ("scram-sha-256", {"sasl_password": "wrong"}, "refused the user name or password"),
        ("scram-sha-512", {"sasl_username": "unknown"}, "refused the user name or password"),
        ("plain", {"sasl_username": "nobody"}, "not authorized"),
        ("plain", {"sasl_username": None, "sasl_password": None}, "wants a SASL login"),
        ("tls", {"sasl_username": "root", "sasl_password": PASSWORD}, "doesn't take a SASL login"),
        ("named-plaintext", {"sasl_mechanism": "SCRAM-SHA-256"}, "doesn't offer the SASL mechanism"),
        ("tls", {"ssl_ca": None}, "may want TLS"),
        ("tls", {"ssl_ca": None, "security_protocol": "ssl"}, "certificate can't be verified"),
        ("tls", {"ssl_ca": "absent.crt"}, "absent.crt"),
        ("certificate", {"ssl_certificate": None, "ssl_key": None}, "client certificate"),
        ("certificate", {"ssl_key_password": None}, "FRAUDSCORE_SSL_KEY_PASSWORD"),
        (
            "oauth",
            {"oauth_token_file": None, "oauth_provider": f"{__name__}:expired_token"},
            "refused the OAuth",
        ),
        (
            "oauth",
            {"oauth_token_file": None, "oauth_provider": f"{__name__}:broken_provider"},
            "PermissionError",
        ),
        ("oauth", {"oauth_token_file": None, "oauth_provider": "no_such_module:token"}, "can't load"),
        ("oauth", {"oauth_token_file": "absent"}, "can't get an OAuth token from absent"),
    ],
)
def test_a_failed_login_names_its_cause(secured, way, changes, message):
    assert message in refusal(variables(secured, way, **changes))


def test_certificates_are_verified_on_both_sides(secured):
    folder = secured.folder
    assert "can't be verified" in refusal(variables(secured, "plain", ssl_ca=folder / "other-ca.crt"))
    by_name = secured.address(listener="TLS").replace("127.0.0.1", "localhost")
    assert "Hostname mismatch" in refusal(variables(secured, "tls", broker=by_name))
    stranger = {"ssl_certificate": folder / "stranger.crt", "ssl_key": folder / "stranger.key"}
    assert "client certificate" in refusal(variables(secured, "certificate", **stranger))


def test_a_password_is_not_sent_in_plain_text_unless_that_protocol_is_named(secured, monkeypatch):
    monkeypatch.setattr("fraudscore.stream.kafka.handshake.CONNECT_SECONDS", 2)
    assert "--security-protocol" in refusal(variables(secured, "named-plaintext", security_protocol=None))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sasl-username", "me"], "FRAUDSCORE_SASL_PASSWORD"),
        (["--security-protocol", "SASL_SSL"], "needs --sasl-username"),
        (["--security-protocol", "TLS"], "must be one of"),
        (["--security-protocol", "PLAINTEXT", "--ssl-ca", "ca.crt"], "has no TLS"),
        (["--security-protocol", "SSL", "--oauth-token-file", "token"], "has no login"),
        (["--sasl-mechanism", "OAUTHBEARER"], "needs --oauth-provider"),
        (["--ssl-key", "client.key"], "needs --ssl-certificate"),
        (["--oauth-token-file", "token", "--oauth-extension", "a=b\x01c"], "NAME=VALUE"),
    ],
)
def test_options_that_contradict_each_other_are_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        connection_from({"FRAUDSCORE_BROKER": "never-contacted.invalid:9092"}, *arguments)


def test_there_is_no_default_broker():
    with pytest.raises(UsageError, match="--broker"):
        connection_from({"FRAUDSCORE_BROKER": None})


def test_secrets_stay_out_of_a_printed_connection(secured):
    assert PASSWORD not in repr(connection_from(variables(secured, "plain")))
