"""The deployment's secret, which seals whatever is stored about cards.

It is looked for only when something is sealed or opened, so most commands never need it.
"""

import hashlib
import logging
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

lazy import platformdirs
lazy from cryptography.exceptions import InvalidTag
lazy from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fraudscore.model.errors import FraudscoreError

log = logging.getLogger(__name__)

VARIABLE = "FRAUDSCORE_SECRET"
FILE_VARIABLE = "FRAUDSCORE_SECRET_FILE"
FEWEST_BYTES = 16
MOST_BYTES = 4096
_ID_BYTES = 4
_SALT_BYTES = 24
# Each salt gives a key that seals one message, so the nonce needn't vary, however many there are.
_NONCE = bytes(12)
_HOW = f"set {VARIABLE}, or {FILE_VARIABLE} to a file that holds it"


class SecretError(FraudscoreError):
    """The secret is missing or wrong. What it sealed is whole, so nothing may be tried in its place."""


class Secret:
    """`source` tells a person where it came from."""

    def __init__(self, text: bytes, source: str) -> None:
        if not FEWEST_BYTES <= len(text := text.strip()) <= MOST_BYTES:
            raise SecretError(
                f"the secret in {source} must have {FEWEST_BYTES} to {MOST_BYTES:,} characters: "
                "`openssl rand -hex 32` makes a good one"
            )
        self.source = source
        self._key = hashlib.blake2b(text).digest()
        self._id = self.digest(b"", b"id")[:_ID_BYTES]

    @classmethod
    def for_reading(cls, what: str) -> Secret:
        """Never makes one: a new secret couldn't open `what`."""
        secret = _configured()
        if secret is None and not os.path.exists(path := _own_file()):
            raise SecretError(f"{what} is sealed with a secret, and there is none in {path}: {_HOW}")
        return secret or _read(_own_file())

    @classmethod
    def for_writing(cls) -> Secret:
        secret = _configured()
        if secret is None and not os.path.exists(path := _own_file()):
            _make(path)
        return secret or _read(_own_file())

    def digest(self, data: bytes, purpose: bytes) -> bytes:
        """A hash that nobody can compute without the secret."""
        return hashlib.blake2b(data, digest_size=32, key=self._key, person=purpose).digest()

    def seal(self, data: bytes, label: bytes) -> bytes:
        """Encrypt `data`, so that it opens only unchanged and under the same `label`."""
        salt = secrets.token_bytes(_SALT_BYTES)
        return self._id + salt + AESGCM(self.digest(salt, b"seal")).encrypt(_NONCE, data, label)

    def unseal(self, sealed: bytes | memoryview, label: bytes, what: str) -> bytes:
        """Raises `ValueError` for damage."""
        start = _ID_BYTES + _SALT_BYTES
        with suppress(InvalidTag):
            key = self.digest(bytes(sealed[_ID_BYTES:start]), b"seal")
            return AESGCM(key).decrypt(_NONCE, sealed[start:], label)
        if len(sealed) > start and sealed[:_ID_BYTES] != self._id:
            raise SecretError(f"{what} was sealed with another secret than the one in {self.source}: {_HOW}")
        raise ValueError("its sealed part was changed")


def _configured() -> Secret | None:
    """An empty variable is a secret that failed to arrive, and so no reason to use another."""
    text, path = os.environ.get(VARIABLE), os.environ.get(FILE_VARIABLE)
    if text is not None and path is not None:
        raise SecretError(f"set {VARIABLE} or {FILE_VARIABLE}, not both")
    if text is not None:
        return Secret(os.fsencode(text), VARIABLE)
    return None if path is None else _read(Path(path))


def _own_file() -> Path:
    return platformdirs.user_config_path("fraudscore") / "secret"


def _read(path: Path) -> Secret:
    try:
        with path.open("rb") as file:
            return Secret(file.read(2 * MOST_BYTES), str(path))
    except OSError as error:
        raise SecretError(f"can't read the secret {path}: {error.strerror}") from None


def _make(path: Path) -> None:
    """A link appears whole and replaces nothing, so processes that race all end up with the first's."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_hex(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
            log.warning(
                "made the secret %s. Keep a copy, and give it to every other machine of this deployment: "
                "card state, and models that list cards, can't be opened without it",
                path,
            )
    except OSError as error:
        raise SecretError(
            f"storing cards needs a secret, and none can be made in {path.parent} ({error.strerror}): {_HOW}"
        ) from None
