"""The choices that go into a model. None means that training picks the value."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fraudscore.model.decision.rules import Rule
from fraudscore.model.decision.rules.rule import fields_read
from fraudscore.model.decision.rules_file import read_rules
from fraudscore.model.errors import UsageError

ALGORITHMS = ("real", "adaboost", "classic")
MOST_ROUNDS = 100_000
MOST_DEPTH = 12
TEAM_TERMS = ("reviews_per_day", "review_cost", "false_block_cost")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is the `train` option of the same name."""

    algorithm: str = "real"
    k: int | None = None
    rounds: int | None = None
    depth: int | Literal["auto"] = "auto"
    seed: int = 0
    clusterer: str | None = None
    detector: str = "stumps"
    params: Mapping[str, str] = field(default_factory=dict)
    standardise: bool = True
    log: bool = False
    undersample: float | None = None
    propagate_labels: bool = False
    rules: Path | None = None
    threshold: float | None = None
    alert_rate: float | None = None
    precision: float | None = None
    block_threshold: float | None = None
    block_rate: float | None = None
    reviews_per_day: float | None = None
    review_cost: float | None = None
    false_block_cost: float | None = None

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise UsageError(f"--algorithm must be one of {', '.join(ALGORITHMS)}, not {self.algorithm!r}")
        self._require("k", "at least 1", self.k is None or self.k >= 1)
        self._require(
            "rounds", f"from 1 to {MOST_ROUNDS:,}", self.rounds is None or 1 <= self.rounds <= MOST_ROUNDS
        )
        depths = ("auto", *range(1, MOST_DEPTH + 1))
        self._require("depth", f"auto, or from 1 to {MOST_DEPTH}", self.depth in depths)
        if self.algorithm != "real":
            self._require("depth", f"1 with --algorithm {self.algorithm}", self.depth in ("auto", 1))
        self._require("seed", f"from 0 to {2**32 - 1}", 0 <= self.seed < 2**32)
        self._require("undersample", "above 0", self.undersample is None or 0 < self.undersample < math.inf)
        self._require("precision", "above 0 and at most 1", self.precision is None or 0 < self.precision <= 1)
        for name in ("alert_rate", "block_rate"):
            rate = getattr(self, name)
            self._require(name, "between 0 and 1, such as 0.01 for 1%", rate is None or 0 < rate < 1)
        for name in ("threshold", "block_threshold"):
            score = getattr(self, name)
            self._require(name, "a finite number", score is None or math.isfinite(score))
            self._require(name, "a score from 0 to 1", score is None or not self.boosts or 0 <= score <= 1)
        for name in TEAM_TERMS:
            self._require(name, "above 0", getattr(self, name) is None or 0 < getattr(self, name) < math.inf)
        self._at_most_one("threshold", "alert_rate", "precision", "reviews_per_day", "review_cost")
        self._at_most_one("block_threshold", "block_rate", "false_block_cost")
        for low, high in (("threshold", "block_threshold"), ("block_rate", "alert_rate")):
            if None not in (getattr(self, low), getattr(self, high)):
                self._require(low, f"at most {_option(high)}", getattr(self, low) <= getattr(self, high))
        if self.detector == "rules" and self.rules is None:
            raise UsageError("--detector rules needs --rules FILE")

    @property
    def boosts(self) -> bool:
        return self.detector == "stumps"

    @property
    def boosts_log_odds(self) -> bool:
        """Only then can trees carry on from the stumps, and are trials quick enough to try many things."""
        return self.boosts and self.algorithm == "real"

    @property
    def in_team_terms(self) -> bool:
        return any(getattr(self, name) is not None for name in TEAM_TERMS)

    def read_rules(self) -> tuple[Rule, ...]:
        return read_rules(Path(self.rules)) if self.rules else ()

    def rule_fields(self) -> list[str]:
        """What the rules read: the `extras` that `read_history` must keep for training with them."""
        return fields_read(self.read_rules())

    def given(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as built-in values."""
        values = dataclasses.asdict(self) | {"rules": self.rules and Path(self.rules).name}
        defaults = dataclasses.asdict(Settings())
        return {name: value for name, value in values.items() if value != defaults[name]}

    def _require(self, name: str, expected: str, holds: bool) -> None:
        if not holds:
            raise UsageError(f"{_option(name)} must be {expected}, not {getattr(self, name)}")

    def _at_most_one(self, *names: str) -> None:
        given = [_option(name) for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            raise UsageError(f"{' and '.join(given)} set the same threshold: give one of them")


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
