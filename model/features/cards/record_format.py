"""One record of card state as bytes. docs/architecture.md gives the layout."""

import struct
from dataclasses import dataclass

import msgspec
import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.money import MAX_AMOUNT
from fraudscore.model.events.values import LAST_TIME_MS
from fraudscore.model.features.cards.clock import BLOCK_EVENTS, MOST_DEPARTURES, StreamClock
from fraudscore.model.features.cards.retention import DAY, ENTRY, MOST_KEPT, UPDATE, Records
from fraudscore.model.secret import Secret
from fraudscore.model.stored import require

FORMAT = 2
WHAT = "the card state"
NO_REWRITE = -1
# Format, the five fields of Log, the clock's day and count, and the numbers of samples and of updates.
_HEADER_1 = struct.Struct("<I5qiHHI")
_ENTRY_1_BYTES = ENTRY.fields["categories"][1] if ENTRY.fields else 0


@dataclass
class Log:
    """Records from `first` on are needed, and those before `deleted` have a tombstone."""

    first: int = 0
    deleted: int = 0
    weight: int = 0
    rewrite_first: int = NO_REWRITE
    rewrite_weight: int = 0


class Change(msgspec.Struct, array_like=True):
    """Some updates and the entries that they add, with the log and the clock as they then stood."""

    log: Log
    clock: StreamClock
    updates: memoryview
    entries: memoryview


_decode = msgspec.msgpack.Decoder(Change).decode


def encode(key: bytes, change: Change, secret: Secret) -> bytes:
    return FORMAT.to_bytes(4, "little") + secret.seal(msgspec.msgpack.encode(change), key)


def is_sealed(value: bytes) -> bool:
    version = int.from_bytes(value[:4], "little")
    if version > FORMAT:
        raise FraudscoreError(
            f"card state has format {version}, and this release reads {FORMAT}: upgrade fraudscore"
        )
    return version == FORMAT


def decode(key: bytes, value: bytes, secret: Secret | None) -> Change:
    """Without a secret, the record is of format 1. Raises `ValueError` for damage."""
    change = _decode(secret.unseal(memoryview(value)[4:], key, WHAT)) if secret else _format_1(value)
    require(not len(change.updates) % UPDATE.itemsize and not len(change.entries) % ENTRY.itemsize, "cut")
    return change


def _format_1(value: bytes) -> Change:
    require(len(value) >= _HEADER_1.size, "cut")
    _, *log, day, seen, samples, updates = _HEADER_1.unpack_from(value)
    start = _HEADER_1.size + 4 * samples
    middle = start + updates * UPDATE.itemsize
    require(middle <= len(value), "cut")
    days = list(struct.unpack_from(f"<{samples}i", value, _HEADER_1.size))
    short = np.frombuffer(value[middle:], np.uint8).reshape(-1, _ENTRY_1_BYTES)
    entries = np.zeros((len(short), ENTRY.itemsize), np.uint8)
    entries[:, :_ENTRY_1_BYTES] = short
    clock = StreamClock(day, day, day, [], seen, days)
    return Change(Log(*log), clock, memoryview(value)[start:middle], entries.ravel().data)


def check_position(log: Log, clock: StreamClock, next_number: int) -> None:
    require(0 <= log.deleted <= log.first < next_number, "log")
    require(NO_REWRITE <= log.rewrite_first < next_number, "log")
    require(min(log.weight, log.rewrite_weight) >= 0 and max(log.weight, log.rewrite_weight) < 2**62, "log")
    days = [clock.day, clock.landed, clock.reached, *clock.departures, *clock.samples]
    require(min(days) >= 0 and max(days) <= LAST_TIME_MS // DAY, "clock")
    require(0 <= clock.seen < BLOCK_EVENTS and len(clock.departures) <= MOST_DEPARTURES, "clock")
    require(clock.samples or not clock.seen, "clock")


def check_content(updates: Records, entries: Records) -> None:
    """The compiled loops trust these numbers."""
    keep, add = updates["keep"].astype(np.int64), updates["add"].astype(np.int64)
    require(
        add.sum() == len(entries) and ((keep >= 0) & (add >= 0) & (keep + add < MOST_KEPT)).all(), "counts"
    )
    require((entries["time"].view(np.uint64) <= LAST_TIME_MS).all(), "times")
    require((np.abs(entries["amount"]) <= MAX_AMOUNT).all(), "amounts")
