"""Reading chosen fields from a batch of JSON objects, skipping all the others."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import repeat
from operator import attrgetter, iadd
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Bytes, Ints, kernel
from fraudscore.model.events.batch import Cause, Problems, reject
from fraudscore.model.events.encoded import Values, listed, packed

MAX_EVENT_BYTES = 1_000_000
MAX_DEPTH = 64

Path = tuple[str, ...]
Parsed = dict[Path, list[Any]]  # a batch's values at each path that has been read so far

_WORTH_FLATTENING = 5  # fields in a record
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
_QUOTE, _BACKSLASH, _OPEN, _CLOSE = b'"\\{}'
_CASE_BIT = 0x20  # setting it turns a square bracket into a curly one


class Absent(list[Any]):
    """A column that holds only None."""


def paths_of(name: str) -> list[Path]:
    """A dotted name is a nested field, or a key that has dots in it."""
    return [tuple(name.split(".")), (name,)] if "." in name else [(name,)]


class JsonFields:
    """Decodes the fields at `paths`. Those at `raw` paths are left as JSON text."""

    def __init__(self, paths: Iterable[Path], raw: Iterable[Path] = ()) -> None:
        self._raw = set(raw)
        self._attributes: dict[Path, str] = {}
        self._siblings: dict[Path, list[Path]] = {}  # by parent, in the order of its record's fields
        wanted = [*paths, *self._raw]
        # msgspec's records can't have a key that JSON escapes, such as a header with a line break.
        self._as_dicts = any(_ESCAPED.search(key) for path in wanted for key in path)
        self._decode = msgspec.json.Decoder(dict if self._as_dicts else self._record_type((), wanted)).decode
        self._blank = self._decode(b"{}")
        self._whole = set(wanted) & {path[:end] for path in wanted for end in range(len(path))}

    def _record_type(self, parent: Path, wanted: list[Path]) -> Any:
        fields: list[tuple[str, Any, None]] = []
        names = {}
        families: dict[Path, list[Path]] = {}
        for path in wanted:
            families.setdefault(path[: len(parent) + 1], []).append(path)
        self._siblings[parent] = list(families)
        for path, family in families.items():
            below = [other for other in family if other != path]
            kind: Any = msgspec.Raw if path in self._raw else Any
            if below:
                # A field of another type is no error: it may be someone else's, with the same name.
                kind = self._record_type(path, below) | list[msgspec.Raw] | str | int | float | bool | None
            self._attributes[path] = attribute = f"field_{len(self._attributes)}"
            fields.append((attribute, kind, None))
            names[attribute] = path[-1]
        return msgspec.defstruct("Event", fields, rename=names, gc=False)

    def is_raw(self, paths: Iterable[Path]) -> bool:
        return not self._raw.isdisjoint(paths)

    def parse(self, values: Values, problems: Problems) -> Parsed:
        """The records are at the empty path, with a blank one for each value that has a problem."""
        records: list[Any] = []
        pending = map(self._decode, _within_limits(values, problems))
        while len(records) < len(values):
            try:
                records.extend(pending)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                # msgspec's messages give the place and never the text; the other two could quote it.
                detail = (
                    str(error) if isinstance(error, msgspec.DecodeError) else "the text is not valid JSON"
                )
                reject(problems, [len(records)], Cause.INVALID_JSON, detail)
                records.append(self._blank)
        return {(): records}

    def column(self, parsed: Parsed, paths: Sequence[Path]) -> list[Any]:
        """Each record's value at the first of the paths where it has one, else None."""
        column = None
        for path in paths:
            found = self._at(parsed, path)
            if isinstance(found, Absent):
                continue
            if path in self._whole:
                found = [
                    None if isinstance(value, msgspec.Struct | dict | list) else value for value in found
                ]
            if column is not None:
                found = [new if old is None else old for old, new in zip(column, found, strict=True)]
            column = found
            if path == paths[-1] or all(column):
                break
        return Absent([None] * len(parsed[()])) if column is None else column

    def _at(self, parsed: Parsed, path: Path) -> list[Any]:
        if path not in parsed:
            parents = self._at(parsed, path[:-1])
            found = {path: parents} if isinstance(parents, Absent) else self._children(parents, path)
            for child, column in found.items():
                absent = not column or (column[0] is None and column.count(None) == len(column))
                parsed[child] = Absent(column) if absent else column
        return parsed[path]

    def _children(self, parents: list[Any], path: Path) -> Parsed:
        """The column at `path`, and those beside it where one pass over the records is the cheaper way."""
        if self._as_dicts:
            children = [parent.get(path[-1]) if type(parent) is dict else None for parent in parents]
            if path in self._raw:
                children = [None if child is None else msgspec.json.encode(child) for child in children]
            return {path: children}
        siblings = self._siblings[path[:-1]]
        try:
            if len(siblings) < _WORTH_FLATTENING:
                return {path: list(map(attrgetter(self._attributes[path]), parents))}
            flat: list[Any] = reduce(iadd, map(msgspec.structs.astuple, parents), [])
        except AttributeError, TypeError:
            return {path: list(map(getattr, parents, repeat(self._attributes[path]), repeat(None)))}
        return {sibling: flat[index :: len(siblings)] for index, sibling in enumerate(siblings)}


def _within_limits(values: Values, problems: Problems) -> Sequence[bytes]:
    """The values, with an empty object in place of each that is null or past a limit."""
    texts: Sequence[Any] = listed(values)
    if texts is values and all(texts) and max(map(len, texts), default=0) <= 2 * MAX_DEPTH:
        return texts
    text, starts, sizes = packed(values)
    null, large, deep = sizes <= 0, sizes > MAX_EVENT_BYTES, np.zeros(len(sizes), np.bool_)
    null[null] = [texts[row] is None for row in np.flatnonzero(null).tolist()]
    _find_deep(text, starts, sizes, deep)
    reject(problems, np.flatnonzero(null), Cause.NULL_VALUE, "the event has no value")
    reject(problems, np.flatnonzero(large), Cause.TOO_LARGE, f"the event is over {MAX_EVENT_BYTES:,} bytes")
    reject(problems, np.flatnonzero(deep), Cause.TOO_DEEP, f"the event is nested over {MAX_DEPTH} deep")
    texts = list(texts)
    for row in np.flatnonzero(null | large | deep).tolist():
        texts[row] = b"{}"
    return texts


@kernel
def _find_deep(text: Bytes, starts: Ints, sizes: Ints, deep: Bools) -> None:
    """msgspec has no limit of its own but the stack's, which would make a verdict depend on the caller."""
    for row in range(len(sizes)):
        if sizes[row] <= 2 * MAX_DEPTH:
            continue
        value = text[starts[row] : starts[row] + sizes[row]]
        brackets = 0
        for at in range(len(value)):
            brackets += (value[at] | _CASE_BIT) == _OPEN
        if brackets <= MAX_DEPTH:
            continue
        depth, quoted, escaped = 0, False, False
        for at in range(len(value)):
            if quoted:
                quoted = escaped or value[at] != _QUOTE
                escaped = not escaped and value[at] == _BACKSLASH
            elif value[at] == _QUOTE:
                quoted = True
            elif (value[at] | _CASE_BIT) == _CLOSE:
                depth -= 1
            elif (value[at] | _CASE_BIT) == _OPEN:
                depth += 1
                deep[row] |= depth > MAX_DEPTH
