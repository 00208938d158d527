"""The ways in which a key can hold a card: as text, or as an Avro string or long.

A record of one field has the bytes of that field, so no schema is needed. A reading is right if it gives the
event's own card.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

import fastavro

from fraudscore.stream.kafka.avro.framing import GUID_BYTES, ID_BYTES
from fraudscore.stream.kafka.records.headers import read_varint

# Any other form is an Avro type, a colon, and in hexadecimal the bytes that come before the card.
TEXT = "text"
_FRAME_BYTES = {b"\0": ID_BYTES, b"\1": GUID_BYTES}
_BRANCHES = (b"\0", b"\2")  # Of a union with null.
_LONG = re.compile(rb"-?[0-9]{1,19}")


def readings(key: bytes, id_in_header: bool) -> Iterator[tuple[str, bytes]]:
    """Each form that the key could have, with the card that it would then hold, less any padding."""
    start = 0 if id_in_header else _FRAME_BYTES.get(key[:1])
    if start is not None:
        for at in (start, start + 1) if key.startswith(_BRANCHES, start) else (start,):
            with suppress(ValueError):
                number, end = read_varint(key, at)
                if end == len(key):
                    yield f"long:{key[:at].hex()}", b"%d" % number
                elif end + number == len(key):
                    yield f"string:{key[:at].hex()}", key[end:].strip()
    yield TEXT, key.strip()


def key_of(card: bytes, form: str) -> bytes:
    """A card that no key of this form could hold is left as it is."""
    kind, _, prefix = form.partition(":")
    if form == TEXT or (kind == "long" and not (_LONG.fullmatch(card) and abs(int(card)) < 2**63)):
        return card
    out = io.BytesIO()
    fastavro.schemaless_writer(out, *(("long", int(card)) if kind == "long" else ("bytes", card)))
    return bytes.fromhex(prefix) + out.getvalue()
