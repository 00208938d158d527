"""Filling in one template line many times, from text that is already encoded.

With an object for every verdict, msgspec takes nearly twice as long, which costs the worker over a tenth.
"""

import numpy as np

from fraudscore.model.arrays import Bools, Bytes, kernel

_NEWLINE = ord("\n")
_ONE = np.uint64(1)  # unsigned indices spare the checks for negative ones


def splice(template: bytes, filled: Bools, first: bytes, second: bytes, others: bytes) -> bytes:
    """A line for each row: the template where `filled`, else the next line of `others`.

    The template has a newline for each of its two holes. `first` and `second` have a line for every row.
    """
    out = np.empty(len(filled) * len(template) + len(first) + len(second) + len(others), np.uint8)
    parts = (*template[:-1].split(b"\n"), first, second, others)
    return out[: _splice(filled, out, *(np.frombuffer(part, np.uint8) for part in parts))].tobytes()


@kernel
def _splice(
    filled: Bools,
    out: Bytes,
    head: Bytes,
    middle: Bytes,
    tail: Bytes,
    first: Bytes,
    second: Bytes,
    others: Bytes,
) -> int:
    end = in_first = in_second = in_others = np.uint64(0)
    for row in range(len(filled)):
        start = end
        for at in range(len(head)):
            out[end + np.uint64(at)] = head[at]
        end += np.uint64(len(head))
        while first[in_first] != _NEWLINE:
            out[end] = first[in_first]
            end, in_first = end + _ONE, in_first + _ONE
        for at in range(len(middle)):
            out[end + np.uint64(at)] = middle[at]
        end += np.uint64(len(middle))
        while second[in_second] != _NEWLINE:
            out[end] = second[in_second]
            end, in_second = end + _ONE, in_second + _ONE
        for at in range(len(tail)):
            out[end + np.uint64(at)] = tail[at]
        end += np.uint64(len(tail))
        in_first, in_second = in_first + _ONE, in_second + _ONE
        if not filled[row]:
            end = start
            while others[in_others] != _NEWLINE:
                out[end] = others[in_others]
                end, in_others = end + _ONE, in_others + _ONE
            in_others += _ONE
        out[end] = _NEWLINE
        end += _ONE
    return int(end)
