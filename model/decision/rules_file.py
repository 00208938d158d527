"""The TOML file in which people write rules."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from fraudscore.model.decision.card_lists import has_card_number
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.decision.rules.addresses import Range
from fraudscore.model.decision.rules.futility import futile_as_written
from fraudscore.model.decision.rules.rule import FIELD_TESTS
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.stored import require
from fraudscore.model.wording import printable

MAX_BYTES = 16 << 20
MAX_RULES = 1000
LIST_NAME = "a list's name: up to 64 letters, digits, dots, dashes and underscores"

_HEADING = re.compile(r"""[ \t]*\[\[[ \t]*["']?rule["']?[ \t]*\]\]""")
# What each key takes, in the words of the messages.
_KEYS = {
    "name": "text of up to 200 characters",
    "verdict": '"fraud" or "not_fraud"',
    "action": '"review" or "block"',
    "shadow": "true or false",
    "when": "conditions, such as when.amount.above = 100",
}
_TESTS = {
    **dict.fromkeys(("above", "at_least", "below", "at_most"), "a number"),
    **dict.fromkeys(("in", "not_in"), 'values in brackets, such as ["DE", "AT"]'),
    **dict.fromkeys(("in_list", "not_in_list"), LIST_NAME),
    **dict.fromkeys(("starts_with", "ends_with"), "text, or several texts in brackets"),
    **dict.fromkeys(FIELD_TESTS, "the name of another field, in quotes"),
    "present": "true or false",
}


def read_rules(path: Path) -> tuple[Rule, ...]:
    tables, lines = _tables(path)
    rules: list[Rule] = []
    for number, (table, line) in enumerate(zip(tables, lines, strict=True), 1):
        name = table.get("name")
        secret = isinstance(name, str) and has_card_number([name])
        called = repr(name[:200]) if isinstance(name, str) and name and not secret else number
        place = f"{path}{line}, rule {called}"
        try:
            require(not secret, "its name holds a card number, and verdicts and reports show names")
            rule = _rule(table)
            require(all(rule.name != other.name for other in rules), "an earlier rule has the same name")
            fault = futile_as_written(rule, rules)
            require(not fault, f"it can never fire, because {fault}")
        except ValueError as error:
            raise FraudscoreError(f"{place}: {printable(error)}") from None
        rules.append(placed(rule, place))
    return tuple(rules)


def placed(rule: Rule, place: str) -> Rule:
    """The place is no field, because it must be neither stored nor hashed."""
    vars(rule)["place"] = place
    return rule


def _tables(path: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """Each rule's table, and words for the line on which it begins."""
    if path.stat().st_size > MAX_BYTES:
        raise FraudscoreError(f"{path} is over the limit of 16 MiB for a rules file")
    try:
        document = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise FraudscoreError(f"{path} is not UTF-8 text, which TOML requires: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FraudscoreError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("rule", [])
    if document or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise FraudscoreError(f"{path}: a rules file holds only tables that begin with the line [[rule]]")
    if len(tables) > MAX_RULES:
        raise FraudscoreError(f"{path} has more than {MAX_RULES:,} rules")
    lines = [f", line {number}" for number, line in enumerate(text.split("\n"), 1) if _HEADING.match(line)]
    return tables, lines if len(lines) == len(tables) else [""] * len(tables)


def _rule(table: dict[str, Any]) -> Rule:
    _require_known(table, _KEYS, "a rule has no")
    for key in ("name", "verdict", "when"):
        require(key in table, f"it needs `{key}`, which takes {_KEYS[key]}")
    require(isinstance(table["when"], dict), f"`when` takes {_KEYS['when']}")
    when = {name: _condition(name, tests) for name, tests in table["when"].items()}
    return _converted(table | {"when": when}, Rule, _KEYS, "")


def _condition(name: str, tests: object) -> Condition:
    if not isinstance(tests, dict) or not tests:
        raise ValueError(f"`{name}` needs a test, such as when.{name}.in = [...] or when.{name}.above = 1")
    for key, value in tests.items():
        nested = isinstance(value, dict) and key not in _TESTS
        require(not nested, f'a nested field\'s name goes in quotes: when."{name}.{key}"')
    _require_known(tests, _TESTS, f"for `{name}` there is no test")
    affixes = {
        key: [value] for key in ("starts_with", "ends_with") if type(value := tests.get(key)) in (str, int)
    }
    condition = _converted(tests | affixes, Condition, _TESTS, f" of `{name}`")
    members = (*(condition.among or ()), *(condition.not_among or ()))
    ranges = [Range.of(member.strip()) for member in members if isinstance(member, str)]
    return msgspec.structs.replace(condition, ranges=any(ranges))


def _require_known(keys: Collection[str], known: Collection[str], words: str) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}"
            raise ValueError(f"{words} `{key}`: {hint}")


def _converted[Record](table: dict[str, Any], record: type[Record], takes: dict[str, str], of: str) -> Record:
    try:
        return msgspec.convert(table, record)
    except msgspec.ValidationError as error:
        if key := re.search(r" - at `\$\.(\w+)", str(error)):
            raise ValueError(f"`{key[1]}`{of} takes {takes[key[1]]}") from None
        raise
