"""Rules, and what they did, as a person reads them."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import msgspec

from fraudscore.cli.views.tables import as_table
from fraudscore.model.decision.card_lists import is_personal
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.storage.list_editing import masked
from fraudscore.model.storage.rule_sets import same_rules, shown_name
from fraudscore.model.wording import printable


def facts(rule: Rule, personal: Container[str]) -> dict[str, Any]:
    when = {name: _tests(condition, name, personal) for name, condition in rule.when.items()}
    return {
        "name": shown_name(rule),
        "verdict": rule.verdict,
        **({"action": rule.action} if rule.verdict == "fraud" else {}),
        **({"shadow": True} if rule.shadow else {}),
        "when": when | ({"score": rule.score.tests} if rule.score else {}),
    }


def _tests(condition: Condition, field: str, personal: Container[str]) -> dict[str, Any]:
    def shown(member: Any, whole: bool) -> Any:
        return masked(str(member)) if is_personal(member, field, personal if whole else ()) else member

    return {
        test: [shown(each, test in ("in", "not_in")) for each in value] if isinstance(value, tuple) else value
        for test, value in condition.tests.items()
    }


def as_toml(rules: Sequence[Mapping[str, Any]]) -> str:
    tables = []
    for rule in rules:
        lines = ["[[rule]]", *(f"{key} = {_value(value)}" for key, value in rule.items() if key != "when")]
        for name, tests in rule["when"].items():
            key = name if name.isascii() and name.isidentifier() else _value(name)
            lines += [f"when.{key}.{test} = {_value(value)}" for test, value in tests.items()]
        tables.append("\n".join(lines))
    return "\n\n".join(tables) or "# No rules are in force."


def _value(value: object) -> str:
    return printable(msgspec.json.format(msgspec.json.encode(value), indent=0).decode())


def change(before: Sequence[Rule], after: Sequence[Rule]) -> str:
    old, new = ({rule.name: rule for rule in rules} for rules in (before, after))
    groups = {
        "Added": [name for name in new if name not in old],
        "Changed": [name for name in new if name in old and not same_rules((old[name],), (new[name],))],
        "Removed": [shown_name(rule) for rule in before if rule.name not in new],
    }
    lines = [f"{what}: {', '.join(map(repr, names))}." for what, names in groups.items() if names]
    return "\n".join([*lines, f"Rules in force: {len(after):,}."])


def trial(results: Mapping[str, Any]) -> str:
    head = f"{results['events']:,} events, of which {results['labelled']:,} have a label."
    key = (
        "A rule hits the events that it holds for, and decides those that no earlier rule takes.\n"
        "Precision is the share of its labelled hits that are fraud.\n"
        "What it adds is beyond the model and the other rules."
    )
    rules = [as_table(results["rules"]), key] if results["rules"] else []
    return "\n\n".join([head, *rules, as_table(results["totals"])])
