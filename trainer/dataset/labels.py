"""Each row's label, and the time at which it became known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fraudscore.files import CLEAN, FRAUD, UNKNOWN, UNLABELLED, Source, latest_time, note, read_label_files
from fraudscore.files import listed as listed_names
from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.errors import FraudscoreError

DAY_MS = 86_400_000
NEVER = np.iinfo(np.int64).max

Marks = NDArray[np.int8]


class Replaced(NamedTuple):
    """Labels that stood from their time until a later one for the same row took their place."""

    rows: Ints
    labels: Marks
    times: Ints


@dataclass(frozen=True)
class Labels:
    """For each row: 1 fraud, 0 clean, or -1 where there is no label."""

    labels: Marks
    """What to train and judge on."""
    outcomes: Marks
    """Every label known, including those of rows too young to be judged fairly."""
    times: Ints
    """When each outcome became known, in milliseconds. NEVER where there is none, or rows have no times."""
    now: int | None
    """The latest moment that the data shows. The wall clock plays no part."""
    replaced: Replaced


def label_rows(
    ids: pl.Series,
    times: Ints | None,
    source: Source,
    own: pl.DataFrame | None = None,
    names: Mapping[str, str] | None = None,
    decisions: Sequence[str] = (),
) -> Labels:
    """Join `source.labels` to rows. `own` holds the rows' own `label` and `label_time`, if they have any.

    `names` holds the data's column names by role, which the label files may share. `decisions` are
    the columns from which `own` has `blocked`.
    """
    marks, known, stated = _own_labels(own, times, source, len(ids))
    blocked = np.zeros(len(ids), np.bool_) if own is None else own["blocked"].to_numpy(writable=True)
    listed = None
    if source.labels:
        ids = ids.cast(pl.String)
        listed = _match(read_label_files(source, names or {}, ids), ids, times, source)
        blocked[listed.filter("blocked")["row"].to_numpy()] = True
        labelled = listed.filter(pl.col("label") != UNLABELLED)
        # Verdicts alone say nothing of the payments that they don't name.
        listed = labelled if labelled.height or not listed.height else None
    now = None
    if times is not None and len(times):
        arrivals = [] if listed is None else [listed["stated"].drop_nulls().to_numpy()]
        now = latest_time(np.concatenate([times, known[stated], *arrivals]))

    replaced, mature = Replaced(np.zeros(0, np.int64), np.zeros(0, np.int8), np.zeros(0, np.int64)), None
    if listed is not None:
        if _lists_exceptions(listed, marks):
            mature = _presume_clean(marks, known, times, now, round(source.maturity_days * DAY_MS))
        replaced = _apply(listed, marks, known, stated)
    replaced = _forget_blocked(marks, blocked, replaced, decisions)
    outcomes = np.maximum(marks, UNKNOWN)
    known[outcomes == UNKNOWN] = NEVER
    labels = outcomes if mature is None else np.where(mature, outcomes, np.int8(UNKNOWN))
    return Labels(labels, outcomes, known, now, replaced)


def _forget_blocked(marks: Marks, blocked: Bools, replaced: Replaced, columns: Sequence[str]) -> Replaced:
    """Take the clean label from each blocked payment. One that was confirmed as a fraud stays a fraud."""
    if count := np.count_nonzero(unknown := blocked & (marks != FRAUD)):
        shown = f" (as {listed_names(columns)} says)" if columns else ""
        note("blocked", f"{count:,} payments were blocked or declined{shown}, and don't count as clean")
    marks[unknown] = UNKNOWN
    kept = ~blocked[replaced.rows] | (replaced.labels == FRAUD)
    return Replaced(*(column[kept] for column in replaced))


def _own_labels(
    own: pl.DataFrame | None, times: Ints | None, source: Source, count: int
) -> tuple[Marks, Ints, Bools]:
    """The rows' own labels, when each became known, and whether the row states that time."""
    marks, stated = np.full(count, UNLABELLED, np.int8), np.zeros(count, np.bool_)
    if own is not None:
        marks = own["label"].to_numpy(writable=True)
    if times is None:
        return marks, np.full(count, NEVER), stated
    known = times + round(source.label_delay_days * DAY_MS)
    if own is not None and "label_time" in own.columns:
        stated = own["label_time"].is_not_null().to_numpy()
        known[stated] = np.maximum(own["label_time"].drop_nulls().to_numpy(), times[stated])
    return marks, known, stated


def _lists_exceptions(listed: pl.DataFrame, marks: Marks) -> bool:
    """Whether more rows lack a label than are marked clean, as when only chargebacks are listed."""
    absent = marks == UNLABELLED
    absent[listed["row"].to_numpy()] = False
    return bool(absent.sum() > (marks == CLEAN).sum() + (listed["label"] == CLEAN).sum())


def _match(listed: pl.DataFrame, ids: pl.Series, times: Ints | None, source: Source) -> pl.DataFrame:
    """The listed labels that have a row, with that `row` and the time `known`, earliest first."""
    rows = ids.to_frame("id").with_row_index("row")
    listed = listed.with_row_index("order")
    matched = rows.lazy().join(listed.lazy(), on="id").collect()
    if doubtful := matched.filter(pl.col("order").is_duplicated())["order"].n_unique():
        raise FraudscoreError(
            f"{doubtful:,} labels have an id that several different payments share, as when ids start again "
            "in each file; name a column that tells all the payments apart with --field id=NAME"
        )
    if times is None:
        return matched.sort("stated", "order").with_columns(known=pl.lit(NEVER, pl.Int64))
    happened = pl.lit(pl.Series(times[matched["row"].to_numpy()]))
    # A column just called `time` may be the transaction's, and no label is known that soon.
    stated = pl.when(pl.col("surely_known") | (pl.col("stated") > happened)).then("stated")
    known = (
        pl.col("stated")
        .clip(lower_bound=happened)
        .fill_null(happened + round(source.label_delay_days * DAY_MS))
    )
    return matched.with_columns(stated=stated).with_columns(known=known).sort("known", "order")


def _presume_clean(
    marks: Marks, known: Ints, times: Ints | None, now: int | None, maturity: int
) -> Bools | None:
    """Mark mature unlabelled rows as clean. Return which rows are mature, or None if all are."""
    if times is None or now is None:
        note("maturity", "labels: the rows have no times, so every row that isn't listed counts as clean")
        marks[marks == UNLABELLED] = CLEAN
        return None
    # The young frauds go too: without the clean rows of their days they would distort every figure.
    mature = times <= now - maturity
    presumed = mature & (marks == UNLABELLED)
    marks[presumed], known[presumed] = CLEAN, times[presumed] + maturity
    note(
        "maturity",
        f"labels: unlisted rows count as clean after {maturity / DAY_MS:g} days (--maturity); "
        f"{len(times) - int(mature.sum()):,} newer rows are left out",
    )
    return mature


def _apply(listed: pl.DataFrame, marks: Marks, known: Ints, stated: Bools) -> Replaced:
    """Give each row its latest label. A row's own label beats a listed one only by a later stated time."""
    rows = listed["row"].unique().sort().to_numpy()
    own = pl.DataFrame(
        {"row": rows, "label": marks[rows], "known": known[rows], "own": np.ones(len(rows), bool)}
    )
    stands = pl.col("known") <= pl.col("known").filter(~pl.col("own")).min().over("row")
    stands |= pl.lit(pl.Series(stated)).gather(pl.col("row"))
    every = (
        pl.concat(
            [own.filter(pl.col("label") != UNLABELLED), listed.select("row", "label", "known", own=False)]
        )
        .filter(~pl.col("own") | stands)
        .sort("known", maintain_order=True)
    )
    last = every["row"].is_last_distinct()
    final, earlier = every.filter(last), every.filter(~last & pl.col("label").is_in([FRAUD, CLEAN]))
    marks[final["row"].to_numpy()] = final["label"].to_numpy()
    known[final["row"].to_numpy()] = final["known"].to_numpy()
    return Replaced(
        earlier["row"].cast(pl.Int64).to_numpy(), earlier["label"].to_numpy(), earlier["known"].to_numpy()
    )
