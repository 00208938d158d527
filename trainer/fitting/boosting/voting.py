"""`classic` and `adaboost`: each round finds the stump with the least weighted error, among all of them."""

import math
from collections.abc import Iterator

from fraudscore.trainer.fitting.boosting.exact import StumpSearch
from fraudscore.trainer.fitting.boosting.records import Examples, Stump
from fraudscore.trainer.fitting.boosting.rule import LEAST_ERROR, reweigh, vote_weight

DOUBLING_VOTE = math.log(2) / 2


def classic(examples: Examples) -> Iterator[Stump]:
    """Stumps that vote 1 for fraud and -1 for clean. Mistakes double in weight."""
    search = StumpSearch(examples)
    weights = examples.weights
    while True:
        choice = search.best(weights)
        yield search.stump(choice, clean=-1.0, fraud=1.0)
        weights = reweigh(weights, choice.wrong, DOUBLING_VOTE)


def adaboost(examples: Examples) -> Iterator[Stump]:
    """Stumps with votes weighted by their error. Ends at one that is perfect, or no better than chance."""
    search = StumpSearch(examples)
    weights = examples.weights / examples.weights.sum()
    while True:
        choice = search.best(weights)
        error = float((weights * choice.wrong).sum())
        vote = vote_weight(error)
        # Twice the sum of the votes estimates the log-odds.
        yield search.stump(choice, clean=-2 * vote, fraud=2 * vote)
        if not LEAST_ERROR < error < 0.5 - LEAST_ERROR:
            return
        weights = reweigh(weights, choice.wrong, vote)
