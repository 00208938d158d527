"""Payments that are in the data more than once, as when exports overlap."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files.cells.text import UNLABELLED
from fraudscore.files.checks.strays import times_of
from fraudscore.files.findings import note
from fraudscore.model.arrays import Ints
from fraudscore.model.events.batch import Events


def without_repeats(
    events: Events, marks: pl.DataFrame, ids: pl.Series | None
) -> tuple[Events, pl.DataFrame]:
    """Each payment once, with an id of its own. Where ids had to change, `marks` keeps the old as `id`."""
    rows = _by_content(events, marks) if ids is None else _by_id(events, marks, ids)
    if rows is None:
        return events, marks
    if ids is not None and rows["id"].n_unique() < rows["payment"].n_unique():
        marks = marks.with_columns(id=ids.cast(pl.String))
    if count := rows.height - rows["payment"].n_unique():
        events, marks, changed = _merged(events, marks, rows.drop("id", strict=False))
        how = "in another file" if ids is None else "with the same id"
        versions = f"; of the {changed:,} that had changed, the latest version is used" if changed else ""
        note("repeats", f"{count:,} rows were repeated {how}, and each payment counts once{versions}", True)
    if "id" not in marks.columns:
        return events, marks
    # A card would take a second payment with one id for the first again.
    use = pl.int_range(1, pl.len() + 1).over("id")
    numbered = pl.when(use > 1).then(pl.format("{} ({})", "id", use)).otherwise("id")
    own: Any = marks.select(numbered).to_series()
    reused = (own != marks["id"]).sum()
    note("reused_ids", f"{reused:,} rows have the id of a different payment, and all are kept", True)
    return replace(events, ids=own), marks


def _merged(events: Events, marks: pl.DataFrame, rows: pl.DataFrame) -> tuple[Events, pl.DataFrame, int]:
    """Each payment's latest version with its latest label, where it first appears; and how many changed."""
    labelled = pl.col("row").filter(pl.col("label") != UNLABELLED)
    if "label_time" in marks.columns:
        labelled = labelled.sort_by(
            pl.col("label_time").filter(pl.col("label") != UNLABELLED), maintain_order=True
        )
    # Of two exports, the one that reaches the later time was made later, whatever they are called.
    ends = (
        marks.with_columns(time=pl.lit(times_of(events, marks), pl.Int64))
        .group_by("file")
        .agg(end=pl.col("time").max())
    )
    payments = (
        rows.hstack(marks[rows["row"]])
        .join(ends, on="file")
        .sort(~pl.col("warm"), "end", "row")
        .group_by("payment")
        .agg(
            place=pl.col("row").filter(pl.col("warm") == pl.col("warm").last()).min(),
            version=pl.col("row").last(),
            label=pl.coalesce(labelled.last(), pl.col("row").last()),
            blocked=pl.col("blocked").any(),
            changed=(pl.col("content").n_unique() > 1) | (pl.col("label").n_unique() > 1),
        )
    )
    kept = np.ones(len(events), np.bool_)
    kept[rows["row"]], kept[payments["place"]] = False, True
    version, label = np.arange(len(events)), np.arange(len(events))
    version[payments["place"]], label[payments["place"]] = payments["version"], payments["label"]
    marks = marks.with_columns(marks["blocked"].clone().scatter(payments["version"], payments["blocked"]))
    labels = marks.select(pl.selectors.starts_with("label"))[label[kept]]
    return (
        events.take(version[kept]),
        marks[version[kept]].with_columns(labels),
        int(payments["changed"].sum()),
    )


def _by_id(events: Events, marks: pl.DataFrame, ids: pl.Series) -> pl.DataFrame | None:
    """The rows that share an id, and the `payment` that each is."""
    if (ids.dtype.is_integer() and (np.diff(ids.to_numpy()) > 0).all()) or ids.n_unique() == len(ids):
        return None
    shared = ids.is_duplicated().arg_true().to_numpy().astype(np.int64)
    values = _values(events, marks, shared)
    rows = pl.DataFrame({"row": shared, "id": ids.gather(shared), "content": values.hash_rows()})
    kept = ["card", "time", "location"] if events.transactions else []
    rows = rows.hstack(values.select(kept))
    same = {name: pl.col(name) == pl.col(name).first().over("id") for name in ("content", *kept)}
    alike = same["card"] & (same["time"] | same["location"]) if kept else same["content"]
    # Where ids start again in each file, a few meet the same card by chance, so all are judged at once.
    names_payments = rows.select(alike.filter(~pl.col("id").is_first_distinct()).mean()).item() > 0.5
    payment = pl.struct("id", *(kept[:1] if names_payments else ["content"])).hash()
    return rows.select("row", "id", "content", payment=payment)


def _by_content(events: Events, marks: pl.DataFrame) -> pl.DataFrame | None:
    """Without ids, equal rows of one file are a double charge, and equal rows without times may be chance."""
    if marks["file"].n_unique() == 1 or times_of(events, marks) is None:
        return None
    rows = marks.select("file", content=_values(events, marks, np.arange(len(events))).hash_rows())
    rows = rows.with_row_index("row").filter(pl.col("content").is_duplicated())
    nth = pl.int_range(pl.len()).over("file", "content")
    return rows.select("row", "content", payment=pl.struct("content", nth.alias("nth")).hash())


def _values(events: Events, marks: pl.DataFrame, rows: Ints) -> pl.DataFrame:
    """What tells one payment from another."""
    times = times_of(events, marks)
    columns: dict[str, Any] = {} if times is None else {"time": times[rows]}
    if made := events.transactions:
        columns |= {"card": made.cards[rows], "location": made.locations[rows], "amount": made.amounts[rows]}
    elif spend := events.spend:
        sums = np.bincount(spend.rows, spend.amounts * np.sqrt(spend.locations + 2), len(events))
        columns["spend"] = sums[rows]
    else:
        values = [*events.numbers[rows].T, *(texts.codes[rows] for texts in events.texts.values())]
        columns |= {str(index): column for index, column in enumerate(values)}
    return pl.DataFrame(columns)
