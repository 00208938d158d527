"""Tying the names that people write in rules to a model's own."""

import logging

from msgspec import structs

from fraudscore.files import Header
from fraudscore.model.decision.card_lists import lists_cards, salted
from fraudscore.model.decision.rules import Rule, extra_fields
from fraudscore.model.errors import UsageError
from fraudscore.model.features.kinds import Kind
from fraudscore.trainer.dataset.history import History

log = logging.getLogger(__name__)


def bound_rules(rules: tuple[Rule, ...], kind: Kind, history: History) -> tuple[Rule, ...]:
    """The rules, with each feature and role under the model's name for it, and ready to be stored.

    A table's columns match loosely and an event's fields exactly, so a rule on `amount` for the column
    `Amount` would otherwise fire in a file and never in a stream.
    """
    features, roles = Header(kind.names), {"amount": kind.columns.amount}
    if kind.keeps_cards:
        # A raw amount in cents, or in any of several currencies, is not the feature.
        plain = () if history.minor_units or history.money.rates else ("amount",)
        roles = {history.fields.get(role, role): role for role in (*kind.rule_fields, *plain)}
    aliases, bound = Header(roles), []
    for rule in rules:
        when = {
            features.find(name) or roles.get(aliases.find(name) or "") or name: condition
            for name, condition in rule.when.items()
        }
        if len(when) < len(rule.when):
            raise UsageError(f"the rule {rule.name!r} names one field in two ways")
        try:
            bound.append(structs.replace(rule, when=when))
        except ValueError as error:
            raise UsageError(f"the rule {rule.name!r}: {error}") from None
    for name in extra_fields(bound, kind):
        if name not in history.events.extras:
            raise UsageError(f"the rules read {name!r}: pass read_history extras=settings.rule_fields()")
        if all(value is None for value in history.events.extras[name]):
            log.warning("no row of the data has %r: rules on it fire only for events that do", name)
    return tuple(salted(rule) if lists_cards(rule, history.fields) else rule for rule in bound)
