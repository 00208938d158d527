"""JSON events on their way to a topic: keyed, and without the fields that nothing reads."""

from collections.abc import Callable, Collection
from itertools import repeat
from typing import Any

import msgspec

from fraudscore.files.columns.plan import LABEL_ROLES, Plan
from fraudscore.files.events.outgoing import values_of
from fraudscore.files.events.parts import Part
from fraudscore.files.formats.json_cells import NOT_JSON, decode_each
from fraudscore.model.errors import UsageError
from fraudscore.model.events.json_fields import Path, paths_of
from fraudscore.model.events.values import key_of


def trimmed_events(part: Part, further: Collection[str] | None) -> tuple[list[bytes | None], list[bytes]]:
    """Keys and values. With None for `further`, every field stays, as in an event that isn't JSON."""
    plan, written = part.plan, [text or b"" for text in part.events]
    if further is None and plan.needs.source.ignore:
        raise UsageError("with --all-columns JSON events go as they are, so --ignore can't leave a field out")
    keyed = [path for role in ("card", "id") for path in paths_of(plan.roles.get(role, role))]
    kept = {} if further is None else dict.fromkeys(_needed(plan, further), msgspec.Raw)
    keyed = [path for path in keyed if ".".join(path) not in plan.needs.source.ignore]
    types = kept | dict.fromkeys(keyed, Any)
    try:  # Events that hold nothing more go as they are.
        records, values = list(map(_decoder(types, only=True), written)), written
    except NOT_JSON:
        records, broken = decode_each(_decoder(types, only=False), written, None)
        values = written if further is None else list(map(msgspec.json.Encoder().encode, records))
        for row in broken:
            values[row] = written[row]
    keys: list[Any] = [None] * len(records)
    for path in keyed:
        found = records
        for key in path:
            found = list(map(getattr, found, repeat(_attribute(key)), repeat(None)))
        if found.count(msgspec.UNSET) < len(found):
            new = _keys(found)
            keys = [old or key for old, key in zip(keys, new, strict=True)] if any(keys) else new
            if all(keys):
                break
    if "card" in plan.readings:
        cards = _keys(values_of(written, "card", plan.reading("card")))
        keys = [new or old for old, new in zip(keys, cards, strict=True)]
    return keys, values


def _keys(values: list[Any]) -> list[Any]:
    try:
        return list(map(str.encode, map(str.strip, values)))
    except TypeError:
        return [str(key).encode() if type(key) in (str, int) else None for key in map(key_of, values)]


def _needed(plan: Plan, further: Collection[str]) -> list[Path]:
    needs = plan.needs
    roles = {*needs.kind.required_roles, *needs.kind.optional_roles, *plan.roles}.difference(LABEL_ROLES)
    names = {needs.amounts, *further, *roles, *(part for role in roles for part in plan.reading(role).parts)}
    paths = {path for name in names for path in paths_of(name)}
    if needs.decoder:
        paths.update(*needs.decoder.paths.values())
    elif not needs.source.ignore:
        paths.add(("features",))
    return sorted(path for path in paths if ".".join(path) not in needs.source.ignore)


def _attribute(key: str) -> str:
    return f"field_{key.encode().hex()}"


def _decoder(types: dict[Path, Any], only: bool) -> Callable[[bytes], Any]:
    try:
        return msgspec.json.Decoder(_record(types, only)).decode
    except ValueError:
        raise UsageError(
            "a JSON field whose name holds a quote can be sent only with --all-columns"
        ) from None


def _record(types: dict[Path, Any], only: bool) -> Any:
    """The type of an object that holds values of these types at these paths."""
    below: dict[str, dict[Path, Any]] = {}
    for (key, *rest), kind in types.items():
        below.setdefault(key, {})[tuple(rest)] = kind
    others = list[msgspec.Raw] | str | int | float | bool | None
    fields = [
        (_attribute(key), inner.get(()) or _record(inner, only) | others, msgspec.UNSET)
        for key, inner in below.items()
    ]
    return msgspec.defstruct(
        "Event", fields, rename={_attribute(key): key for key in below}, forbid_unknown_fields=only, gc=False
    )
