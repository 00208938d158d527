"""The TOML file in which people write rules."""

import tomllib
from pathlib import Path

import msgspec

from fraudscore.model.decision.card_lists import has_card_number
from fraudscore.model.decision.rules import Rule
from fraudscore.model.errors import FraudscoreError

MAX_BYTES = 16 << 20
MAX_RULES = 1000


def read_rules(path: Path) -> tuple[Rule, ...]:
    if path.stat().st_size > MAX_BYTES:
        raise FraudscoreError(f"{path} is over the limit of 16 MiB for a rules file")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise FraudscoreError(f"{path} is not UTF-8 text, which TOML requires: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FraudscoreError(f"{path} is not valid TOML: {error}") from None
    tables = document.pop("rule", [])
    if document or not isinstance(tables, list):
        raise FraudscoreError(f"{path}: a rules file holds only tables that begin with the line [[rule]]")
    if len(tables) > MAX_RULES:
        raise FraudscoreError(f"{path} has more than {MAX_RULES:,} rules")
    rules: dict[str, Rule] = {}
    for number, table in enumerate(tables, 1):
        try:
            rule = msgspec.convert(table, Rule)
        except msgspec.ValidationError as error:
            raise FraudscoreError(f"{path}, rule {number}: {error}") from None
        if has_card_number([rule.name]):
            raise FraudscoreError(
                f"{path}, rule {number}: its name holds a card number, and verdicts and reports show names"
            )
        if rules.setdefault(rule.name, rule) is not rule:
            raise FraudscoreError(f"{path}, rule {number}: an earlier rule has the same name")
    return tuple(rules.values())
