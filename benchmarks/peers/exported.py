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
    sentence: str  # with {value} and {amount} to fill in
    if_missing: str
    own: bool = False  # whether it is a field of the event, which only the Java peer reads
    categories: list[str] | None = None
    medians: list[float] | None = None  # each category's usual purchase

    def say(self, value: float, amount: float) -> str:
        """Every number is written one way, which is less work than the product does."""
        if value != value:
            return self.if_missing
        return self.sentence.format(value=f"{value:.2f}", amount=f"{amount:.2f}")


class Split(msgspec.Struct, gc=False):
    """Of each pair, the first is for a value at or below the threshold. A child of -1 is a leaf."""

    feature: int
    threshold: float
    missing_above: bool
    steps: tuple[float, float]
    children: tuple[int, int]
    staying: list[bool] | None = None  # for a split on a category, whether each code takes the first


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
    value: float | str | None
    contribution: float
    text: str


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
    roots: list[int]  # each tree's first split
    splits: list[Split]

    @classmethod
    def read(cls, path: str) -> Self:
        return msgspec.json.decode(Path(path).read_bytes(), type=cls)

    def contributions(self, features: Sequence[float]) -> list[float]:
        parts = [
            curve.values[bisect_left(curve.edges, value)] if value == value else curve.missing
            for curve, value in zip(self.curves, features, strict=False)
        ]
        for at in self.roots:
            while at >= 0:
                split = self.splits[at]
                value = features[split.feature]
                side = value > split.threshold if value == value else split.missing_above
                parts[split.feature] += split.steps[side]
                at = split.children[side]
        return parts

    def reasons(self, features: Sequence[float], parts: Sequence[float]) -> list[Reason]:
        ranked = sorted((i for i, part in enumerate(parts) if part), key=parts.__getitem__, reverse=True)
        chosen = ranked[:1] + [i for i in ranked[1:MOST_REASONS] if parts[i] > 0]
        # Only transactions quote their amount, which is their first feature.
        said = ((i, self.curves[i].say(features[i], features[0])) for i in chosen)
        return [Reason(self.curves[i].name, features[i], parts[i], text) for i, text in said]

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
