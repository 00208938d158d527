"""Named conditions that force a verdict, and the lists that they use. Nothing in them is run as code."""

from fraudscore.model.decision.rules.firing import RuleInputs
from fraudscore.model.decision.rules.lists import Lists
from fraudscore.model.decision.rules.rule import Condition, Member, Rule, extra_fields

__all__ = ["Condition", "Lists", "Member", "Rule", "RuleInputs", "extra_fields"]
