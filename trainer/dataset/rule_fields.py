"""Tying the names that people write in rules to a model's own."""

import difflib
import logging
from collections.abc import Iterator

from msgspec import structs

from fraudscore.files.names import Header
from fraudscore.model.decision.card_lists import lists_people, personal_fields, salted
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Rule, extra_fields
from fraudscore.model.decision.rules.futility import futile_for
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.features.kinds import Kind
lazy from fraudscore.trainer.dataset.history import History

log = logging.getLogger(__name__)


def bound_rules(rules: tuple[Rule, ...], kind: Kind, history: History) -> tuple[Rule, ...]:
    """Rules from a file, ready to be stored in a model that is being trained on `history`."""
    bound = _bound(rules, kind, history, probabilities=False)
    extras = history.events.extras  # They were read under the names that the file wrote.
    for written, rule in zip(rules, bound, strict=True):
        extras |= {
            own: extras[name]
            for name, own in _renamings(written, rule)
            if own not in extras and name in extras
        }
    warn_of_absent_fields(bound, kind, history)
    return bound


def _renamings(written: Rule, bound: Rule) -> Iterator[tuple[str, str]]:
    names = (name for name in written.when if name != "score" or bound.score is None)
    for name, own in zip(names, bound.when, strict=True):
        yield name, own
        yield from zip(
            written.when[name].other_fields.values(), bound.when[own].other_fields.values(), strict=True
        )


def rules_for(rules: tuple[Rule, ...], model: Model) -> tuple[Rule, ...]:
    """Rules from a file, ready to be put in force for `model`. It needs no data."""
    return _bound(rules, model.kind, model, probabilities=model.detector.raw_base is not None)


def warn_of_absent_fields(rules: tuple[Rule, ...], kind: Kind, history: History) -> None:
    for name in extra_fields(rules, kind):
        if name not in history.events.extras:
            raise UsageError(f"the rules read {name!r}: pass read_history extras=settings.rule_fields()")
        if all(value is None for value in history.events.extras[name]):
            log.warning("no row of the data has %r: rules on it fire only for events that do", name)


def warn_of_strange_fields(rules: tuple[Rule, ...], model: Model) -> None:
    """Without data, a misspelt name can't be told from a field that the model doesn't use."""
    known = [
        *model.kind.names,
        *model.kind.fields,
        *model.kind.columns.entities,
        *model.fields.values(),
        "id",
        "score",
    ]
    for name in extra_fields(rules, model.kind):
        if name not in known:
            hint = "".join(
                f" (did you mean {close!r}?)" for close in difflib.get_close_matches(name, known, 1, 0.8)
            )
            log.warning("the model doesn't use %r%s, so events must spell it exactly so", name, hint)


def _bound(
    rules: tuple[Rule, ...], kind: Kind, data: History | Model, probabilities: bool
) -> tuple[Rule, ...]:
    """The rules, with each feature and role under the model's name for it.

    A table's columns match loosely and an event's fields exactly, so a rule on `amount` for the column
    `Amount` would otherwise fire in a file and never in a stream.
    """
    features, roles = Header(kind.names), {"amount": kind.columns.amount}
    if kind.keeps_cards:
        # A raw amount in cents, or in any of several currencies, is not the feature.
        plain = () if data.minor_units or data.money.rates else ("amount",)
        named = (*kind.rule_fields, *kind.columns.entities)
        roles = {role: role for role in named}
        roles |= {data.fields.get(role, role): role for role in (*named, *plain)}
    aliases, bound = Header(roles), []

    def own(name: str) -> str:
        return features.find(name) or roles.get(aliases.find(name) or "") or name

    for rule in rules:
        when = {
            own(name): structs.replace(
                each, **{test: own(other) for test, other in each.other_fields.items()}
            )
            for name, each in rule.when.items()
        }
        if len(when) < len(rule.when):
            raise FraudscoreError(f"{rule.place}: it names one field in two ways")
        score = None if "score" in kind.position else when.pop("score", None)
        try:
            renamed = structs.replace(rule, when=when, score=score or rule.score)
        except ValueError as error:
            raise FraudscoreError(f"{rule.place}: {error}") from None
        if fault := futile_for(renamed, kind, probabilities):
            raise FraudscoreError(f"{rule.place}: it can never fire, because {fault}")
        bound.append(
            salted(renamed) if lists_people(renamed, personal_fields(kind, data.fields)) else renamed
        )
    return tuple(bound)
