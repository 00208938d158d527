"""A broker with TLS, client certificates, every SASL mechanism and the authorizer on."""

import base64
import datetime
import ipaddress
import json
import time

from confluent_kafka import admin
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tests.kafka.cluster import Cluster

PASSWORD = "correct horse, battery=staple"
KEY_PASSWORD = "a key's password"
# Users of SASL PLAIN. `root` may do anything, and the others only what a test grants them.
USERS = ("root", "nobody", "worker", "send", "watch", "replay", "redrive")
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BARE": "SASL_PLAINTEXT"}


def token(lifetime_seconds=600, subject="root"):
    """An unsigned JWT, which is what Kafka's built-in OAUTHBEARER validator takes."""
    now = time.time()
    parts = {"alg": "none"}, {"sub": subject, "iat": now - 3600, "exp": now + lifetime_seconds}
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


def issue(folder, name, issuer=None, password=None):
    """Write NAME.crt and NAME.key. With no issuer, the certificate is an authority's.

    Like Strimzi's, these name no key usage, which Python's strict mode would refuse.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    issuer_name, issuer_key = issuer or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signs = issuer is None
    certificate = (
        x509.CertificateBuilder(
            issuer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=signs, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False
        )
        .sign(issuer_key, hashes.SHA256())
    )
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock))
    return subject, key


class SecuredCluster(Cluster):
    """`broker` is a plain listener with every right, for setting tests up."""

    def __init__(self, folder):
        authority = issue(folder, "ca")
        issue(folder, "server", authority)
        issue(folder, "client", authority, KEY_PASSWORD)
        issue(folder, "stranger", issue(folder, "other-ca"))
        keystore = folder / "server.pem"
        keystore.write_text((folder / "server.key").read_text() + (folder / "server.crt").read_text())
        security = "org.apache.kafka.common.security"
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
        plain = f"{security}.plain.PlainLoginModule required {users};"
        oauth = f'{security}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";'
        scram = f"{security}.scram.ScramLoginModule required;"
        properties = {
            "inter.broker.listener.name": "PLAINTEXT",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:root;User:CN=client",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.crt",
            "listener.name.mutual.ssl.client.auth": "required",
            # Without this, the broker would let a connection outlive its token.
            "connections.max.reauth.ms": 3_600_000,
            "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.login.plain.sasl.jaas.config": plain,
            "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.login.oauthbearer.sasl.jaas.config": oauth,
            "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.bare.plain.sasl.jaas.config": plain,
        }
        super().__init__(folder, properties=properties, listeners=LISTENERS)

    def __enter__(self):
        super().__enter__()
        self._admin = admin.AdminClient({"bootstrap.servers": self.broker, "log_level": 0})
        for mechanism in admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512:
            info = admin.ScramCredentialInfo(mechanism, 4096)
            change = admin.UserScramCredentialUpsertion("root", info, PASSWORD.encode())
            self._admin.alter_user_scram_credentials([change])["root"].result()
        return self

    def grant(self, user, rights):
        """`rights` are (resource type, name, operation). A name that ends in * is a prefix."""
        bindings = [
            admin.AclBinding(
                kind, name.removesuffix("*"), "PREFIXED" if name.endswith("*") else "LITERAL",
                f"User:{user}", "*", operation, "ALLOW",
            )
            for kind, name, operation in rights
        ]  # fmt: skip
        for created in self._admin.create_acls(bindings).values():
            created.result()
