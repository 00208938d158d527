"""Fitting an RBF support vector machine, alone or as AdaBoost's weak learner."""

from typing import Annotated

import numpy as np
from msgspec import Meta
lazy from sklearn.svm import SVC

from fraudscore.model.detectors.svm import BoostedSvm, Svm
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting.rule import reweigh, vote_weight
from fraudscore.trainer.fitting.challengers.method import Method, Params, Positive
from fraudscore.trainer.fitting.challengers.sample import Sample


class SvmParams(Params, frozen=True):
    gamma: Positive | None = None
    cost: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0
    sample: Annotated[int, Meta(ge=10, le=100_000)] = 10_000


class BoostedSvmParams(SvmParams, frozen=True):
    rounds: Annotated[int, Meta(ge=1, le=200)] = 18
    sample: Annotated[int, Meta(ge=10, le=50_000)] = 5_000


def fit_svm(sample: Sample, params: SvmParams) -> Svm:
    gamma = sample.rbf_gamma(params.gamma)
    machine = SVC(C=params.cost, gamma=gamma).fit(sample.points, sample.labels)
    return Svm(
        points=machine.support_vectors_.T.copy(),
        gamma=gamma,
        coefficients=machine.dual_coef_[0].copy(),
        intercept=float(machine.intercept_[0]),
        **sample.shared,
    )


def fit_boosted_svm(sample: Sample, params: BoostedSvmParams) -> BoostedSvm:
    points, labels, gamma = sample.points, sample.labels, sample.rbf_gamma(params.gamma)
    weights = np.full(len(points), 1 / len(points))
    machines: list[SVC] = []
    votes = []
    progress = Progress("boosting machines", params.rounds)
    for _ in range(params.rounds):
        # Weights of mean 1 keep the meaning of the cost. A weight of 0 would shift libsvm's row numbers.
        costs = np.maximum(weights * len(points), 1e-12)
        machine = SVC(C=params.cost, gamma=gamma).fit(points, labels, sample_weight=costs)
        wrong = machine.predict(points) != labels
        vote = vote_weight(float(weights[wrong].sum()))
        if vote > 0 or not machines:
            machines.append(machine)
            votes.append(vote if vote > 0 else 1.0)
        if vote <= 0 or not wrong.any():
            break
        weights = reweigh(weights, wrong, vote)
        progress.advance()

    support = np.unique(np.concatenate([machine.support_ for machine in machines]))
    coefficients = np.zeros((len(support), len(machines)))
    for column, machine in enumerate(machines):
        coefficients[support.searchsorted(machine.support_), column] = machine.dual_coef_[0]
    return BoostedSvm(
        points=points[support].T.copy(),
        gamma=gamma,
        coefficients=coefficients,
        intercepts=np.concatenate([machine.intercept_ for machine in machines]),
        votes=np.array(votes),
        **sample.shared,
    )


METHODS = {
    "svm": Method("labels", SvmParams, fit_svm),
    "boosted-svm": Method("labels", BoostedSvmParams, fit_boosted_svm),
}
