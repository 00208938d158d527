"""Why a rule could never fire. Only rules that are being written are asked: stored ones stay as they are."""

import re
from collections.abc import Sequence

import numpy as np

from fraudscore.model.decision.rules.cells import Cells, Members, NumberCells
from fraudscore.model.decision.rules.rule import KEYED, Condition, Rule
from fraudscore.model.features.kinds import Kind

_LIKE_A_FEATURE = re.compile(r"cluster_\d+(_spend_7d)?|.+_cards_(1m|10m|1h|24h)")
# Events often bring counts of their own, so this is taken for a mistake only where the model has entities.
_LIKE_A_COUNT = re.compile(r".+_count_(1m|10m|1h|24h)")


def futile_as_written(rule: Rule, earlier: Sequence[Rule]) -> str | None:
    for name, condition in rule.when.items():
        if fault := _contradiction(name, condition):
            return fault
    for other in () if rule.shadow else earlier:
        if not other.shadow and all(_implies(rule.when.get(name), each) for name, each in other.when.items()):
            return f"the earlier rule {other.name!r} decides every event that it holds for"
    return None


def futile_for(rule: Rule, kind: Kind, probabilities: bool) -> str | None:
    """`rule` uses the model's own names. `probabilities` says that scores are from 0 to 1."""
    computed = {_unnumbered(name) for name in kind.names if name not in kind.columns.names}
    for name in sorted(rule.fields - set(kind.names)):
        miscounted = kind.columns.entities and _LIKE_A_COUNT.fullmatch(name)
        if miscounted or _unnumbered(name) in computed or _LIKE_A_FEATURE.fullmatch(name):
            return f"the model has no feature `{name}`: `fraudscore inspect` lists those that it has"
    for name, condition in rule.when.items():
        numeric = name in kind.position and name not in kind.columns.categories
        if numeric and condition.among and np.isnan(Members(condition.among).numbers).all():
            return f"`{name}` is a number, and `in` lists none"
        if condition.present is False and name in KEYED and name in kind.required_roles:
            return f"every event has a `{name}`"
    if rule.score and (rule.score.tests.keys() - rule.score.bounds.keys()):
        return "`score` takes only above, at_least, below and at_most"
    if rule.score and probabilities and not _met_between(rule.score, 0, 1):
        return "the model's scores are from 0 to 1"
    return None


def _contradiction(name: str, condition: Condition) -> str | None:
    tests = condition.tests
    for test in ("in", "starts_with", "ends_with"):
        if tests.get(test) == ():
            return f"`{test}` of `{name}` lists nothing"
    if any(str(member).startswith("***") for member in condition.members):
        return f"a value of `{name}` is masked, as `rules show` prints it: give the real one"
    if condition.present is False and len(tests) > 1:
        return f"`{name}` must be absent, and no other test holds for an absent field"
    if not _met_between(condition, -np.inf, np.inf):
        return f"no number is within all the bounds of `{name}`"
    for wanted, unwanted in (
        ("in_list", "not_in_list"), ("same_as", "differs_from"), ("above_field", "below_field"),
    ):  # fmt: skip
        if wanted in tests and tests[wanted] == tests.get(unwanted):
            return f"`{wanted}` and `{unwanted}` of `{name}` contradict each other"
    if any(other == name and test != "same_as" for test, other in condition.other_fields.items()):
        return f"`{name}` is compared with itself"
    if condition.among and condition.ranges:
        return (
            f"`not_in` of `{name}` repeats all of `in`"
            if _within(condition.among, condition.not_among)
            else None
        )
    # Cards and locations heed letter case, which this trial doesn't.
    if condition.among and not condition.holds(Cells(condition.among)).any():
        if name in KEYED and condition.not_among and not _within(condition.among, condition.not_among):
            return None
        return f"no value under `in` of `{name}` passes its other tests, or all are empty"
    return None


def _met_between(condition: Condition, low: float, high: float) -> bool:
    """If any number meets the bounds, one at or beside a bound does."""
    if not condition.bounds:
        return True
    edges = np.array(list(condition.bounds.values()))
    tried = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)]).clip(low, high)
    return bool(Condition(**condition.bounds).holds(NumberCells(tried)).any())  # type: ignore[arg-type]


def _implies(condition: Condition | None, wider: Condition) -> bool:
    """Whether `wider` plainly holds wherever `condition` does."""
    if condition is None:
        return False
    for test, value in wider.tests.items():
        if test in wider.bounds:
            opposite = {"above": "at_most", "at_least": "below", "below": "at_least", "at_most": "above"}[
                test
            ]
            limit = (min if opposite in ("at_most", "below") else max)(
                wider.bounds[test], condition.bounds.get(opposite, wider.bounds[test])
            )
            beyond = Condition(**condition.bounds | {opposite: limit})  # type: ignore[arg-type]
            if _met_between(beyond, -np.inf, np.inf):
                return False
        elif condition.tests.get(test) != value and not (
            test == "in" and _within(condition.among, wider.among)
        ):
            return False
    return True


def _within(these: Sequence[object] | None, those: Sequence[object] | None) -> bool:
    return bool(these and those and set(map(str, these)) <= set(map(str, those)))


def _unnumbered(name: str) -> str:
    return re.sub(r"\d+", "0", name)
