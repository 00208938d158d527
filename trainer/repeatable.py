"""Fitting with scikit-learn so that the result is the same on any machine."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

lazy from sklearn.exceptions import ConvergenceWarning
lazy from threadpoolctl import threadpool_limits


@contextmanager
def repeatably() -> Iterator[None]:
    """Threads would change the order of sums, and so a model's hash, with the number of cores.

    Iterations are capped on purpose, and a fit that stops at the cap is used as it is.
    """
    # The limit reaches only libraries that are loaded, and naming the warning loads scikit-learn.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1):
        yield
