"""Files of labels by id, such as chargebacks and reviews."""

from collections.abc import Iterator, Mapping

import polars as pl

from fraudscore.files.cells.readings import read_times_with_date
from fraudscore.files.cells.spellings import settled
from fraudscore.files.cells.text import CLEAN, FRAUD, UNLABELLED, as_text, read_keys, read_labels
from fraudscore.files.chunks import BadRows, Chunk
from fraudscore.files.columns.roles import find_role, find_roles
from fraudscore.files.findings import note
from fraudscore.files.formats.sniffing import open_tables
from fraudscore.files.names import Header, unnamed
from fraudscore.files.side_tables.label_ids import IdFinder
from fraudscore.files.source import Input, Messages, Source, name_of
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.wording import printable

SCHEMA = {
    "id": pl.String,
    "label": pl.Int8,
    "stated": pl.Int64,
    "surely_known": pl.Boolean,
    "blocked": pl.Boolean,
}

_ANY_TIME = {"time": "timestamp datetime | date | created_at | dispute_date disputed_at dispute_created_utc"}
_OTHER_DISPUTES = (
    r"(?i)^((product|item|goods|merchandise).?(not.?received|unacceptable)|not.?as.?described|duplicate"
    r"|credit.?not.?processed|subscription.?cancell?ed)$"
)
# How a review clears a payment. A file that says so in any column doesn't list only frauds.
_CLEARED = r"(?i)^(false.?positive|legit(imate)?|genuine|(no|non|not).?fraud)$"


def read_label_files(source: Source, names: Mapping[str, str], ids: pl.Series) -> pl.DataFrame:
    """Every label in `source.labels`, in order, joined by the column that holds the data's `ids`.

    `stated` is its time, and `surely_known` says that the column's name marks this as the label's own time.
    """
    frames = [_read_input(data, source, names, ids) for data in source.labels]
    return pl.concat([pl.DataFrame(schema=SCHEMA), *frames])


def _read_input(data: Input, source: Source, names: Mapping[str, str], ids: pl.Series) -> pl.DataFrame:
    frames, bad, finder = [pl.DataFrame(schema=SCHEMA)], BadRows(), IdFinder(ids, source, names)
    used = dict[str, None]()
    for chunk in _settled_chunks(data, source):
        if not chunk.frame.width or not len(chunk):
            bad.add(chunk, chunk.problems)
            continue
        header = Header(chunk.frame.columns).without(source.ignore)
        if {"id", "verdict", "model"} <= set(header.names):
            frame, how = _read_verdicts(chunk), "published verdicts, which say what was blocked"
        else:
            roles = _roles(chunk, header, finder, [source.fields, names])
            frame, how = _read(chunk, roles), _describe(roles, source)
        used[how] = None
        # A topic can't be corrected, but a file can, and a lost chargeback would count as clean.
        if not isinstance(data, Messages):
            chunk.require_clean()
        bad.add(chunk, chunk.problems)
        frames.append(frame.filter(chunk.good() & ((frame["label"] != UNLABELLED) | frame["blocked"])))
    labels, place = pl.concat(frames), name_of(data)
    matched = int(labels["id"].is_in(ids.implode()).sum())
    if used:
        note("label_roles", f"{place}: {printable('; '.join(used))}")
    if labels.height and not matched:
        raise FraudscoreError(
            f"{place}: none of its {labels.height:,} labels has the id of a row of {name_of(source.data)}. "
            "Check that they cover one period, and name the column that they share with --field id=NAME. "
            f"Its columns are {header}"
        )
    counts = f"{labels.height:,} read, of which {labels.height - matched:,} matched no row"
    note("labels", f"labels: {counts} and {matched:,} matched ({place})", matched < labels.height / 2)
    return labels


def _settled_chunks(data: Input, source: Source) -> Iterator[Chunk]:
    for table in open_tables(data, source.spelling):
        yield from settled(table, table.chunks(), (), table.columns)


def _roles(chunk: Chunk, header: Header, finder: IdFinder, named: list[Mapping[str, str]]) -> dict[str, str]:
    place = chunk.origin.name
    if chunk.origin.headerless and len(header.names) <= 2:
        return dict(zip(("id", "label"), map(unnamed, range(len(header.names))), strict=False))
    roles = {"id": finder.column(chunk, header)}
    roles |= find_roles(header.without(roles.values()), ("label", "label_time"), place, named)
    rest = header.without(["id", *roles.values()])
    if "label_time" not in roles and (time := find_role(rest, "time", place, _ANY_TIME)):
        roles["time"] = time
    if "label" not in roles:
        for name in rest.names:
            marks = read_labels(chunk.on_trial(), name)
            mostly = (marks != UNLABELLED).sum() > chunk[name].count() / 2
            if ((marks == CLEAN).any() and mostly) or as_text(chunk[name]).str.contains(_CLEARED).any():
                raise FraudscoreError(
                    f"{place}: does column {name!r} hold the labels? If so pass --field label={name}; "
                    f"if every row is a fraud, pass --ignore {name}"
                )
            if others := as_text(chunk[name]).str.contains(_OTHER_DISPUTES).sum():
                note(
                    "other_disputes",
                    f"{place}: {name!r} gives {others:,} disputes a reason that isn't fraud, yet every row "
                    "counts as one. To leave them out, remove them or add a column `label`",
                    warning=True,
                )
    return roles


def _read_verdicts(chunk: Chunk) -> pl.DataFrame:
    """A verdict is no label, but it shows that the payment was blocked."""
    blocked = as_text(chunk["action"]).eq_missing("block")
    return _read_ids(chunk, "id").with_columns(
        label=pl.lit(UNLABELLED, pl.Int8), stated=pl.lit(None, pl.Int64), surely_known=False, blocked=blocked
    )


def _read_ids(chunk: Chunk, name: str) -> pl.DataFrame:
    ids = read_keys(chunk, name)
    chunk.reject(ids.is_null(), "is empty")
    return ids.cast(pl.String).to_frame("id")


def _read(chunk: Chunk, roles: dict[str, str]) -> pl.DataFrame:
    time = roles.get("label_time", roles.get("time"))
    return _read_ids(chunk, roles["id"]).with_columns(
        label=read_labels(chunk, roles["label"]) if "label" in roles else pl.lit(FRAUD, pl.Int8),
        stated=read_times_with_date(chunk, time) if time else pl.lit(None, pl.Int64),
        surely_known=pl.lit("label_time" in roles),
        blocked=False,
    )


def _describe(roles: dict[str, str], source: Source) -> str:
    time = roles.get("label_time", roles.get("time"))
    label = f"label={roles['label']}" if "label" in roles else "every row a fraud"
    known = f"label_time={time}" if time else f"known after {source.label_delay_days:g} days (--label-delay)"
    return f"id={roles['id']}, {label}, {known}"
