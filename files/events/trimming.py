"""JSON events on their way to a topic: keyed, and without the fields that nothing reads."""

from collections.abc import Collection
from typing import Any

import msgspec

from fraudscore.files.columns.plan import LABEL_ROLES
from fraudscore.files.events.parts import Part
from fraudscore.files.formats.json_cells import decode_each
from fraudscore.model.errors import UsageError
from fraudscore.model.events.json_fields import JsonFields, Path, paths_of
from fraudscore.model.events.values import key_of


def trimmed_events(part: Part, further: Collection[str] | None) -> tuple[list[bytes | None], list[bytes]]:
    """Keys and values. With None for `further`, every field stays, as in an event that isn't JSON."""
    plan, needs, values = part.plan, part.plan.needs, [text or b"" for text in part.events]
    if further is not None:
        roles = [
            role
            for role in (*needs.kind.required_roles, *needs.kind.optional_roles, *plan.roles)
            if role not in LABEL_ROLES
        ]
        names = ["id", needs.amounts, *further, *roles, *(plan.roles.get(role, role) for role in roles)]
        paths = [path for name in names for path in paths_of(name)]
        paths += [path for each in needs.decoder.paths.values() for path in each] if needs.decoder else []
        if needs.choosing and not needs.source.ignore:
            paths.append(("features",))
        ignored = {path for name in needs.source.ignore for path in paths_of(name)}
        try:
            decode = msgspec.json.Decoder(_record([path for path in paths if path not in ignored])).decode
        except ValueError:
            raise UsageError(
                "JSON fields whose names hold quotes can be sent only with --all-columns"
            ) from None
        records, broken = decode_each(decode, values, None)
        written, values = values, list(map(msgspec.json.Encoder().encode, records))
        for row in broken:
            values[row] = written[row]
    elif needs.source.ignore:
        raise UsageError(
            "with --all-columns JSON events are sent as they are, so --ignore can't leave a field out"
        )
    keyed = [path for role in ("card", "id") for path in paths_of(plan.roles.get(role, role))]
    fields = JsonFields(keyed)
    keys = map(key_of, fields.column(fields.parse(values, {}), keyed))
    return [str(key).encode() if type(key) in (str, int) else None for key in keys], values


def _record(paths: list[Path]) -> Any:
    """The type of an object that holds these paths, as the text in which they are written."""
    below: dict[str, list[Path]] = {}
    for key, *rest in paths:
        below.setdefault(key, []).append(tuple(rest))
    others = list[msgspec.Raw] | str | int | float | bool | None
    names = {f"field_{index}": key for index, key in enumerate(below)}
    fields = [
        (field, msgspec.Raw if () in below[key] else _record(below[key]) | others, msgspec.UNSET)
        for field, key in names.items()
    ]
    return msgspec.defstruct("Event", fields, rename=names, gc=False)
