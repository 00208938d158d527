"""The scheduled job: train a candidate, and promote it if it is no worse than the current model."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.baseline import SUSPECT_RATIO
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Rule, extra_fields
from fraudscore.model.decision.rules.rule import fields_read
from fraudscore.model.errors import FraudscoreError, ModelError
from fraudscore.model.storage.registry import Entry, Registry, Writer
from fraudscore.model.storage.rule_sets import RuleSet, same_rules, under
from fraudscore.model.wording import iso_time
from fraudscore.trainer.dataset.history import History, Source, read_history
from fraudscore.trainer.dataset.transactions import with_fresh_table
from fraudscore.trainer.fitting.training import train_and_judge
from fraudscore.trainer.lifecycle.promotion import Contest, judge_current, newest_period
from fraudscore.trainer.lifecycle.succession import carry_over, kept_settings
from fraudscore.trainer.lifecycle.tuning import noted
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
    rules: tuple[Rule, ...] | None = None  # the job's own, if they are to replace those in force


def read_for(registry: Registry, source: Source, settings: Settings) -> History:
    """The history in time order, with all that both the candidate and the current model need."""
    extras = fields_read(settings.read_rules())
    current = registry.in_force() if registry.current() else None
    if current:
        columns = current.kind.columns
        stated = {*source.ignore, *source.numeric, *source.categories}
        extras = sorted({*extras, *fields_read(current.policy.rules)})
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
    if current.kind.has_spend and current.kind.locations and history.locations:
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
        pointer = registry.pointer()
        current = registry.in_force(pointer) if pointer.promoted else None
        result = _challenge(current, registry, history, settings, fields, days)
        refreshed = with_fresh_table(current, history) if current and result.objection else None
        with registry.locked() as writer:
            if writer.pointer() == pointer:
                return result, _record(writer, result, current, refreshed)
        log.warning("the current model or the rules changed meanwhile, so the comparison is made again")
    raise FraudscoreError(f"the current model of {registry.folder} kept changing while this job ran")


def _record(writer: Writer, result: Retrained, current: Model | None, refreshed: Model | None) -> Entry:
    """Returns the entry that is then current. The job's rules apply whichever model wins."""
    candidate, rules, entry = result.candidate, result.rules, writer.current()
    if not (current and entry):
        entry = writer.add(noted(candidate, "retrained"))
    elif not result.objection:
        if under(current, candidate.policy.rules).hash != candidate.hash:
            entry = writer.add(noted(candidate, "retrained"))
    else:
        if candidate.hash not in {each.hash for each in writer.entries()}:
            writer.add(noted(candidate, "rejected"))
        if refreshed and refreshed.hash != current.hash:
            entry = writer.add(noted(refreshed, f"entry {entry.number}, fresh table"))
        if rules and (conflict := RuleSet.of(rules, candidate.kind).conflict(current.kind)):
            log.warning("--rules is not applied to the current model, which stays: %s", conflict)
            rules = None
    writer.promote(entry, rules)
    return entry


def _overruled(given: tuple[Rule, ...], current: Model, registry: Registry) -> bool:
    """A scheduled job repeats its options, which must not undo a change that was made on purpose since."""
    if same_rules(given, current.policy.rules):
        return False
    if "rules" in current.provenance.tuned:
        return True  # Format 1 noted that they were tuned, and not what they replaced.
    for version in range(1, registry.pointer().rules or 0):
        with suppress(ModelError):
            if same_rules(given, registry.rules_at(version).rules):
                return True
    return False


def _challenge(
    current: Model | None,
    registry: Registry,
    history: History,
    settings: Settings,
    fields: dict[str, str],
    days: float | None,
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
    given, conflict = candidate.policy.rules if settings.rules else None, None
    if current:
        _check_unit(candidate, current)
        candidate = carry_over(candidate, current, fields)
        if given is not None and _overruled(given, current, registry):
            log.warning("--rules is overruled by the rules that were set since: `rules set` changes those")
            given = None
        if given is None and (in_force := registry.rule_set()):
            conflict = in_force.conflict(candidate.kind)
    kept = current.policy.rules if current else ()
    candidate = under(candidate, kept if given is None else given, registry.lists())
    if conflict:
        return Retrained(candidate, objection=f"{conflict}. Change that first, with `rules set`")
    rival = current and under(current, _readable(candidate.policy.rules, current, history))
    unchanged = rival is None or rival.hash == candidate.hash
    if not judgeable:
        unproven = "the labelled rows that are new to the current model don't hold both fraud and clean ones"
        return Retrained(candidate, objection=None if unchanged else unproven, rules=given)

    period = _period(history, rows)
    log.info("judging on %s", period)
    evaluation = evaluate(candidate, history, rows)
    provenance = structs.replace(candidate.provenance, figures=evaluation.figures)
    result = Retrained(structs.replace(candidate, provenance=provenance), period, evaluation, rules=given)
    if rival is None or unchanged:
        return result
    contest = Contest(evaluation, judge_current(rival, history, rows), settings.alert_rate)
    return replace(result, contest=contest, objection=trained.objection or contest.objection())


def _readable(rules: tuple[Rule, ...], model: Model, history: History) -> tuple[Rule, ...]:
    """All of them, but for any on a feature that is new with the candidate."""
    return tuple(
        rule for rule in rules if set(extra_fields([rule], model.kind)) <= set(history.events.extras)
    )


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
