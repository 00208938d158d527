"""A file of any size as batches of events, ready for a model to score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from fraudscore.files import rows
from fraudscore.files.chunks import BadRows, Chunk, Documents
from fraudscore.files.documents import as_chunk, first_objects
from fraudscore.files.files import read_parts
from fraudscore.files.headers import listed
from fraudscore.files.layout import Plan
from fraudscore.files.roles import is_known_as
from fraudscore.files.source import Source
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Cause, Events
from fraudscore.model.events.json_fields import Path

WARM_IDS = -(1 << 62)
"""Where the numbers of warm rows without ids start, so that no scored row looks like a repeat of one."""


@dataclass(frozen=True)
class Batch:
    """Events, and the part of a file that they came from."""

    events: Events
    part: Chunk | Documents

    def report(self, bad: BadRows) -> None:
        faults = {
            row: problem.detail if problem.reason == Cause.INVALID_FIELD else str(problem)
            for row, problem in self.events.problems.items()
        }
        bad.add(self.part, faults)


def read_events(source: Source, scorer: Scorer, warm: bool = False) -> Iterator[Batch]:
    """The events of `source.data` in order, or with `warm` those of `source.warm`, bad rows included."""
    plan, done = Plan.of(source, scorer), WARM_IDS if warm else 0
    for data in source.warm if warm else [source.data]:
        for part in read_parts(data, source.spelling, plan.float_columns):
            numbering = range(done, done + len(part))
            done += len(part)
            if isinstance(part, Documents) and (
                values := event_texts(part, scorer.decoder.paths, plan, numbering)
            ):
                yield Batch(scorer.decode(values), part)
            elif len(part):
                chunk = as_chunk(part) if isinstance(part, Documents) else part
                if not warm:
                    _require_copied(chunk, plan, scorer)
                events = rows.read_events(chunk, plan, numbering)
                ids = events.ids.to_list() if isinstance(events.ids, pl.Series) else events.ids
                yield Batch(scorer.accept(replace(events, ids=ids)), chunk)


def event_texts(
    documents: Documents, paths: Mapping[str, Sequence[Path]], plan: Plan, numbering: range
) -> Sequence[bytes | None] | None:
    """The documents as events for a decoder that reads `paths`, or None if they are a table's rows."""
    origin = documents.origin
    origin.json_shape = origin.json_shape or _json_shape(documents, paths, plan)
    if origin.json_shape == "unnumbered":
        pairs = zip(documents.values, numbering, strict=True)
        return [value and value.replace(b"{", b'{"id":%d,' % number, 1) for value, number in pairs]
    return documents.values if origin.json_shape == "events" else None


def _json_shape(documents: Documents, paths: Mapping[str, Sequence[Path]], plan: Plan) -> str:
    """Judged by the fields of a file's first documents. What a topic holds is events, whatever they lack."""
    fields = {field for row in first_objects(documents) for field in row}
    present = {name for name, found in paths.items() if any(path[0] in fields for path in found)}
    if not fields or documents.origin.unit == "message":
        return "events"
    if (
        plan.kind == "summary"
        and "amounts" not in present
        and plan.locations
        and fields & plan.locations.index.keys()
    ):
        return "rows"
    if "id" in present or "id" in plan.source.fields:
        return "events"
    if "amounts" not in present:
        return "rows"
    return "events" if any(is_known_as(field, "id") for field in fields) else "unnumbered"


def _require_copied(chunk: Chunk, plan: Plan, scorer: Scorer) -> None:
    found = plan.layout(chunk.frame.columns, chunk.origin).extras
    if not chunk.origin.sparse and (missing := [name for name in scorer.copy if name not in found]):
        raise FraudscoreError(f"--copy: {chunk.origin.name} has no column {listed(missing)}")
