"""Changing a model's thresholds and rules without training, and keeping the change through retraining."""

import dataclasses
import logging
import math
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
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import events_at, model_features
from fraudscore.trainer.dataset.rule_fields import warn_of_absent_fields
from fraudscore.trainer.lifecycle.promotion import trained_until
from fraudscore.trainer.metrics.alerts import outcome, share
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

# The settings of each group are different ways to give one threshold.
GROUPS = (("threshold", "alert_rate", "precision"), ("block_threshold", "block_rate"))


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

    def figures(self, model: Model) -> dict[str, Any]:
        """Alerts among all the rows, and the fraud caught among those with a label."""
        events = events_at(self.history, self.rows)
        verdicts, labels = Scorer(model).decide(events, self.features), self.history.labels[self.rows]
        amounts, known = model.kind.amounts(events, model.money), labels >= 0
        judged = outcome(
            verdicts.fraud[known], labels[known] == 1, None if amounts is None else amounts[known]
        )
        alerts = int(verdicts.fraud.sum())
        return {
            "model": model.hash,
            "threshold": model.policy.threshold,
            "block_threshold": model.policy.block_threshold,
            "rules": len(model.policy.rules),
            "events": len(self.rows),
            "alerts": alerts,
            "alert_rate": share(alerts, len(self.rows)),
            "blocks": int(verdicts.blocked.sum()),
            "labelled": int(known.sum()),
        } | {name: value for name, value in judged.items() if name != "alerts"}


def tuned(
    model: Model, recent: Recent, wanted: Settings, rules: tuple[Rule, ...] | None, block: bool
) -> Model:
    """The model with the thresholds that `wanted` gives, and `rules` if any. `block` False drops actions."""
    warn_of_absent_fields(rules or (), model.kind, recent.history)
    scores, labels = model.detector.score(recent.features), recent.history.labels[recent.rows]
    ranking = Ranking.of(scores, labels == 1)
    threshold = model.policy.threshold if wanted.threshold is None else wanted.threshold
    if wanted.alert_rate:
        threshold = ranking.threshold_for_rate(wanted.alert_rate)
    if wanted.precision:
        if not (labels == 1).any():
            raise FraudscoreError("--precision needs recent rows that are labelled as fraud")
        threshold = Ranking.of(scores[labels >= 0], labels[labels >= 0] == 1).threshold_for_precision(
            wanted.precision
        )
    upper = model.policy.block_threshold if wanted.block_threshold is None else wanted.block_threshold
    if wanted.block_rate:
        upper = ranking.threshold_for_rate(wanted.block_rate)
    try:
        policy = Policy(threshold, upper if block else None)
    except ValueError as error:
        raise UsageError(str(error)) from None

    policy = policy.under(model.policy.rules if rules is None else rules, model.policy.lists)

    kept = dict(model.provenance.tuned)
    for group in GROUPS:
        if any(getattr(wanted, name) is not None for name in group) or (group is GROUPS[1] and not block):
            kept |= {name: getattr(wanted, name) for name in group}
    return _keeping(structs.replace(model, policy=policy), kept)


def released(model: Model) -> Model:
    """The same model, whose settings the next retraining needn't keep."""
    was = model.provenance
    settings = {name: value for name, value in was.settings.items() if was.tuned.get(name) != value}
    settings = {name: value for name, value in settings.items() if name not in GROUPS[0]}
    return structs.replace(model, provenance=structs.replace(was, settings=settings, tuned={}))


def kept_settings(settings: Settings, current: Model) -> Settings:
    """A tuned threshold overrules the job's options, which were written before it."""
    kept = {name: value for name, value in current.provenance.tuned.items() if name != "rules"}
    scale = (current.detector.name, current.provenance.settings.get("algorithm", settings.algorithm))
    same_scale = scale == (settings.detector, settings.algorithm)
    if not same_scale and any(kept.get(group[0]) is not None for group in GROUPS):
        raise UsageError(
            "a tuned threshold doesn't suit another method's scores: drop it with `tune --reset`"
        )
    if all(getattr(settings, name) is None and kept.get(name) is None for name in GROUPS[0]):
        # The team's workload was chosen once, and a job that is silent about it doesn't change it.
        kept |= {name: current.provenance.settings.get(name) for name in GROUPS[0][0 if same_scale else 1 :]}
    if any(value is not None for value in kept.values()):
        said = ", ".join(f"{name} {value:g}" for name, value in kept.items() if value is not None)
        log.info("keeping what was chosen earlier: %s", said.replace("_", " "))
    settings = dataclasses.replace(settings, **kept)
    if current.policy.block_threshold is None or settings.block_threshold is not None or settings.block_rate:
        return settings
    # A queue relies on each verdict's action, so a job that is silent about blocking doesn't end it.
    trained: dict[str, Any] = {name: current.provenance.settings.get(name) for name in GROUPS[1]}
    if trained["block_threshold"] is not None:
        if not same_scale:
            raise UsageError("the current model blocks by another method's scores: pass --block-rate")
        trained["block_threshold"] = max(trained["block_threshold"], settings.threshold or -math.inf)
    return dataclasses.replace(settings, **trained)


def carry_over(candidate: Model, current: Model, fields: dict[str, str]) -> Model:
    """Give the candidate the names and unit that running workers rely on."""
    names = candidate.fields | current.fields | {role: name for role, name in fields.items() if role != name}
    model = structs.replace(candidate, fields=names, minor_units=current.minor_units)
    return _keeping(model, current.provenance.tuned)


def noted(model: Model, note: str) -> Model:
    """With a few words on how it came about, for the registry's list."""
    return structs.replace(model, provenance=structs.replace(model.provenance, note=note))


def _keeping(model: Model, kept: dict[str, Any]) -> Model:
    return structs.replace(model, provenance=structs.replace(model.provenance, tuned=kept))
