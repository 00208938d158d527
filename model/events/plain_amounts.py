"""A compiled reader that lifts the usual spelling of a summary's amounts out of its JSON.

Amounts are nearly all of such an event, so this reads them once and makes no object for each. It takes
unsigned decimals of up to 15 digits, and ids without escapes, under a key at the top level. An event with
anything else is left whole. msgspec then parses what is left, and so judges whether the event is valid JSON.

With msgspec alone, decoding takes three times as long for 21 amounts and seven times for 300, and the worker
would lose half its rate or more. Indices are unsigned, which spares the checks for negative ones.
"""

from collections.abc import Sequence

import numpy as np

from fraudscore.model.arrays import Bools, Bytes, Codes, Floats, Ints, kernel
from fraudscore.model.events.batch import Spend
from fraudscore.model.events.json_fields import MAX_EVENT_BYTES

_EXACT_DIGITS = 15  # such an integer and such a power of ten are exact floats, so their quotient rounds right
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_EXACT_DIGITS + 1)])
_MOST_NAMED = 256  # in one event; they are sorted by insertion, which suits only a few
_ZERO, _NINE, _POINT, _COMMA, _QUOTE, _BACKSLASH, _COLON, _SPACE = b'09.,"\\: '
_LIST, _LIST_END, _OBJECT, _OBJECT_END = b"[]{}"
_ONE = np.uint64(1)


class PlainAmounts:
    def __init__(self, key: bytes, ids: Sequence[str]) -> None:
        """`key` is as JSON spells it, in its quotes."""
        self._key = np.frombuffer(key + b":", np.uint8)
        encoded = [name.encode() for name in ids]
        self._names = np.frombuffer(b"".join(encoded), np.uint8)
        self._starts = np.cumsum([0, *map(len, encoded)])
        self._slots = np.full(4 << len(ids).bit_length(), -1)
        _index(self._names, self._starts, self._slots)

    def lift(self, text: Bytes, starts: Ints, sizes: Ints) -> tuple[Spend, Bools, list[bytes]]:
        """The spend of the events that it could read, which those are, and their text with 0 for it."""
        total = int(np.maximum(sizes, 0).sum())
        room = total // 2 + 1
        rows, places, amounts = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
        rests, plain = np.empty(total + len(sizes), np.uint8), np.zeros(len(sizes), np.bool_)
        known = self._key, self._names, self._starts, self._slots
        count, size = _lift(text, starts, sizes, *known, plain, rows, places, amounts, rests)
        spend = Spend(rows[:count], places[:count], amounts[:count])
        return spend, plain, rests[:size].tobytes().split(b"\0", len(sizes))[: len(sizes)]


@kernel
def _mix(code: int, byte: int) -> int:
    """One step of a name's hash."""
    return ((code + byte) * 0x9E3779B1 >> 7) & 0x3FFFFFFF


@kernel
def _index(names: Bytes, bounds: Ints, slots: Ints) -> None:
    for place in range(len(bounds) - 1):
        code = 0
        for at in range(bounds[place], bounds[place + 1]):
            code = _mix(code, names[at])
        while slots[code & (len(slots) - 1)] >= 0:
            code += 1
        slots[code & (len(slots) - 1)] = place


@kernel
def _find(text: Bytes, start: int, last: int, key: Bytes) -> int:
    """Where the value of `key` begins in the outermost object, or `last`."""
    depth, quoted, at = 0, False, start
    while at < last:
        byte = text[at]
        if quoted:
            quoted = byte != _QUOTE
            at += byte == _BACKSLASH
        elif byte == _QUOTE:
            quoted, same = True, 0
            while depth == 1 and same < len(key) and at + same < last and text[at + same] == key[same]:
                same += 1
            if same == len(key):
                return at + same + (text[at + same] == _SPACE)
        else:
            depth += (byte == _OBJECT) + (byte == _LIST) - (byte == _OBJECT_END) - (byte == _LIST_END)
        at += 1
    return last


@kernel
def _lift(
    text: Bytes,
    starts: Ints,
    sizes: Ints,
    key: Bytes,
    names: Bytes,
    bounds: Ints,
    slots: Ints,
    plain: Bools,
    rows: Codes,
    places: Codes,
    amounts: Floats,
    rests: Bytes,
) -> tuple[int, int]:
    """The loop over amounts calls nothing, because Numba counts references to arrays that are passed."""
    count = written = np.uint64(0)
    for row in range(len(plain)):
        first, rest, read, more = count, written, 0, False
        begin = opening = at = last = np.uint64(starts[row])
        # The closing brace ends every run of digits or spaces, so those loops need no other bound.
        if 0 < sizes[row] <= MAX_EVENT_BYTES and text[starts[row] + sizes[row] - 1] == _OBJECT_END:
            last += np.uint64(sizes[row] - 1)
            opening = at = np.uint64(_find(text, starts[row], starts[row] + sizes[row] - 1, key))
            more = text[at] == _OBJECT or text[at] == _LIST
        named = more and text[at] == _OBJECT
        while more:
            more, place = False, read
            at += _ONE
            while text[at] == _SPACE:
                at += _ONE
            if named:
                if text[at] != _QUOTE or read == _MOST_NAMED:
                    break
                at += _ONE
                start, code = at, 0
                while at < last and text[at] != _QUOTE and text[at] != _BACKSLASH and text[at] >= _SPACE:
                    code = _mix(code, text[at])
                    at += _ONE
                size, same = np.int64(at - start), False
                while not same and place >= 0:
                    place = slots[code & (len(slots) - 1)]
                    code += 1
                    same = place >= 0 and bounds[place + 1] - bounds[place] == size
                    for offset in range(size if same else 0):
                        same &= names[bounds[place] + offset] == text[start + np.uint64(offset)]
                if not same or text[at] != _QUOTE or text[at + _ONE] != _COLON:
                    break
                at += _ONE + _ONE
                while text[at] == _SPACE:
                    at += _ONE
            start, mantissa, decimals = at, 0, 0
            while _ZERO <= text[at] <= _NINE:
                mantissa = mantissa * 10 + (text[at] - _ZERO)
                at += _ONE
            digits, pointed = np.int64(at - start), text[at] == _POINT
            if pointed:
                at += _ONE
                while _ZERO <= text[at] <= _NINE:
                    mantissa = mantissa * 10 + (text[at] - _ZERO)
                    decimals += 1
                    at += _ONE
            misspelled = (digits == 0) | ((digits > 1) & (text[start] == _ZERO)) | (pointed & (decimals == 0))
            if misspelled | (digits + decimals > _EXACT_DIGITS):
                break
            entry = count
            while named and entry > first and places[entry - _ONE] > place:
                places[entry], amounts[entry] = places[entry - _ONE], amounts[entry - _ONE]
                entry -= _ONE
            if named and entry > first and places[entry - _ONE] == place:
                break
            rows[count], places[entry], amounts[entry] = row, place, mantissa / _POWERS_OF_TEN[decimals]
            count += np.uint64(named | (mantissa != 0))
            read += 1
            more = text[at] == _COMMA
            if not more:
                whole = (
                    text[at] == _OBJECT_END if named else text[at] == _LIST_END and read == len(bounds) - 1
                )
                plain[row] = whole and at < last
        if plain[row]:
            while begin <= last:
                rests[written] = _ZERO if begin == opening else text[begin]
                plain[row] &= rests[written] != 0
                if begin > at and (text[begin] == _QUOTE or text[begin] == _BACKSLASH):
                    # If the key comes again, in any spelling, the later one counts.
                    alike = 0
                    while alike < len(key) - 1 and text[min(begin + np.uint64(alike), last)] == key[alike]:
                        alike += 1
                    plain[row] &= alike < len(key) - 1 and text[begin] != _BACKSLASH
                written += _ONE
                if begin == opening:
                    rests[written] = _SPACE  # so that nothing after it can go on with the number
                    written += _ONE
                    begin = at
                begin += _ONE
        if not plain[row]:
            count, written = first, rest
        rests[written] = 0
        written += _ONE
    return int(count), int(written)
