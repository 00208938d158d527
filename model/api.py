"""A model as Python programs hold it, with the ways to score an event or a frame."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

import msgspec
import numpy as np

from fraudscore.model.decision import model as stored
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import EventError
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.storage.registry import open_model
lazy from fraudscore.trainer.evaluation.frames import score_frame


class Model(stored.Model, frozen=True, kw_only=True):
    """It adds no data. Everything that scoring goes through knows only the stored model."""

    @classmethod
    def of(cls, model: stored.Model) -> Self:
        return cls(**msgspec.structs.asdict(model))

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self)

    def score(self, frame: Any, *, bad_rows: Literal["raise", "keep"] = "raise", **options: Any) -> Any:
        """A frame of the same library, pandas or Polars, with the verdicts of `fraudscore score`.

        Cards have their history within `frame`. `options` are a `Source`'s, such as `warm`.
        With `bad_rows="keep"`, a row that can't be read has an `error` and no verdict.
        """
        self.policy.lists.refresh()
        return score_frame(self, frame, bad_rows, options)

    def score_event(
        self, event: Mapping[str, Any] | bytes | str, cards: CardState | None = None
    ) -> dict[str, Any]:
        """The verdict that a worker would publish. A transaction joins `cards`, which is its history."""
        self.policy.lists.refresh()
        events = self._scorer.decode([_encoded(event)])
        if events.problems:  # A rule may decide it all the same.
            if not len(ruled := self._scorer.decide(events, np.zeros((1, len(self.kind.names))))):
                raise EventError(str(events.problems[0]))
            return msgspec.json.decode(ruled.json_lines())
        if self.kind.keeps_cards and cards is None:
            raise EventError("a transaction is scored with its card's history: pass a CardState, and keep it")
        history = cards.admit(events) if self.kind.keeps_cards and cards is not None else None
        return msgspec.json.decode(self._scorer.score(events, history).json_lines())


def load(path: str | os.PathLike[str]) -> Model:
    """The model in a file, or a registry's current one under the rules in force."""
    return Model.of(open_model(path))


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
