"""`Model.score`: a pandas or Polars frame in, and a frame of verdicts out."""

from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl
lazy import pandas as pd  # type: ignore[import-untyped]

from fraudscore.files import BadRows, Input, Source, ids_as_series
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdict_table import frame_of, table_of
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.evaluation.scoring import score_batches
lazy from fraudscore.model.decision.model import Model


class _Refusing(BadRows):
    def add(self, chunk: Any, problems: dict[int, str]) -> None:
        if problems:
            row = min(problems)
            raise FraudscoreError(
                f'{chunk.place(row)}: {problems[row]}. Pass bad_rows="keep" to score the other rows'
            )


def score_frame(model: Model, frame: Input, bad_rows: str, options: dict[str, Any]) -> Any:
    if bad_rows not in ("raise", "keep"):
        raise UsageError(f'bad_rows is "raise" or "keep", not {bad_rows!r}')
    if unknown := options.keys() - {each.name for each in fields(Source)}:
        raise UsageError(f"{min(unknown)!r} is not one of the options of a Source")
    source = Source(frame, **options)
    scorer = Scorer(model, fields=source.fields, minor_units=source.minor_units)
    bad = _Refusing() if bad_rows == "raise" else BadRows()
    parts = [_every_row(verdicts) for verdicts in score_batches(scorer, source, bad)]
    empty = frame_of([], ()).with_columns(error=pl.lit(None, pl.String))
    table = pl.concat(parts or [empty], how="vertical_relaxed", rechunk=True)
    if bad_rows == "raise":
        table = table.drop("error")
    index = frame.index if hasattr(frame, "iloc") else None  # type: ignore[union-attr]
    return table if index is None else _as_pandas(table, index)


def _every_row(verdicts: Verdicts) -> pl.DataFrame:
    """A bad row has an `error`, and no verdict unless a rule decides it."""
    events, table = verdicts.events, table_of(verdicts)
    ids, errors = ids_as_series(events.ids), pl.repeat(None, len(events), dtype=pl.String, eager=True)
    if events.problems:
        errors = errors.scatter(list(events.problems), [each.detail for each in events.problems.values()])
        places = pl.repeat(None, len(events), dtype=pl.Int64, eager=True)
        table = table.select(pl.all().gather(places.scatter(verdicts.rows, np.arange(len(verdicts)))))
        # Where the id is what's wrong, a placeholder stands for it.
        ids = ids.set(errors.is_not_null() & ids.cast(pl.String).is_in(["", "0"]), None)
    return table.insert_column(0, ids.alias("id")).with_columns(error=errors)


def _as_pandas(table: pl.DataFrame, index: Any) -> Any:
    """Polars' own conversion needs pyarrow."""
    columns = {column.name: _as_array(column) for column in table}
    # A log of changes leaves fewer rows than it has.
    return pd.DataFrame(columns, index=index if len(index) == table.height else None)


def _as_array(column: pl.Series) -> Any:
    if column.dtype.is_integer() and column.has_nulls():
        return pd.array(column.to_list(), "Int64")
    if column.dtype != pl.List:
        return column.to_numpy()
    lists, alerts = np.empty(len(column), object), (column.list.len() > 0).arg_true()
    lists.fill([])
    lists[alerts.to_numpy()] = np.fromiter(column.gather(alerts).to_list(), object)
    return lists
