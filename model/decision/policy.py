"""What turns a score into a verdict. All of it can be changed without training."""

import math
from functools import cached_property

from fraudscore.model.decision.rules import Lists, Rule
from fraudscore.model.decision.rules.rule import list_names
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

    @cached_property
    def lists(self) -> Lists:
        """What `in_list` reads. Lists are a registry's, so they are no field: neither stored nor hashed."""
        return Lists()

    def under(self, rules: tuple[Rule, ...], lists: Lists) -> Policy:
        """The same thresholds with these rules and lists."""
        lists.open(list_names(rules))
        policy = Policy(self.threshold, self.block_threshold, rules)
        vars(policy)["lists"] = lists
        return policy
