"""Fitting a Gaussian mixture by EM, and labelling its components."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
lazy from sklearn.mixture import GaussianMixture

from fraudscore.model.detectors.mixture import Gmm
from fraudscore.model.errors import FraudscoreError
from fraudscore.trainer.fitting.challengers.method import Method, Params
from fraudscore.trainer.fitting.challengers.sample import Sample

# Added to each variance, as a share of the mean one, so that no component collapses onto repeated values.
VARIANCE_FLOOR = 0.01
MOST_COVARIANCE_CELLS = 10_000_000


class GmmParams(Params, frozen=True):
    components: Annotated[int, Meta(ge=2, le=100)] = 9
    output: Literal["mixture", "label"] = "mixture"
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 20_000


def fit_gmm(sample: Sample, params: GmmParams) -> Gmm:
    points, components = sample.points, min(params.components, len(sample.points))
    if components * points.shape[1] ** 2 > MOST_COVARIANCE_CELLS:
        raise FraudscoreError(
            f"{points.shape[1]:,} columns are too many for a gmm of {components} components: "
            "use fewer components, or leave columns out with --ignore"
        )
    floor = VARIANCE_FLOOR * max(float(points.var(axis=0).mean()), 1e-20)
    mixture = GaussianMixture(components, reg_covar=floor, random_state=sample.seed).fit(points)
    members = mixture.predict_proba(points) * sample.weights[:, None]
    whiteners = np.ascontiguousarray(mixture.precisions_cholesky_)
    return Gmm(
        heights=np.log(mixture.weights_) + np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1),
        means=np.ascontiguousarray(mixture.means_),
        whiteners=whiteners,
        shares=(members[sample.labels == 1].sum(axis=0) / members.sum(axis=0).clip(1e-300)).clip(0, 1),
        output=params.output,
        **sample.shared,
    )


# Scores bunch at the components' shares, which move with each fit, so a picked threshold wouldn't hold.
METHODS = {"gmm": Method("labels", GmmParams, fit_gmm, threshold=0.5)}
