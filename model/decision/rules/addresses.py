"""Ranges of network addresses, such as 10.0.0.0/8, as keys that can be looked up like any other value."""

import ipaddress
import re
from collections.abc import Sequence
from itertools import compress, repeat
from socket import AF_INET, AF_INET6, inet_pton
from typing import Any, NamedTuple, Self

import numpy as np

from fraudscore.model.arrays import Bools, Keys

_LIKE_A_RANGE = re.compile(r"(\d+(\.\d+){3}|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f.:]*)/[\d.]*", re.IGNORECASE)
_IPV4_PREFIX = 0xFFFF << 32  # Where IPv6 keeps the IPv4 addresses.
_WORD = 2**64 - 1


class Range(NamedTuple):
    """In IPv6's space, which holds IPv4's."""

    start: int
    bits: int

    @classmethod
    def of(cls, text: str) -> Self | None:
        """One IPv6 address is a range too, as it has many spellings. Raises `ValueError` for a bad range."""
        if "/" not in text and ":" not in text:
            return None
        try:
            network = ipaddress.ip_network(text, strict=False)
        except ValueError:
            if _LIKE_A_RANGE.fullmatch(text):
                raise ValueError("an address range is not valid: write it like 10.0.0.0/8") from None
            return None
        start = int(network.network_address)
        if network.version == 4:
            return cls(_IPV4_PREFIX | start, network.prefixlen + 96)
        return cls(start, network.prefixlen)


def range_keys(ranges: Sequence[Range]) -> Keys:
    words = np.array([(start >> 64, start & _WORD, bits) for start, bits in ranges], np.uint64).reshape(-1, 3)
    return _mixed(*words.T)


class Addresses:
    """A column of text, read as addresses where it holds them."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._high, self._low = np.zeros((2, len(texts)), np.uint64)
        self.valid = np.zeros(len(texts), np.bool_)
        newer = np.fromiter(map(str.__contains__, texts, repeat(":")), np.bool_, len(texts))
        older = ~newer & np.fromiter(map(str.__contains__, texts, repeat(".")), np.bool_, len(texts))
        self._high[newer], self._low[newer] = np.frombuffer(self._packed(texts, newer, AF_INET6), "(2,)>u8").T
        self._low[older] = np.frombuffer(self._packed(texts, older, AF_INET), ">u4") | np.uint64(_IPV4_PREFIX)

    def _packed(self, texts: Sequence[str], chosen: Bools, family: int) -> bytes:
        rows = np.flatnonzero(chosen)
        self.valid[rows] = True
        packed: list[bytes] = []
        pending = map(inet_pton, repeat(family), compress(texts, chosen.tolist()))
        while len(packed) < len(rows):
            try:
                packed.extend(pending)
            except OSError, ValueError:
                self.valid[rows[len(packed)]] = False
                packed.append(bytes(4 if family == AF_INET else 16))
        return b"".join(packed)

    def keys(self, bits: int) -> Keys:
        """Of the range with this many fixed bits that each address lies in."""
        mask = -1 << (128 - bits)
        return _mixed(self._high & np.uint64(mask >> 64 & _WORD), self._low & np.uint64(mask & _WORD), bits)


def _mixed(high: Keys, low: Keys, bits: Keys | int) -> Keys:
    mixed: Any = high
    for part in (bits, low, 0):
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15) + part
    return mixed
