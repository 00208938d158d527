"""Which verdicts differ between two models."""

from collections import Counter
from typing import IO

import msgspec
import numpy as np

from fraudscore.model.decision.verdicts import Verdict, Verdicts
from fraudscore.stream.kafka.records.columns import Records

EXAMPLES = 10
OUTCOMES = ("dead_letter", "not_fraud", "fraud", "review", "block")


class Change(msgspec.Struct):
    """`before` or `after` is None where that model can't score the event."""

    id: int | str
    partition: int
    offset: int
    change: str
    before: Verdict | None
    after: Verdict | None


class Changes:
    """Counts changes by kind, keeps the first few, and writes them all to `file` if there is one."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: list[Change] = []
        self._file = file

    def add(self, records: Records, before: Verdicts, after: Verdicts) -> None:
        # A model with one threshold has no actions, so they count only when both models have them.
        actions = all(each.model.policy.block_threshold is not None for each in (before, after))
        old, new = (_outcomes(each, len(records), actions) for each in (before, after))
        rows = np.flatnonzero(old != new).tolist()
        kinds = [f"{OUTCOMES[old[row]]} -> {OUTCOMES[new[row]]}" for row in rows]
        self.counts.update(kinds)
        if not rows or (self._file is None and len(self.examples) >= EXAMPLES):
            return
        was, now = (dict(zip(each.rows.tolist(), each.records(), strict=True)) for each in (before, after))
        changes = [
            Change(
                (was.get(row) or now[row]).id,
                int(records.partitions[row]),
                int(records.offsets[row]),
                kind,
                was.get(row),
                now.get(row),
            )
            for row, kind in zip(rows, kinds, strict=True)
        ]
        self.examples += changes[: EXAMPLES - len(self.examples)]
        if self._file:
            self._file.write(msgspec.json.Encoder().encode_lines(changes))


def _outcomes(verdicts: Verdicts, count: int, actions: bool) -> np.ndarray:
    """Each event's index in OUTCOMES."""
    outcomes = np.zeros(count, np.int8)
    outcomes[verdicts.rows] = np.where(verdicts.fraud, 3 + verdicts.blocked if actions else 2, 1)
    return outcomes
