"""An entity's values as fingerprints, one for all the ways to write a value."""

import socket
from collections.abc import Sequence

import numpy as np

from fraudscore.model.arrays import Keys
from fraudscore.model.events.batch import fingerprints
from fraudscore.model.events.values import MISSING_WORDS, text_of

ABSENT = np.uint64(0)
_HOLDS_IPV4 = bytes(10) + b"\xff\xff"
# Every event that says "null" or "N/A" would otherwise seem to come from one very busy address.
_MISSING = fingerprints(
    [spell(word) for word in (*MISSING_WORDS, "unknown", "-") for spell in (str, str.upper, str.title)]
)


def entity_keys(values: Sequence[str | int | float | None]) -> Keys:
    """Emails match in any letter case, and IPv6 addresses by their /64 network.

    Anything but text or a number is ABSENT: it is no reason to leave a payment unscored.
    """
    try:
        texts = list(map(str.strip, values))  # type: ignore[arg-type]
    except TypeError:
        texts = [
            value.strip() if type(value) is str else text_of(value) if type(value) in (int, float) else ""
            for value in values
        ]
    # Most columns need none of these, which a search of their joined text shows at once.
    joined = "\n".join([*texts, ""])
    if "@" in joined and not joined.islower():
        texts = [text.lower() if "@" in text else text for text in texts]
    if ":" in joined:
        texts = [_network(text) if ":" in text else text for text in texts]
    if ".0\n" in joined:
        texts = [text_of(text) if text.endswith(".0") else text for text in texts]
    keys = fingerprints(texts)
    keys[np.isin(keys, _MISSING)] = ABSENT
    return keys


def _network(text: str) -> str:
    """A household or phone gets a whole /64, and changes its address within it at will."""
    try:
        packed = socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0])
    except OSError, ValueError:
        return text
    return socket.inet_ntoa(packed[12:]) if packed.startswith(_HOLDS_IPV4) else f"{packed[:8].hex()}/64"
