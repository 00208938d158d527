"""Scores from the stored arrays against the libraries' own predictions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.decomposition import PCA, KernelPCA, sparse_encode
from sklearn.ensemble import AdaBoostClassifier
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fraudscore.model.detectors import rowwise
from tests.trainer.fitting.challengers.simulated import blobs, fitted

MATRIX, LABELS = blobs()
NEW = blobs(200, seed=1)[0]
SCALER = StandardScaler().fit(MATRIX)
POINTS, QUERIES = SCALER.transform(MATRIX), SCALER.transform(NEW)
KERNELS = {
    "uniform": {},
    "gaussian": {"weights": lambda rows: _each(rows, lambda apart: np.exp(-0.7 * apart**2))},
    "laplacian": {"weights": lambda rows: _each(rows, lambda apart: np.exp(-0.7 * apart)), "p": 1},
}


def _each(rows, weigh):
    return np.array([weigh(row) for row in rows], rows.dtype)


def scores(name, **params):
    return fitted(name, MATRIX, LABELS, **params).score(NEW)


@given(st.integers(0, 5), st.integers(1, 9), st.sampled_from([1, 7, 512, 513, 1100]), st.integers(0, 99))
def test_kernels_equal_their_plain_statements(count, width, others, seed):
    random = np.random.default_rng(seed)
    rows, points = (random.integers(-3, 4, shape) * 1.0 for shape in ((count, width), (width, others)))
    apart = rowwise.distances(rows, points, False)
    assert (apart == cdist(rows, points.T, "sqeuclidean")).all()
    assert (rowwise.distances(rows, points, True) == cdist(rows, points.T, "cityblock")).all()
    assert (rowwise.product(rows, points) == rows @ points).all()
    assert (rowwise.totals(apart) == apart.sum(axis=1)).all()
    taken = min(seed + 1, others)
    assert (rowwise.least(apart, taken) == np.argsort(apart, kind="stable")[:, :taken]).all()


def test_svm():
    margins = SVC(C=3, gamma="scale").fit(POINTS, LABELS).decision_function(QUERIES)
    assert scores("svm", cost=3) == pytest.approx(expit(margins), abs=1e-3)


def test_boosted_svm():
    # The library's weights sum to 1 where ours average 1, which its cost makes up for.
    boosted = AdaBoostClassifier(SVC(C=len(POINTS), gamma=0.3), n_estimators=6).fit(POINTS, LABELS)
    votes = np.average(
        [machine.predict(QUERIES) for machine in boosted.estimators_], 0, boosted.estimator_weights_
    )
    assert len(np.unique(votes)) > 5
    assert scores("boosted-svm", gamma=0.3, rounds=6) == pytest.approx(votes)


@pytest.mark.parametrize("kernel", KERNELS)
def test_knn(kernel):
    expected = KNeighborsClassifier(7, **KERNELS[kernel]).fit(POINTS, LABELS).predict_proba(QUERIES)[:, 1]
    assert scores("knn", neighbours=7, kernel=kernel, gamma=0.7) == pytest.approx(expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_window(kernel):
    library = RadiusNeighborsClassifier(2, outlier_label="most_frequent", **KERNELS[kernel]).fit(
        POINTS, LABELS
    )
    empty = np.array([not len(rows) for rows in library.radius_neighbors(QUERIES)[1]])
    assert 0 < empty.mean() < 0.9
    expected = np.where(empty, LABELS.mean(), library.predict_proba(QUERIES)[:, 1])
    assert scores("window", radius=2, kernel=kernel, gamma=0.7) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        ("gaussian", {"bandwidth": 0.5}),
        ("laplacian", {"bandwidth": 0.5, "kernel": "exponential", "metric": "l1"}),
    ],
)
def test_kde(kernel, options):
    clean, fraud = (
        KernelDensity(**options, leaf_size=1000).fit(POINTS[chosen]).score_samples(QUERIES)
        + np.log(chosen.mean())
        for chosen in (LABELS == 0, LABELS == 1)
    )
    assert scores("kde", kernel=kernel, gamma=2) == pytest.approx(expit(fraud - clean), abs=1e-6)


def test_gmm():
    mixture = GaussianMixture(4, reg_covar=0.01, random_state=0).fit(POINTS)
    members = mixture.predict_proba(POINTS)
    shares = LABELS @ members / members.sum(axis=0)
    assert 0 < (shares > 0.5).sum() < 4
    assert scores("gmm", components=4) == pytest.approx(mixture.predict_proba(QUERIES) @ shares)
    assert (scores("gmm", components=4, output="label") == (shares > 0.5)[mixture.predict(QUERIES)]).all()


@pytest.mark.parametrize(
    ("name", "library"),
    [("pca", PCA(3)), ("kernel-pca", KernelPCA(3, kernel="rbf", fit_inverse_transform=True))],
)
def test_reconstruction_errors_are_the_contributions(name, library):
    errors = (QUERIES - library.fit(POINTS).inverse_transform(library.transform(QUERIES))) ** 2
    detector = fitted(name, MATRIX, LABELS, components=3, trim=0)
    assert detector.contributions(NEW) == pytest.approx(errors, abs=1e-9)
    assert detector.score(NEW) == pytest.approx(errors.sum(axis=1))


@pytest.mark.parametrize("nonzero", [1, 3])
def test_dictionary(nonzero):
    detector = fitted("dictionary", MATRIX[:100], LABELS[:100], components=8, nonzero=nonzero)
    queries = detector.scaling.apply(NEW)
    codes = sparse_encode(queries, detector.atoms, algorithm="omp", n_nonzero_coefs=nonzero)
    errors = (queries - codes @ detector.atoms) ** 2
    assert detector.contributions(NEW) == pytest.approx(errors, abs=1e-9)
    assert detector.score(NEW) == pytest.approx(errors.sum(axis=1))
