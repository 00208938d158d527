"""A model: how events become features, features a score, and the score a verdict."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.policy import Policy
from fraudscore.model.detectors import AnyDetector
from fraudscore.model.errors import EventError
from fraudscore.model.events.money import Money
from fraudscore.model.features.kinds import AnyKind
from fraudscore.model.stored import Stored, digest, from_plain, require, to_plain

__all__ = ["AnyKind", "Model", "Provenance"]


class Provenance(Stored, frozen=True):
    """Where a model came from. Times are milliseconds since 1970; notes hold what JSON can."""

    trained_at: int = 0
    data_hash: str = ""
    rows: int = 0
    frauds: int = 0
    first_time: int | None = None  # of the rows that it learned from, where they have times
    last_time: int | None = None
    settings: dict[str, Any] = {}
    figures: dict[str, Any] = {}
    tuned: dict[str, Any] = {}  # what was set by hand, and so outlives retraining
    note: str = ""


class Model(Stored, frozen=True, kw_only=True):
    kind: AnyKind
    detector: AnyDetector
    policy: Policy
    money: Money = Money()
    fields: dict[str, str] = {}  # the user's own name for each role
    minor_units: bool = False  # amounts arrive in cents, pence and the like
    spread: Baseline | None = None
    provenance: Provenance = Provenance()

    def __post_init__(self) -> None:
        width = len(self.kind.names)
        require(self.detector.width == width, "the detector was fitted to another number of features")
        require(len(set(self.kind.names)) == width, "two features have the same name")
        require(self.spread is None or len(self.spread.edges) == width + 1, "the spread has other features")

    @cached_property
    def hash(self) -> str:
        """Of all that decides an event's verdict. What its fields are called is not part of that."""
        plain = to_plain((self.kind, self.detector, self.policy, self.money, self.minor_units))
        # Read back first, so that a model hashes as its file will: a threshold of 1 is stored as 1.0.
        return digest(to_plain(from_plain(plain, tuple[AnyKind, AnyDetector, Policy, Money, bool])))[:12]

    @cached_property
    def _width(self) -> int:
        return self.detector.width

    def predict(self, matrix: ArrayLike) -> Floats:
        """The scores of rows of ready-made features, in the order of `kind.names`."""
        rows = np.asarray(matrix)
        if rows.dtype.char not in "fd":
            rows = rows.astype(np.float64)
        if rows.ndim != 2 or rows.shape[1] != self._width:
            raise EventError(
                f"expected rows of {self._width} features, but the array's shape is {rows.shape}"
            )
        return self.detector.score(rows)
