"""What each rule would have done on past events, before it is enforced."""

from typing import Any

import numpy as np

from fraudscore.model.arrays import Bools
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import RuleInputs
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.storage.rule_sets import shown_name
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import events_at, model_features
from fraudscore.trainer.metrics.alerts import share


def try_rules(tried: Model, current: Model, history: History) -> dict[str, Any]:
    """The two models differ only in their rules. A shadow rule is judged as if it alone were enforced too."""
    rows, policy = np.flatnonzero(~history.warm), tried.policy
    events, matrix, labels = (
        events_at(history, rows),
        model_features(tried, history, rows),
        history.labels[rows],
    )
    scores, amounts = tried.detector.score(matrix), tried.kind.amounts(events, tried.money)
    inputs = RuleInputs(tried.kind, events, matrix, scores, policy.lists)
    fraud, known, by_score = labels == 1, labels >= 0, scores > policy.threshold

    def count(chosen: Bools) -> int:
        return int(np.count_nonzero(chosen))

    def value(chosen: Bools) -> float | None:
        return None if amounts is None else float(amounts[chosen & fraud & (amounts > 0)].sum())

    def total(flagged: Bools) -> dict[str, Any]:
        caught = count(flagged & fraud)
        return {
            "alerts": count(flagged),
            "caught": caught,
            "precision": share(caught, count(flagged & known)),
        } | {
            "recall": share(caught, count(fraud)),
            "fraud_value_caught": value(flagged),
        }

    # Without the rule that decides an event, the second that holds would.
    first, second = np.full((2, len(rows)), -1)
    for index in reversed(range(len(policy.rules))):
        if not policy.rules[index].shadow:
            hits = inputs.hits(policy.rules[index])
            second[hits], first[hits] = first[hits], index
    flags = np.array([*(rule.verdict == "fraud" for rule in policy.rules), False])
    flagged, otherwise = (np.where(fired < 0, by_score, flags[fired]) for fired in (first, second))

    results = []
    for index, rule in enumerate(policy.rules):
        hits = inputs.hits(rule)
        decides = hits & ((first < 0) | (first >= index))
        changed = decides & ((flagged if rule.shadow else otherwise) != flags[index])
        sign, worth = 1 if flags[index] else -1, value(changed)
        results.append({
            "rule": shown_name(rule),
            "verdict": rule.verdict,
            "shadow": rule.shadow,
            "hits": count(hits),
            "decides": count(decides),
            "frauds": count(hits & fraud),
            "precision": share(count(hits & fraud), count(hits & known)),
            "fraud_value": value(hits),
            "added_alerts": sign * count(changed),
            "added_frauds": sign * count(changed & fraud),
            "added_fraud_value": worth and sign * worth,
        })  # fmt: skip
    now = Scorer(current).apply_rules(events, matrix, scores).fraud
    totals = {"the model alone": by_score, "the rules in force": now, "these rules": flagged}
    return {
        "events": len(rows),
        "labelled": count(known),
        "rules": results,
        "totals": [{"with": name} | total(chosen) for name, chosen in totals.items()],
    }
