"""Fitting the detectors that score by reconstruction error. None of them looks at a label."""

from typing import Annotated

import numpy as np
from msgspec import Meta
lazy from sklearn.decomposition import PCA, KernelPCA, MiniBatchDictionaryLearning
lazy from sklearn.metrics.pairwise import rbf_kernel

from fraudscore.model.detectors.reconstruction import Dictionary, KernelPca, Pca
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.trainer.fitting.challengers.method import Components, Count, Method, Params, Positive, Share
from fraudscore.trainer.fitting.challengers.sample import Sample

KEPT_VARIANCE = 0.9
DICTIONARY_BATCH, DICTIONARY_STEPS = 200, 50


class PcaParams(Params, frozen=True):
    components: Components = None
    trim: Share = 0.0
    sample: Annotated[int, Meta(ge=10, le=10_000_000)] = 500_000


class KernelPcaParams(PcaParams, frozen=True):
    gamma: Positive | None = None
    trim: Share = 0.01
    sample: Annotated[int, Meta(ge=10, le=8_000)] = 2_000


class DictionaryParams(PcaParams, frozen=True):
    nonzero: Count | None = None
    trim: Share = 0.01
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 10_000


def fit_pca(sample: Sample, params: PcaParams) -> Pca:
    sample = _trimmed(sample, params.trim)
    rows, columns = sample.points.shape
    # As many components as columns would rebuild every row exactly.
    count = _components(sample, params, most=min(rows, columns - 1))
    pca = PCA(count, svd_solver="covariance_eigh").fit(sample.points)
    return Pca(mean=pca.mean_, axes=np.ascontiguousarray(pca.components_), **sample.shared)


def fit_kernel_pca(sample: Sample, params: KernelPcaParams) -> KernelPca:
    sample = _trimmed(sample, params.trim)
    points, gamma = sample.points, sample.rbf_gamma(params.gamma)
    count = _components(sample, params, most=len(points))
    fitted = KernelPCA(
        count, kernel="rbf", gamma=gamma, fit_inverse_transform=True, random_state=sample.seed
    ).fit(points)
    roots = np.sqrt(fitted.eigenvalues_)
    projection = fitted.eigenvectors_ / np.where(roots > 0, roots, np.inf)
    # Centring a row's kernels takes off their own mean and the training mean; both are linear.
    projection -= projection.mean(axis=0)
    return KernelPca(
        gamma=gamma,
        points=points.T.copy(),
        projection=np.ascontiguousarray(projection),
        offsets=-rbf_kernel(points, gamma=gamma).mean(axis=0) @ projection,
        images=fitted.X_transformed_fit_.T.copy(),
        return_map=np.ascontiguousarray(fitted.dual_coef_),
        **sample.shared,
    )


def fit_dictionary(sample: Sample, params: DictionaryParams) -> Dictionary:
    sample = _trimmed(sample, params.trim)
    rows, columns = sample.points.shape
    count = _components(sample, params, most=rows)
    most_nonzero = min(count, columns - 1)
    nonzero = params.nonzero or max(min(count, columns) // 3, 1)
    if nonzero > most_nonzero:
        raise UsageError(f"--param nonzero is {nonzero}, but these atoms and columns allow {most_nonzero}")
    learner = MiniBatchDictionaryLearning(
        count,
        fit_algorithm="cd",
        batch_size=DICTIONARY_BATCH,
        max_iter=max(round(DICTIONARY_STEPS * DICTIONARY_BATCH / max(rows, DICTIONARY_BATCH)), 1),
        random_state=sample.seed,
    )
    # The penalty on a code's size is meant for values of about 1.
    atoms = learner.fit(sample.points / np.sqrt(np.square(sample.points).mean())).components_
    atoms = atoms / np.linalg.norm(atoms, axis=1, keepdims=True).clip(1e-100)
    return Dictionary(atoms=np.ascontiguousarray(atoms), nonzero=nonzero, **sample.shared)


def _trimmed(sample: Sample, share: float) -> Sample:
    """Without the rows farthest from the centre. A flexible method would learn to rebuild just those well."""
    sizes = np.square(sample.points - sample.points.mean(axis=0)).sum(axis=1)
    if share:
        sample = sample.take(np.flatnonzero(sizes <= np.quantile(sizes, 1 - share, method="higher")))
    if sample.points.shape[1] < 2 or sample.points.var(axis=0).max() < 1e-30:
        raise FraudscoreError("a reconstruction error needs at least two features, and rows that differ")
    return sample


def _components(sample: Sample, params: PcaParams, most: int) -> int:
    """By default, as many as linear components would need for most of the variance."""
    if isinstance(params.components, int):
        if params.components > most:
            raise UsageError(
                f"--param components is {params.components}, but this data allows at most {most}"
            )
        return params.components
    variances = np.linalg.eigvalsh(np.cov(sample.points, rowvar=False))[::-1].clip(0).cumsum()
    return min(int(variances.searchsorted(KEPT_VARIANCE * variances[-1])) + 1, most, len(variances) - 1)


METHODS = {
    "pca": Method("no labels", PcaParams, fit_pca, searched_counts=32),
    "kernel-pca": Method("no labels", KernelPcaParams, fit_kernel_pca),
    "dictionary": Method("no labels", DictionaryParams, fit_dictionary),
}
