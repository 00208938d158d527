"""The model as the peers read it, and the checks and verdicts that the Python ones share."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

import msgspec

MOST_AMOUNT = 1e13
MOST_REASONS = 3


class Curve(msgspec.Struct):
    """All the stumps on one feature: `values[j]` holds where the feature is over exactly j edges."""

    name: str
    edges: list[float]
    values: list[float]
    missing: float


class KnownFraud(msgspec.Struct):
    figures: list[float]
    newest: int  # when the newest fraud label arrived
    began: int  # when the current run of frauds began
    clean: int  # the last clean transaction, or -1


class Location(msgspec.Struct):
    id: str
    cluster: int  # -1 for an online shop
    x: float = 0
    y: float = 0
    fraud: KnownFraud | None = None


class Reason(msgspec.Struct, gc=False):
    feature: str
    value: float | None
    contribution: float


class Verdict(msgspec.Struct, gc=False):
    id: int | str
    verdict: str
    score: float
    model: str
    reasons: Sequence[Reason]


class Exported(msgspec.Struct):
    hash: str
    transactions: bool
    geographic: bool
    base: float
    threshold: float
    curves: list[Curve]
    locations: list[Location]

    @staticmethod
    def read(path: str) -> Self:
        return msgspec.json.decode(Path(path).read_bytes(), type=Exported)

    def contributions(self, features: Sequence[float]) -> list[float]:
        return [
            curve.values[bisect_left(curve.edges, value)] if value == value else curve.missing
            for curve, value in zip(self.curves, features, strict=False)
        ]

    def reasons(self, features: Sequence[float], parts: Sequence[float]) -> list[Reason]:
        ranked = sorted((i for i, part in enumerate(parts) if part), key=parts.__getitem__, reverse=True)
        chosen = ranked[:1] + [i for i in ranked[1:MOST_REASONS] if parts[i] > 0]
        return [Reason(self.curves[i].name, features[i], parts[i]) for i in chosen]

    def verdict(self, event_id: int | str, features: Sequence[float]) -> Verdict:
        parts = self.contributions(features)
        score = 1 / (1 + math.exp(-self.base - sum(parts)))
        if score > self.threshold:
            return Verdict(event_id, "fraud", score, self.hash, self.reasons(features, parts))
        return Verdict(event_id, "not_fraud", score, self.hash, ())


def summary_decoder(width: int) -> msgspec.json.Decoder:  # type: ignore[type-arg]
    """Parses and validates, in one pass, an event that lists `width` amounts."""
    amount = Annotated[float, msgspec.Meta(ge=0, le=MOST_AMOUNT)]
    amounts = Annotated[list[amount], msgspec.Meta(min_length=width, max_length=width)]
    return msgspec.json.Decoder(
        msgspec.defstruct("Summary", [("id", int | str), ("amounts", amounts)], gc=False)
    )


def dead_letter_headers(reason: object, topic: object, partition: object, offset: object) -> dict[str, str]:
    values = {"reason": reason, "topic": topic, "partition": partition, "offset": offset}
    return {f"fraudscore-{name}": str(value) for name, value in values.items()}
