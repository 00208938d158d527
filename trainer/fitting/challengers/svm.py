"""Fitting an RBF support vector machine, alone or as AdaBoost's weak learner."""

import numpy as np
from sklearn.svm import SVC

from fraudscore.model.detectors.svm import BoostedSvm, Svm
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting.rule import reweigh, vote_weight
from fraudscore.trainer.fitting.challengers.params import BoostedSvmParams, SvmParams
from fraudscore.trainer.fitting.challengers.sample import Sample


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
