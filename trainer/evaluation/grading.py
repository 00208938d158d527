"""Published verdicts, set against the labels that came later."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fraudscore.files import Chunk, Input, Spelling, ids_as_series, read_chunks
from fraudscore.model.arrays import Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.retention import DAY
from fraudscore.trainer.dataset.history import History, Source
from fraudscore.trainer.metrics.alerts import outcome
from fraudscore.trainer.metrics.figures import HOW_TO_LABEL

log = logging.getLogger(__name__)

_SCHEMA = {"id": pl.String, "model": pl.String, "verdict": pl.String, "action": pl.String, "rule": pl.String}
_SHADOWS = pl.List(pl.String)


class _Published(msgspec.Struct, gc=False):
    id: int | str
    model: str
    verdict: str
    action: str | None = None
    rule: str | None = None
    shadow_rules: list[str] | None = None


def verdicts_in_file(path: Input) -> pl.DataFrame:
    """From any table with the columns id, model and verdict, such as `score` and `replay` write."""
    frames = []
    for chunk in read_chunks(path, Spelling()):
        chunk.require_clean()
        if lacking := [name for name in ("id", "model", "verdict") if name not in chunk.columns]:
            raise FraudscoreError(f"{path} holds no verdicts: it has no `{lacking[0]}`")
        frames.append(
            pl.DataFrame([chunk[name].cast(pl.String) for name in _SCHEMA]).with_columns(
                shadow_rules=_shadow_rules(chunk), published=pl.lit(None, pl.Int64)
            )
        )
    return _checked(frames, str(path))


def _shadow_rules(chunk: Chunk) -> pl.Series:
    """Parquet keeps a list. A table's cell holds none of JSON's, so those are read from the documents."""
    column = chunk["shadow_rules"]
    if isinstance(column.dtype, pl.List):
        return column.cast(_SHADOWS)
    if not column.count() or not chunk.documents:
        return pl.Series([None] * len(chunk), dtype=_SHADOWS)
    try:
        decode = msgspec.json.Decoder(_Published).decode
        return pl.Series([decode(text or b"").shadow_rules for text in chunk.documents], dtype=_SHADOWS)
    except msgspec.DecodeError:
        raise FraudscoreError(f"{chunk.origin.name} holds records that are not verdicts") from None


def verdicts_in_topic(topic: str, batches: Iterable[tuple[Sequence[bytes | None], Ints]]) -> pl.DataFrame:
    """From batches of values, with the time at which each was published."""
    decode, frames = msgspec.json.Decoder(_Published).decode, []
    for values, times in batches:
        try:
            rows = [
                (str(each.id), each.model, each.verdict, each.action, each.rule, each.shadow_rules)
                for each in map(decode, (v or b"" for v in values))
            ]
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            raise FraudscoreError(f"the topic {topic} holds records that are not verdicts") from None
        frames.append(
            pl.DataFrame(rows, _SCHEMA | {"shadow_rules": _SHADOWS}, orient="row").with_columns(
                published=times
            )
        )
    return _checked(frames, topic)


def _checked(frames: list[pl.DataFrame], name: str) -> pl.DataFrame:
    if not sum(frame.height for frame in frames):
        raise FraudscoreError(f"{name} holds no verdicts")
    verdicts = pl.concat(frames)
    whole = verdicts["verdict"].is_in(["fraud", "not_fraud"]) & verdicts["id"].is_not_null()
    if not (whole := whole.fill_null(False) & verdicts["model"].is_not_null()).all():
        raise FraudscoreError(f"{name}: record {whole.arg_min() + 1:,} is not a verdict")  # type: ignore[operator]
    verdicts = verdicts.with_columns(blocked=pl.col("action").eq_missing("block").any().over("id"))
    # An event that was delivered twice is graded once, by the verdict that came first.
    return verdicts.unique(["id", "model"], keep="first", maintain_order=True)


def grade(verdicts: pl.DataFrame, history: History, model: Model, source: Source) -> dict[str, Any]:
    """Figures for all the verdicts, and in `models` and `weeks` for each model and each model's week.

    `history` holds the events, which have the times and amounts. `model` only says how to read them.
    """
    if not source.labels and (history.outcomes < 0).all():
        raise FraudscoreError(f"no row has a label to grade the verdicts by: {HOW_TO_LABEL}")
    joined = _joined(verdicts, history, model, source)
    if not joined.height:
        raise FraudscoreError("no verdict has the id of an event in the data")
    if unmatched := verdicts.height - joined.height:
        log.warning("%s verdicts have no event in the data, and are left out", f"{unmatched:,}")
    models = joined.sort("week").group_by("model", maintain_order=True)
    weeks = joined.sort("week").group_by("week", "model", maintain_order=True)
    shadowed = joined.filter(pl.col("shadow_rules").list.len() > 0).explode("shadow_rules")
    return _figures(joined) | {
        "without_event": unmatched,
        "models": [{"model": name} | _figures(rows) for (name,), rows in models],
        "weeks": [{"week": week, "model": name} | _figures(rows) for (week, name), rows in weeks],
        "actions": _by("action", joined),
        "rules": _by("rule", joined),
        # Each is graded as if it had flagged the events that it held for.
        "shadow_rules": _by("rule", shadowed.with_columns(rule="shadow_rules", verdict=pl.lit("fraud"))),
    }


def _by(name: str, joined: pl.DataFrame) -> list[dict[str, Any]]:
    """Recall is left out, since most frauds are in another group."""
    groups = joined.drop_nulls(name).sort(name).group_by(name, maintain_order=True)
    graded = [{name: value} | _figures(rows) for (value,), rows in groups]
    return [{key: figure for key, figure in row.items() if key != "recall"} for row in graded]


def _joined(verdicts: pl.DataFrame, history: History, model: Model, source: Source) -> pl.DataFrame:
    columns = {
        "id": ids_as_series(history.events.ids).cast(pl.String),
        "label": history.labels,
        "time": history.times,
        "amount": model.kind.amounts(history.events, model.money),
    }
    events = pl.DataFrame({name: column for name, column in columns.items() if column is not None})
    joined = verdicts.join(events.unique("id", keep="first"), on="id", maintain_order="left")
    time = pl.col("time" if history.times is not None else "published")
    now = time.max() if history.now is None else pl.lit(history.now)
    young = (time > now - round(source.maturity_days * DAY)).fill_null(False)
    if history.times is None and source.labels:
        # Events without times couldn't be told young when the labels were joined to them.
        joined = joined.with_columns(label=pl.when(young).then(-1).otherwise("label"))
    week = pl.from_epoch(time, "ms").dt.truncate("1w").dt.strftime("%Y-%m-%d")
    # No chargeback can follow a block, so only a confirmed fraud is an outcome.
    blocked = pl.col("blocked") & (pl.col("label") != 1)
    return joined.with_columns(
        week=week,
        blocked=blocked,
        label=pl.when(blocked).then(-1).otherwise("label"),
        too_recent=young & (pl.col("label") < 0) & ~blocked,
    )


def _figures(rows: pl.DataFrame) -> dict[str, Any]:
    graded = rows.filter(pl.col("label") >= 0)
    flagged, fraud = (graded["verdict"] == "fraud").to_numpy(), (graded["label"] == 1).to_numpy()
    amounts = np.asarray(graded["amount"]) if "amount" in rows.columns else None
    too_recent, blocked = int(rows["too_recent"].sum()), int(rows["blocked"].sum())
    counts = {
        "verdicts": rows.height,
        "too_recent": too_recent,
        "blocked": blocked,
        "no_label": rows.height - graded.height - too_recent - blocked,
    }
    return counts | outcome(flagged, fraud, amounts)
