"""Which rules and models hold cards or other personal values, and so must be sealed with the secret."""

import re
from collections.abc import Container, Iterable, Mapping

import msgspec

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Member, Rule
from fraudscore.model.events.values import text_of
from fraudscore.model.features.kinds import Kind
from fraudscore.model.secret import Secret

_CARD_NUMBER = re.compile(r"(?<![0-9])[2-6](?:[ -]?[0-9]){12,18}(?![0-9])")
_ADDRESS = r"(\d{1,3}(\.\d{1,3}){3}|(?=.{0,45}::|([^:]{0,4}:){6})[0-9a-fA-F:.]{2,45})"
_RANGE = re.compile(rf"{_ADDRESS}/(?!32$|128$)\d+")
_EMAIL_OR_ADDRESS = re.compile(rf"[^@\s]+@[^@\s]+|{_ADDRESS}(/32|/128)?")


def has_card_number(values: Iterable[Member]) -> bool:
    """Whether one holds 13 to 19 digits that begin as a payment card's do, and end in its check digit."""
    for found in _CARD_NUMBER.finditer("\n".join(map(text_of, values))):
        digits = [int(digit) for digit in reversed(found[0]) if digit.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            return True
    return False


def personal_fields(kind: Kind, fields: Mapping[str, str]) -> set[str]:
    """The card and the entities, under the model's names and the events'."""
    return {each for name in ("card", *kind.columns.entities) for each in (name, fields.get(name, name))}


def is_personal(member: Member, field: str, personal: Container[str]) -> bool:
    """Anything but a range under a `personal` field; and elsewhere a card number, email or single address.

    Merchants' numbers can pass for cards, and are none.
    """
    text = text_of(member)
    if field in personal:
        return not _RANGE.fullmatch(text)
    return field != "location" and bool(_EMAIL_OR_ADDRESS.fullmatch(text) or has_card_number([text]))


def lists_people(rule: Rule, personal: Container[str]) -> bool:
    return any(
        is_personal(each, name, personal) for name, tests in rule.when.items() for each in tests.members
    )


def salted(rule: Rule) -> Rule:
    """The same rule and secret always give the same salt, and so the same model hash."""
    salt = Secret.for_writing().digest(msgspec.json.encode(rule.when, order="sorted"), b"rule")
    return msgspec.structs.replace(rule, salt=salt.hex())


def holds_cards(model: Model) -> bool:
    rules, categories = model.policy.rules, model.kind.columns.categories
    return (
        bool(model.kind.columns.entities)  # Their known fraud is listed by fingerprint.
        or any(rule.salt or lists_people(rule, personal_fields(model.kind, model.fields)) for rule in rules)
        or has_card_number(rule.name for rule in rules)
        or not categories.keys().isdisjoint(("card", model.fields.get("card", "card")))
        or any(map(has_card_number, categories.values()))
    )
