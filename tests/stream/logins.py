"""The ways into the secured broker, as the environment variables that a user would set."""

from tests.kafka.secured import KEY_PASSWORD, PASSWORD, token

WAYS = ("tls", "certificate", "plain", "scram-sha-256", "scram-sha-512", "oauth", "named-plaintext")


def variables(cluster, way, **changes):
    """A change to None removes the setting."""
    folder = cluster.folder
    (folder / "token").write_text(token() + "\n")
    password = {"sasl_username": "root", "sasl_password": PASSWORD}
    certificate = {"ssl_certificate": folder / "client.crt", "ssl_key": folder / "client.key"}
    listener, settings = {
        "tls": ("TLS", {}),
        "certificate": ("MUTUAL", {**certificate, "ssl_key_password": KEY_PASSWORD}),
        "plain": ("LOGIN", password),
        "scram-sha-256": ("LOGIN", {**password, "sasl_mechanism": "SCRAM-SHA-256"}),
        "scram-sha-512": ("LOGIN", {**password, "sasl_mechanism": "scram-sha-512"}),
        "oauth": ("LOGIN", {"oauth_token_file": folder / "token"}),
        "named-plaintext": ("BARE", {**password, "security_protocol": "SASL_PLAINTEXT", "ssl_ca": None}),
    }[way]
    settings = {
        "broker": cluster.address(listener=listener),
        "ssl_ca": folder / "ca.crt",
        **settings,
        **changes,
    }
    return {f"FRAUDSCORE_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
