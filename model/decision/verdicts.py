"""A scored batch, and the verdicts that are published for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Floats, Ints
from fraudscore.model.decision.line_template import splice
from fraudscore.model.decision.reasons import Reason, strongest
from fraudscore.model.events.batch import Events, Problems, as_list, pick
from fraudscore.model.features.feature import Feature
lazy from fraudscore.model.decision.model import Model

__all__ = ["Reason", "Verdict", "Verdicts"]

UNSCORED = 1.0  # stands for the score of an event that only a rule could decide

_WORTH_SPLICING = 200
_VERDICTS = np.array(["not_fraud", "fraud"], object)
_ACTIONS = np.array(["allow", "review", "block"], object)
_encode_lines = msgspec.json.Encoder().encode_lines


class Verdict(msgspec.Struct, gc=False, omit_defaults=True):
    id: int | str
    verdict: str
    score: float
    model: str
    reasons: Sequence[Reason]
    action: str | None = None
    rule: str | None = None
    fields: dict[str, Any] | None = None
    shadow_rules: list[str] | None = None
    unscored: str | None = None


@dataclass(frozen=True, repr=False)
class Verdicts:
    """The arrays have an entry for each event that has a verdict, in the input's order."""

    model: Model
    events: Events
    rows: Ints  # where each is among the events
    features: Floats
    scores: Floats
    fired: Ints  # the index of the rule that decided, or -1
    copy: Sequence[str] = ()
    shadowed: Bools | None = None  # (verdicts, shadow rules): which of those hold
    unscored: Problems = field(default_factory=dict)  # by row: bad events that a rule decided all the same

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def problems(self) -> Problems:
        return self.events.problems

    @cached_property
    def scored(self) -> Bools:
        """Which have features and a score of the model's."""
        return ~np.isin(self.rows, list(self.unscored)) if self.unscored else np.ones(len(self), np.bool_)

    @cached_property
    def fraud(self) -> Bools:
        policy = self.model.policy
        return self._overruled(
            self.scores > policy.threshold, [rule.verdict == "fraud" for rule in policy.rules]
        )

    @property
    def ranking(self) -> Floats:
        """The scores, with forced verdicts moved above or below all others. It orders alerts."""
        lowest, highest = self.scores.min(initial=0) - 1, self.scores.max(initial=0) + 1
        forced = [highest if rule.verdict == "fraud" else lowest for rule in self.model.policy.rules]
        return self._overruled(self.scores, forced)

    @property
    def blocked(self) -> Bools:
        """Which have the action `block`. None does without a block threshold."""
        policy = self.model.policy
        if policy.block_threshold is None:
            return np.zeros(len(self), np.bool_)
        blocks = [rule.action == "block" for rule in policy.rules]
        return self.fraud & self._overruled(self.scores > policy.block_threshold, blocks)

    def _overruled(self, by_score: Any, by_rule: list[Any]) -> Any:
        return np.where(self.fired < 0, by_score, np.array(by_rule)[self.fired]) if by_rule else by_score

    def records(self) -> list[Verdict]:
        policy = self.model.policy
        columns: list[Any] = [
            self._column(self.events.ids),
            _VERDICTS[self.fraud.view(np.uint8)].tolist(),
            self.scores.tolist(),
            repeat(self.model.hash),
            self._reasons(),
        ]
        if policy.block_threshold is not None or policy.rules or self.copy:
            actions = _ACTIONS[self.fraud.view(np.uint8) + self.blocked].tolist()
            copied = zip(*(self._column(self.events.extras[name]) for name in self.copy), strict=True)
            columns += [
                repeat(None) if policy.block_threshold is None else actions,
                np.array([*(rule.name for rule in policy.rules), None], object)[self.fired].tolist(),
                map(dict, map(zip, repeat(self.copy), copied)) if self.copy else repeat(None),
            ]
        records = list(map(Verdict, *columns, strict=False))
        if self.shadowed is not None:
            names = [rule.name for rule in policy.rules if rule.shadow]
            for index in np.flatnonzero(self.shadowed.any(axis=1)).tolist():
                records[index].shadow_rules = list(compress(names, self.shadowed[index]))
        for index in np.flatnonzero(~self.scored).tolist() if self.unscored else ():
            records[index].unscored = str(self.unscored[int(self.rows[index])].reason)
        return records

    def json_lines(self) -> bytes:
        """One line for each verdict. No other byte is a newline."""
        policy = self.model.policy
        if self.copy or len(self) < _WORTH_SPLICING:
            return _encode_lines(self.records())
        # Most verdicts differ only in id and score, and need no object of their own.
        usual = ~self.fraud & (self.fired < 0)
        if self.shadowed is not None:
            usual &= ~self.shadowed.any(axis=1)
        action = None if policy.block_threshold is None else _ACTIONS[0]
        hole: Any = msgspec.Raw(b"\n")
        template = _encode_lines([Verdict(hole, _VERDICTS[0], hole, self.model.hash, (), action)])
        ids = _encode_lines(self._column(self.events.ids))
        others = _encode_lines(self.take(np.flatnonzero(~usual)).records())
        return splice(template, usual, ids, _encode_lines(self.scores.tolist()), others)

    def take(self, chosen: Ints) -> Verdicts:
        """Some of the verdicts, in this order."""
        parts = {name: getattr(self, name)[chosen] for name in ("rows", "features", "scores", "fired")}
        return replace(self, **parts, shadowed=None if self.shadowed is None else self.shadowed[chosen])

    def _column(self, column: Sequence[Any]) -> list[Any]:
        whole = len(self.rows) == len(column) and (self.rows[1:] > self.rows[:-1]).all()
        return as_list(column if whole else pick(column, self.rows))

    def _reasons(self) -> list[Sequence[Reason]]:
        reasons: list[Sequence[Reason]] = [()] * len(self)
        alerts = np.flatnonzero(self.fraud & self.scored)
        if not len(alerts):
            return reasons
        parts = self.model.detector.contributions(self.features[alerts])
        alert, feature = strongest(parts)
        flat = self._described(alerts[alert], feature, parts[alert, feature])
        ends = np.cumsum(np.bincount(alert, minlength=len(alerts))).tolist()
        for row, start, end in zip(alerts.tolist(), [0, *ends], ends, strict=False):
            reasons[row] = flat[start:end]
        return reasons

    def explanation(self, index: int) -> list[Reason]:
        """Every feature's part in one verdict, in the order of the model's features."""
        (parts,) = self.model.detector.contributions(self.features[index : index + 1])
        return self._described(np.full(len(parts), index), np.arange(len(parts)), parts)

    def _described(self, verdicts: Ints, columns: Ints, contributions: Floats) -> list[Reason]:
        """A reason for each pair of a verdict and a feature's column."""
        kind, rows = self.model.kind, self.rows[verdicts]
        values = self.features[verdicts, columns].tolist()
        for name, texts in self.events.texts.items():
            for entry in np.flatnonzero(columns == kind.position[name]).tolist():
                values[entry] = texts.at(rows[entry])
        amounts = kind.amounts(self.events, self.model.money) if kind.quotes_amount else None
        quoted = [0.0] * len(rows) if amounts is None else amounts[rows].tolist()
        sentences = map(Feature.say, pick(kind.features, columns), values, quoted, strict=True)
        return list(
            map(Reason, pick(kind.names, columns), values, contributions.tolist(), sentences, strict=True)
        )
