"""Whether a file or topic as a whole suits a model, in ways that no single event can show.

An event in cents is valid, and its score is wrong. An event that names a currency is refused by a model that
knows none, and so would be all the others.
"""

from collections import Counter

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.events.batch import Cause, Events
from fraudscore.model.events.readings.reading import Reading
from fraudscore.model.wording import printable

# Fewer events than this prove nothing: they may just be odd ones.
LEAST_EVENTS = 30
# The unit differs by 100. Nine amounts in ten must be out by the smaller factor, which no mere attack does.
_MEDIAN_FACTOR, _BULK_FACTOR = 30, 3
_NEARLY_ALL, _MOST_WITH_OTHER_SIGN = 0.9, 0.7
# By whether the amounts are too large, and whether they were read as minor units.
_REMEDIES = {
    (True, False): "If they are in minor units, such as cents, give --minor-units",
    (False, True): "If they are in whole units, give --major-units",
    (True, True): "If the training data was in whole units, train again without --minor-units",
    (False, False): "If the training data was in cents, train again with --minor-units",
}


def misfit(scorer: Scorer, events: Events) -> str | None:
    """What is wrong with the source of these events, and its remedy. A user's word on units stands."""
    without_rate = sum(problem.reason == Cause.NO_RATE for problem in events.problems.values())
    if fault := currency_misfit(scorer, len(events), without_rate) or field_misfit(events):
        return fault
    amounts = scorer.model.kind.amounts(events, scorer.model.money)
    if amounts is None:
        return None
    amounts = amounts[events.good]
    return sign_misfit(scorer, amounts) or (None if scorer.units_stated else unit_misfit(scorer, amounts))


def field_misfit(events: Events) -> str | None:
    """A field that nearly every event lacks has been renamed."""
    missing = Counter(each.detail for each in events.problems.values() if each.reason == Cause.MISSING_FIELD)
    for detail, count in missing.most_common(1):
        if count >= max(LEAST_EVENTS, _NEARLY_ALL * len(events)):
            return (
                f"in {count:,} of {len(events):,} events, {detail}. If it has another name, give "
                "--field NAME=OTHER"
            )
    return None


def sign_misfit(scorer: Scorer, amounts: Floats) -> str | None:
    baseline, kind, reading = scorer.model.spread, scorer.model.kind, scorer.decoder.unconfirmed_amount
    if baseline is None or reading is None or np.count_nonzero(amounts) < LEAST_EVENTS:
        return None
    trained = np.sign(np.median(baseline.edges[kind.position["amount"]]))
    if np.count_nonzero(amounts * trained < 0) < _MOST_WITH_OTHER_SIGN * np.count_nonzero(amounts):
        return None
    return f"most of its amounts have the other sign than in training. {sign_remedy(reading)}"


def sign_remedy(amount: Reading) -> str:
    name = printable(amount.parts[0])
    return (
        f"Give --field amount=negated:{name} if purchases are negative, or --field amount=plain:{name} to "
        "take the amounts as they are written"
    )


def currency_misfit(scorer: Scorer, events: int, without_rate: int) -> str | None:
    if scorer.model.money.base or without_rate < max(LEAST_EVENTS, _NEARLY_ALL * events):
        return None
    return (
        "its events name a currency, and the model was trained without currencies. If all are in the "
        "model's own, give --field currency= to pass over it; otherwise train with --rates"
    )


def unit_misfit(scorer: Scorer, amounts: Floats) -> str | None:
    """`amounts` are those of `Kind.amounts`."""
    baseline = scorer.model.spread
    sizes = np.abs(amounts[np.isfinite(amounts) & (amounts != 0)])
    if baseline is None or baseline.typical_amount is None or len(sizes) < LEAST_EVENTS:
        return None
    low, median, high = np.quantile(sizes, (0.1, 0.5, 0.9)) / baseline.typical_amount
    larger = median >= _MEDIAN_FACTOR and low >= _BULK_FACTOR
    if not larger and not (median <= 1 / _MEDIAN_FACTOR and high <= 1 / _BULK_FACTOR):
        return None
    factor = f"{median:,.0f} times larger" if larger else f"{1 / median:,.0f} times smaller"
    read_as = "--minor-units" if scorer.minor_units else "--major-units"
    return (
        f"its amounts are about {factor} than in training. {_REMEDIES[bool(larger), scorer.minor_units]}. "
        f"If they are right as they are, say so with {read_as}"
    )
