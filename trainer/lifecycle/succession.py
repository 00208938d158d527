"""What a model inherits from the one before it: the choices that were made, and the names in use."""

import dataclasses
import logging
import math
from typing import Any

from msgspec import structs

from fraudscore.model.decision.model import Model
from fraudscore.model.errors import UsageError
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

# The settings of each group are different ways to give one threshold.
GROUPS = (
    ("threshold", "alert_rate", "precision", "reviews_per_day", "review_cost"),
    ("block_threshold", "block_rate", "false_block_cost"),
)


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
    if current.policy.block_threshold is None or any(
        getattr(settings, name) is not None for name in GROUPS[1]
    ):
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
    given = {role: candidate.fields.get(role, name) for role, name in fields.items() if role != name}
    names = candidate.fields | current.fields | given
    model = structs.replace(candidate, fields=names, minor_units=current.minor_units)
    return keeping(model, current.provenance.tuned)


def keeping(model: Model, kept: dict[str, Any]) -> Model:
    return structs.replace(model, provenance=structs.replace(model.provenance, tuned=kept))
