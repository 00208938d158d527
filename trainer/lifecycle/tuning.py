"""Changing a model's thresholds and rules without training."""

import dataclasses
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from fraudscore.files import latest_time
from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Rule
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.storage.rule_sets import under
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import events_at, model_features
from fraudscore.trainer.dataset.rule_fields import warn_of_absent_fields
from fraudscore.trainer.fitting.team_terms import Scored, as_scores, events_per_day
from fraudscore.trainer.lifecycle.promotion import trained_until
from fraudscore.trainer.lifecycle.succession import GROUPS, keeping
from fraudscore.trainer.metrics.alerts import outcome, share
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Recent:
    """The rows that a change is tried on: those newer than the model's training data, or else all."""

    history: History
    rows: Ints
    features: Floats

    @classmethod
    def of(cls, model: Model, history: History) -> Recent:
        rows = np.flatnonzero(~history.warm)
        if history.times is not None and (last := trained_until(model, end := latest_time(history.times))):
            times = history.times[rows]
            newer = rows[(last < times) & (times <= end)]
            if len(newer):
                rows = newer
            else:
                log.warning("the model was trained up to these rows' times, so the figures may flatter it")
        return cls(history, rows, model_features(model, history, rows))

    def verdicts(self, model: Model) -> Verdicts:
        return Scorer(model).decide(events_at(self.history, self.rows), self.features)

    @property
    def per_day(self) -> float | None:
        return events_per_day(None if self.history.times is None else self.history.times[self.rows])

    def figures(self, model: Model, prices: Settings | None = None) -> dict[str, Any]:
        """Alerts among all the rows, and the fraud caught among those with a label."""
        verdicts, labels = self.verdicts(model), self.history.labels[self.rows]
        amounts, known = model.kind.amounts(verdicts.events, model.money), labels >= 0
        judged = outcome(
            verdicts.fraud[known], labels[known] == 1, None if amounts is None else amounts[known]
        )
        alerts, reviewed = int(verdicts.fraud.sum()), verdicts.fraud & ~verdicts.blocked
        if prices and (prices.review_cost or prices.false_block_cost) and amounts is not None:
            judged["cost"] = float(
                amounts[(labels == 1) & ~verdicts.fraud].clip(0).sum()
                + (prices.review_cost or 0) * (reviewed & known).sum()
                + (prices.false_block_cost or 0) * (verdicts.blocked & (labels == 0)).sum()
            )
        return {
            "model": model.hash,
            "threshold": model.policy.threshold,
            "block_threshold": model.policy.block_threshold,
            "rules": len(model.policy.rules),
            "events": len(self.rows),
            "alerts": alerts,
            "alert_rate": share(alerts, len(self.rows)),
            "blocks": int(verdicts.blocked.sum()),
            "reviews_per_day": self.per_day and self.per_day * float(reviewed.mean()),
            "labelled": int(known.sum()),
        } | {name: value for name, value in judged.items() if name != "alerts"}


def tuned(
    model: Model, recent: Recent, wanted: Settings, rules: tuple[Rule, ...] | None, block: bool
) -> Model:
    """The model with the thresholds that `wanted` gives, and `rules` if any. `block` False drops actions."""
    warn_of_absent_fields(rules or (), model.kind, recent.history)
    ruled = model if rules is None else under(model, rules)
    policy = _policy(ruled, recent, _in_scores(wanted, ruled, recent, block), block)

    kept = dict(model.provenance.tuned)
    for group in GROUPS:
        if any(getattr(wanted, name) is not None for name in group) or (group is GROUPS[1] and not block):
            kept |= {name: getattr(wanted, name) for name in group}
    return keeping(structs.replace(model, policy=policy), kept)


def _in_scores(wanted: Settings, model: Model, recent: Recent, block: bool) -> Settings:
    """Prices and reviews are worked out on the rows that the rules leave to the score."""
    if not wanted.in_team_terms:
        return wanted
    verdicts, per_day = recent.verdicts(model), recent.per_day
    if not (left := verdicts.fired < 0).any():
        raise FraudscoreError("the rules decide every row, so no threshold changes anything")
    if block and all(getattr(wanted, name) is None for name in GROUPS[1]):
        wanted = dataclasses.replace(wanted, block_threshold=model.policy.block_threshold)
    if wanted.reviews_per_day and per_day:
        rules = model.policy.rules
        blocking = wanted.block_threshold is not None or wanted.block_rate or wanted.false_block_cost
        queued = [rule.verdict == "fraud" and not (blocking and rule.action == "block") for rule in rules]
        taken = per_day * float(np.array([*queued, False])[verdicts.fired].mean())
        if taken >= wanted.reviews_per_day:
            raise FraudscoreError(f"the rules alone send {taken:,.1f} events a day to review")
        wanted = dataclasses.replace(wanted, reviews_per_day=wanted.reviews_per_day - taken)
    amounts, labels = model.kind.amounts(verdicts.events, model.money), recent.history.labels[recent.rows]
    rows = Scored(
        verdicts.scores[left],
        labels[left],
        np.ones(left.sum()),
        None if amounts is None else amounts[left],
        per_day and per_day * float(left.mean()),
    )
    found = as_scores(wanted, rows)
    if found.block_threshold is not None and all(getattr(found, name) is None for name in GROUPS[0]):
        return dataclasses.replace(found, threshold=min(model.policy.threshold, found.block_threshold))
    return found


def _policy(model: Model, recent: Recent, wanted: Settings, block: bool) -> Policy:
    scores, labels = model.detector.score(recent.features), recent.history.labels[recent.rows]
    ranking = Ranking.of(scores, labels == 1)
    threshold = model.policy.threshold if wanted.threshold is None else wanted.threshold
    if wanted.alert_rate:
        threshold = ranking.threshold_for_rate(wanted.alert_rate)
    if wanted.precision:
        if not (labels == 1).any():
            raise FraudscoreError("--precision needs recent rows that are labelled as fraud")
        labelled = Ranking.of(scores[labels >= 0], labels[labels >= 0] == 1)
        threshold = labelled.threshold_for_precision(wanted.precision)
    upper = model.policy.block_threshold if wanted.block_threshold is None else wanted.block_threshold
    if wanted.block_rate:
        upper = ranking.threshold_for_rate(wanted.block_rate)
    try:
        return Policy(threshold, upper if block else None).under(model.policy.rules, model.policy.lists)
    except ValueError as error:
        raise UsageError(str(error)) from None


def noted(model: Model, note: str) -> Model:
    """With a few words on how it came about, for the registry's list."""
    return structs.replace(model, provenance=structs.replace(model.provenance, note=note))
