"""The scheduled job: train a candidate, and promote it if it is no worse than the current model."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.baseline import SUSPECT_RATIO
from fraudscore.model.decision.model import Model
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.kinds import SummaryKind
from fraudscore.model.storage.registry import Entry, Registry
from fraudscore.model.wording import iso_time
from fraudscore.trainer.dataset.history import History, Source, read_history
from fraudscore.trainer.dataset.transactions import with_fresh_table
from fraudscore.trainer.fitting.training import train_and_judge
from fraudscore.trainer.lifecycle.promotion import Contest, judge_current, newest_period
from fraudscore.trainer.lifecycle.tuning import carry_over, kept_settings, noted
from fraudscore.trainer.metrics.figures import Evaluation, evaluate
from fraudscore.trainer.settings import Settings

log = logging.getLogger(__name__)

ATTEMPTS = 3


@dataclass(frozen=True)
class Retrained:
    candidate: Model
    period: str = ""
    evaluation: Evaluation | None = None  # of the candidate on the period
    contest: Contest | None = None
    objection: str | None = None  # None if the candidate is to be promoted


def read_for(registry: Registry, source: Source, settings: Settings) -> History:
    """The history in time order, with all that both the candidate and the current model need."""
    entry = registry.current()
    extras = settings.rule_fields()
    current = entry.load() if entry else None
    if current:
        columns = current.kind.columns
        stated = {*source.ignore, *source.numeric, *source.categories}
        extras = sorted({*extras, *(name for rule in current.policy.rules for name in rule.when)})
        source = replace(
            source,
            kind=source.kind or current.kind.name,
            numeric=(*source.numeric, *(name for name in columns.numeric if name not in stated)),
            categories=(*source.categories, *(name for name in columns.categories if name not in stated)),
            minor_units=current.minor_units if source.minor_units is None else source.minor_units,
            predecessor=current,
        )
    history = read_history(source, extras=extras)
    if current:
        history = _for_the_same_events(history, current)
    if history.times is not None and (np.diff(history.times) < 0).any():
        return history.take(np.argsort(history.times, kind="stable"))
    return history


def _for_the_same_events(history: History, current: Model) -> History:
    """The candidate must take every event that the current model takes, and read it alike."""
    if isinstance(current.kind, SummaryKind) and history.locations:
        known = current.kind.locations.ids
        if history.locations.ids[: len(known)] != known:
            raise FraudscoreError(
                "the locations must begin with the current model's, in its order, because events list their "
                "amounts in that order. To change it, use `train` and `registry add`"
            )
    if current.money.base not in (None, history.money.base):
        raise FraudscoreError(
            f"the current model's amounts are in another currency: pass --base-currency {current.money.base}"
        )
    optional = set(current.kind.columns.names) - set(current.kind.columns.required)
    required = tuple(name for name in history.columns.required if name not in optional)
    return replace(history, columns=structs.replace(history.columns, required=required))


def retrain(
    registry: Registry,
    history: History,
    settings: Settings,
    fields: dict[str, str],
    days: float | None = None,
) -> tuple[Retrained, Entry]:
    """What happened, and the entry that is current afterwards. `fields` are the names that the user gave.

    The registry is locked only to write, so that a rollback never waits for training.
    """
    for _ in range(ATTEMPTS):
        before = registry.current()
        current = before.load() if before else None
        result = _challenge(current, history, settings, fields, days)
        refreshed = with_fresh_table(current, history) if current and result.objection else None
        with registry.locked() as writer:
            if writer.current() != before:
                log.warning("the current model changed meanwhile, so the comparison is made again")
                continue
            if before and before.hash == result.candidate.hash:
                return result, before
            after = writer.add(noted(result.candidate, "rejected" if result.objection else "retrained"))
            if before and refreshed:
                same = refreshed.hash == before.hash
                after = (
                    before if same else writer.add(noted(refreshed, f"entry {before.number}, fresh table"))
                )
            writer.promote(after)
            return result, after
    raise FraudscoreError(f"the current model of {registry.folder} kept changing while this job ran")


def _challenge(
    current: Model | None, history: History, settings: Settings, fields: dict[str, str], days: float | None
) -> Retrained:
    if current and current.kind.name != history.kind:
        raise FraudscoreError(f"the registry holds a {current.kind.name} model: use another for a new kind")
    start = newest_period(history, current, days)
    rows = start + np.flatnonzero(history.labels[start:] >= 0)
    judgeable = len(np.unique(history.labels[rows])) == 2
    settings = kept_settings(settings, current) if current else settings
    trained = train_and_judge(history, settings, np.arange(start if judgeable else len(history)))
    # With a current model to fall back on, a useless candidate is a rejection and not a failure.
    candidate = trained.model if current else trained.approved()
    if current:
        _check_unit(candidate, current)
        candidate = carry_over(candidate, current, history, fields)
    if not judgeable:
        unproven = "the labelled rows that are new to the current model don't hold both fraud and clean ones"
        return Retrained(
            candidate, objection=unproven if current and current.hash != candidate.hash else None
        )

    period = _period(history, rows)
    log.info("judging on %s", period)
    evaluation = evaluate(candidate, history, rows)
    provenance = structs.replace(candidate.provenance, figures=evaluation.figures)
    result = Retrained(structs.replace(candidate, provenance=provenance), period, evaluation)
    if current is None or current.hash == candidate.hash:
        return result
    contest = Contest(evaluation, judge_current(current, history, rows), settings.alert_rate)
    return replace(result, contest=contest, objection=trained.objection or contest.objection())


def _check_unit(candidate: Model, current: Model) -> None:
    """A candidate that took cents for whole units would win on its own data, and fail on the stream."""
    new, old = (model.spread and model.spread.typical_amount for model in (candidate, current))
    if new and old and (factor := max(new / old, old / new)) >= SUSPECT_RATIO:
        raise FraudscoreError(
            f"the amounts are about {factor:.0f} times {'larger' if new > old else 'smaller'} than the "
            "current model's: give their unit with --minor-units or --major-units, or replace the model "
            "with `train` and `registry add`"
        )


def _period(history: History, rows: Ints) -> str:
    if history.times is None:
        return f"the last {len(rows):,} labelled rows"
    first, last = map(iso_time, history.times[rows[[0, -1]]].tolist())
    return f"{len(rows):,} rows from {first} to {last}"
