"""What turns a score into a verdict. All of it can be changed without training."""

import math

from fraudscore.model.decision.rules import Rule
from fraudscore.model.stored import Stored, require


class Policy(Stored, frozen=True):
    """A score above `threshold` is fraud, unless a rule fires.

    With `block_threshold`, verdicts carry an action too: block above it, review for the rest of the
    fraud verdicts, and allow for the others. So whatever reaches a review queue has reasons.
    """

    threshold: float
    block_threshold: float | None = None
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        require(math.isfinite(self.threshold), "the threshold must be a finite number")
        require(
            self.block_threshold is None or self.threshold <= self.block_threshold < math.inf,
            f"the block threshold can't be below the fraud threshold, {self.threshold:.6g}",
        )
        require(len({rule.name for rule in self.rules}) == len(self.rules), "two rules have the same name")
