"""Which rules and models hold cards, and so must be kept from anyone who lacks the secret."""

import re
from collections.abc import Iterable, Mapping

import msgspec

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Member, Rule
from fraudscore.model.events.values import text_of
from fraudscore.model.secret import Secret

_CARD_NUMBER = re.compile(r"(?<![0-9])[2-6](?:[ -]?[0-9]){12,18}(?![0-9])")


def has_card_number(values: Iterable[Member]) -> bool:
    """Whether one holds 13 to 19 digits that begin as a payment card's do, and end in its check digit."""
    for found in _CARD_NUMBER.finditer("\n".join(map(text_of, values))):
        digits = [int(digit) for digit in reversed(found[0]) if digit.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            return True
    return False


def lists_cards(rule: Rule, fields: Mapping[str, str]) -> bool:
    """Under the card's own field anything is a card. Merchants' numbers can pass for cards, and are none."""
    return any(
        has_card_number(condition.members) if name not in ("card", fields.get("card")) else condition.members
        for name, condition in rule.when.items()
        if name != "location"
    )


def salted(rule: Rule) -> Rule:
    """The same rule and secret always give the same salt, and so the same model hash."""
    salt = Secret.for_writing().digest(msgspec.json.encode(rule.when, order="sorted"), b"rule")
    return msgspec.structs.replace(rule, salt=salt.hex())


def holds_cards(model: Model) -> bool:
    rules, categories = model.policy.rules, model.kind.columns.categories
    return (
        bool(model.kind.columns.entities)  # Their known fraud is listed by fingerprint.
        or any(rule.salt or lists_cards(rule, model.fields) for rule in rules)
        or has_card_number(rule.name for rule in rules)
        or not categories.keys().isdisjoint(("card", model.fields.get("card", "card")))
        or any(map(has_card_number, categories.values()))
    )
