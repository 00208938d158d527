"""A model: how events become features, features a score, and the score a verdict."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, cast

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fraudscore.model.arrays import Floats
from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.detectors import AnyDetector
from fraudscore.model.errors import EventError
from fraudscore.model.events.money import Money
from fraudscore.model.features.kinds import AnyKind
from fraudscore.model.stored import Stored, digest, from_plain, require, to_plain
lazy from fraudscore.model.features.cards.state import CardState
lazy from fraudscore.trainer.evaluation.frames import score_frame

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

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(cast(Any, self))  # mypy knows this class by its folder's name and by its package's

    def score(self, frame: Any, *, bad_rows: Literal["raise", "keep"] = "raise", **options: Any) -> Any:
        """A frame of the same library, pandas or Polars, with the verdicts of `fraudscore score`.

        Cards have their history within `frame`. `options` are a `Source`'s, such as `warm`.
        With `bad_rows="keep"`, a row that can't be read has an `error` and no verdict.
        """
        return score_frame(cast(Any, self), frame, bad_rows, options)

    def score_event(
        self, event: Mapping[str, Any] | bytes | str, cards: CardState | None = None
    ) -> dict[str, Any]:
        """The verdict that a worker would publish. A transaction joins `cards`, which is its history."""
        events = self._scorer.decode([_encoded(event)])
        if events.problems:
            raise EventError(str(events.problems[0]))
        if self.kind.keeps_cards and cards is None:
            raise EventError("a transaction is scored with its card's history: pass a CardState, and keep it")
        history = cards.admit(events) if self.kind.keeps_cards and cards is not None else None
        return msgspec.json.decode(self._scorer.score(events, history).json_lines())


def _encoded(event: Mapping[str, Any] | bytes | str) -> bytes:
    try:
        if isinstance(event, str | bytes):
            return event.encode() if isinstance(event, str) else event
        return msgspec.json.encode(event, enc_hook=_plain)
    except (UnicodeEncodeError, TypeError, ValueError, OverflowError, RecursionError) as error:
        # The error's own text may quote the event.
        raise EventError(
            f"invalid_json: the event can't be written as JSON ({type(error).__name__})"
        ) from None


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise EventError(f"an event can't hold a {type(value).__name__}")
