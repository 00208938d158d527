"""Whether a candidate may replace the current model: which rows decide it, and by what measure."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from fraudscore.files import latest_time
from fraudscore.model.arrays import Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.retention import DAY
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.metrics.figures import Evaluation, evaluate

# The period is kept short, because the candidate doesn't learn from it.
LARGEST_SHARE = 0.2
USUAL_DAYS = 14
ENOUGH_FRAUDS = 100
MISDATED_DAYS = 180
# How many standard deviations above random alerts a candidate's catch must be.
BEYOND_CHANCE = 3


def newest_period(history: History, current: Model | None, days: float | None) -> int:
    """The first row of the newest period that has labels and that the current model wasn't trained on.

    The history is in time order. Rows without times are taken to have been appended.
    """
    labelled = np.flatnonzero(history.labels >= 0)
    if not len(labelled):
        return len(history)
    start = int(labelled[int(len(labelled) * (1 - LARGEST_SHARE))])
    seen = current.provenance if current else None
    if history.times is None:
        if seen and (seen.rows < len(labelled) or seen.data_hash == history.data_hash):
            start = max(start, int(np.append(labelled, len(history))[min(seen.rows, len(labelled))]))
        return start
    times, end = history.times, latest_time(history.times[labelled])
    if days is None:
        enough = times[history.labels == 1][-ENOUGH_FRAUDS:].min(initial=end)
        first = max(times[start], min(end - USUAL_DAYS * DAY, enough))
    else:
        first = end - round(days * DAY)
    if current and (last := trained_until(current, end)) is not None:
        first = max(first, last + 1)
    return int(np.searchsorted(times, first))


def trained_until(model: Model, end: int) -> int | None:
    """None if that is implausibly far past the data's `end`: one misdated row could set it in format 1."""
    last = model.provenance.last_time
    return last if last is not None and last <= end + MISDATED_DAYS * DAY else None


def judge_current(model: Model, history: History, rows: Ints) -> Evaluation:
    """With the history's rates, so that a currency that is new to the model doesn't hand its rival a win."""
    priced = structs.replace(model, money=history.money)
    evaluation = evaluate(priced, as_seen_by(model, history), rows)
    return replace(evaluation, verdicts=replace(evaluation.verdicts, model=model))


def as_seen_by(model: Model, history: History) -> History:
    """The history with its columns and locations in the order that an earlier model knows them."""
    events, columns = history.events, model.kind.columns
    lacking = [name for name in columns.numeric if name not in history.columns.numeric]
    lacking += [name for name in columns.categories if name not in events.texts]
    if model.kind.locations and history.locations and events.spend:
        known = model.kind.locations.index
        places = np.array([known.get(name, -1) for name in history.locations.ids], np.int32)[
            events.spend.locations
        ]
        kept = places >= 0  # spend at a location that is new adds to none of the earlier model's clusters
        spend = type(events.spend)(events.spend.rows[kept], places[kept], events.spend.amounts[kept])
        events = replace(events, spend=spend)
    if lacking:
        raise FraudscoreError(
            f"the current model reads {', '.join(lacking)}, so it can't be judged on data without that. "
            "To replace it unjudged, use `train` and `registry add`"
        )
    return replace(history, events=events).with_columns(columns)


@dataclass(frozen=True)
class Contest:
    """Two models on the same rows, each allowed the same number of alerts."""

    candidate: Evaluation
    current: Evaluation
    alert_rate: float | None = None

    @property
    def budget(self) -> int:
        """By default what the current model flags, since that is the work the team has now."""
        if self.alert_rate:
            # A rate is of the model's own alerts. Those of the rules come on top, and would crowd them out.
            verdicts = self.current.verdicts
            forced = int(np.count_nonzero(verdicts.fraud & (verdicts.fired >= 0)))
            return min(math.ceil(self.alert_rate * len(verdicts)) + forced, len(verdicts))
        return int(self.current.verdicts.fraud.sum() or self.current.fraud.sum())

    def caught(self, evaluation: Evaluation) -> float:
        """Where the budget ends among equal scores, they count in proportion."""
        ranking = evaluation.ranking
        return float(np.interp(self.budget, np.append(0, ranking.alerts), np.append(0, ranking.caught)))

    def objection(self) -> str | None:
        """Why the candidate can't be promoted."""
        new, old, rate = self.caught(self.candidate), self.caught(self.current), self.current.fraud.mean()
        if new < old:
            return (
                f"with {self.budget:,} alerts it catches {new:,.0f} frauds, and the current model {old:,.0f}"
            )
        if new == old and _precision(self.candidate) < _precision(self.current):
            return "it catches as many frauds as the current model, but its average precision is lower"
        # Faulty labels make both models look alike, and would let one that was trained on them through.
        variance = self.budget * rate * (1 - rate) * (1 - self.budget / len(self.current.fraud))
        if new < self.budget * rate + BEYOND_CHANCE * math.sqrt(variance):
            return f"its {self.budget:,} alerts catch no more fraud than chance could: check the labels"
        return None

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"role": role, "model": each.model.hash, "alert_budget": self.budget}
            | {"caught_in_budget": round(self.caught(each))}
            | {name: each.figures[name] for name in ("frauds", "average_precision", "roc_auc")}
            for role, each in (("current", self.current), ("candidate", self.candidate))
        ]


def _precision(evaluation: Evaluation) -> float:
    return evaluation.ranking.average_precision() or 0.0
