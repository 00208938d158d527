"""Verdicts as a table. A column has one type, so ids and copied fields are text.

This is the one module of the model that needs Polars, and a worker never imports it.
"""

from typing import Any

import msgspec
import numpy as np
import polars as pl

from fraudscore.model.decision.verdicts import Verdict, Verdicts

_REASON = pl.Struct(
    {
        "feature": pl.String,
        "value": pl.Float64,
        "category": pl.String,
        "contribution": pl.Float64,
        "text": pl.String,
    }
)


def schema_of(copy: tuple[str, ...]) -> pl.Schema:
    columns: dict[str, Any] = {"id": pl.String, "verdict": pl.String, "score": pl.Float64, "model": pl.String}
    columns |= {"reasons": pl.List(_REASON), "action": pl.String, "rule": pl.String}
    columns |= {"shadow_rules": pl.List(pl.String), "unscored": pl.String}
    return pl.Schema(columns | ({"fields": pl.Struct(dict.fromkeys(copy, pl.String))} if copy else {}))


def frame_of(records: list[Verdict], copy: tuple[str, ...]) -> pl.DataFrame:
    columns = {
        "id": [f"{record.id}" for record in records],
        "verdict": [record.verdict for record in records],
        "score": [record.score for record in records],
        "model": [record.model for record in records],
        "reasons": _reasons(records),
        "action": [record.action for record in records],
        "rule": [record.rule for record in records],
        "shadow_rules": [record.shadow_rules for record in records],
        "unscored": [record.unscored for record in records],
    }
    if copy:
        copied = {name: [_text(record.fields, name) for record in records] for name in copy}
        columns["fields"] = pl.DataFrame(copied, dict.fromkeys(copy, pl.String)).to_struct()
    return pl.DataFrame(columns, schema_of(copy))


def table_of(verdicts: Verdicts) -> pl.DataFrame:
    """Without ids. Most verdicts differ only in their score, so one record stands for them all."""
    unusual = verdicts.fraud | (verdicts.fired >= 0)
    if verdicts.shadowed is not None:
        unusual |= verdicts.shadowed.any(axis=1)
    rows = np.concatenate([np.flatnonzero(unusual), np.flatnonzero(~unusual)[:1]])
    chosen = np.where(unusual, np.cumsum(unusual) - 1, len(rows) - 1)
    table = frame_of(verdicts.take(rows).records(), ()).drop("id")
    return table[chosen].with_columns(score=pl.Series(verdicts.scores))


def _reasons(records: list[Verdict]) -> pl.Series:
    """Nested values are slow to build, so only alerts get their own. The rest share one empty list."""
    alerts = [row for row, record in enumerate(records) if record.reasons]
    lists = [
        [
            {
                "feature": reason.feature,
                "category" if isinstance(reason.value, str) else "value": reason.value,
                "contribution": reason.contribution,
                "text": reason.text,
            }
            for reason in records[row].reasons
        ]
        for row in alerts
    ]
    # Through JSON, which is faster here, and turns NaN into null as in a published verdict.
    texts = pl.Series([msgspec.json.encode(each).decode() for each in ([], *lists)])
    chosen = np.zeros(len(records), np.uint32)
    chosen[alerts] = np.arange(1, len(alerts) + 1)
    return texts.str.json_decode(pl.List(_REASON)).gather(chosen)


def _text(fields: dict[str, Any] | None, name: str) -> str | None:
    value = (fields or {})[name]
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
