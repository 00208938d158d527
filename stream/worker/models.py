"""The model that is scoring now, which follows a registry's pointer."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, ModelError, UsageError
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.kinds import SummaryKind
from fraudscore.model.storage.registry import Entry, Registry, open_model
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.step import Scored

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
_SAMPLE = 500


class Models:
    """`scorer_for` sets a model up for the stream's own field names and units."""

    def __init__(
        self, path: Path, shadow: Path | None, scorer_for: Callable[[Model], Scorer], monitor: Monitor
    ) -> None:
        self._path, self._scorer_for, self._monitor = path, scorer_for, monitor
        self._recent: Scored | None = None
        self.scorer = scorer_for(open_model(path))
        monitor.model_loaded(self.scorer.model)
        self.shadow = scorer_for(open_model(shadow)) if shadow else None
        if self.shadow:
            if (kind := self.shadow.model.kind.name) != self.scorer.model.kind.name:
                raise UsageError(f"--shadow is a {kind} model, so it can't score the live model's events")
            monitor.shadow_loaded(self.shadow.model)

    @property
    def stateful(self) -> bool:
        return self.scorer.model.kind.name == "transaction"

    def remember(self, scored: Scored) -> None:
        """Keep a recent batch, on which a promoted model is tried."""
        if len(scored.verdicts):
            self._recent = scored

    async def follow(self) -> None:
        """A refused model is tried again when its file changes, or the first events come."""
        if not self._path.is_dir():
            return
        registry, tried, refused = Registry(self._path), object(), False
        while True:
            await asyncio.sleep(POLL_SECONDS)
            entry, mark = await asyncio.to_thread(_look, registry)
            if tried in ((entry, mark), (entry, mark, self._recent is None)):
                continue
            attempt = entry, mark, self._recent is None
            try:
                if entry is None:
                    raise ModelError(mark)
                scorer = await asyncio.to_thread(self._try, entry, self._sample())
            except Exception as error:  # Whatever is wrong with the new model, the old one must go on.
                self._monitor.model_refused(
                    error if isinstance(error, FraudscoreError) else repr(type(error))
                )
                tried, refused = attempt, True
                continue
            if refused or scorer.model.hash != self.scorer.model.hash:
                log.info("now scoring with %s", entry)
                self._monitor.model_loaded(scorer.model)
            self.scorer, tried, refused = scorer, (entry, mark), False

    def _sample(self) -> Sequence[bytes | None]:
        recent = self._recent
        return recent.values.take(recent.verdicts.rows[-_SAMPLE:]).tolist() if recent else []

    def _try(self, entry: Entry, sample: Sequence[bytes | None]) -> Scorer:
        scorer = self._scorer_for(entry.load())
        if fault := mismatch(self.scorer, scorer, sample):
            raise ModelError(f"{entry} doesn't match the stream: {fault}")
        # This also compiles what the model needs, while the old one still scores.
        events = scorer.decode(sample)
        scorer.score(events, CardState().admit(events) if self.stateful else None).json_lines()
        return scorer


def _look(registry: Registry) -> tuple[Entry | None, str]:
    """The current entry and a mark of its file's state, or None and what is wrong."""
    try:
        entry = registry.current()
        if entry is None:
            return None, f"{registry.folder} has no promoted model"
        status = entry.path.stat()
    except (ModelError, OSError) as error:
        return None, str(error)
    return entry, f"{status.st_size} {status.st_ctime_ns}"


def mismatch(live: Scorer, new: Scorer, sample: Sequence[bytes | None]) -> str | None:
    old_kind, kind = live.model.kind, new.model.kind
    if kind.name != old_kind.name:
        return f"it is a {kind.name} model, not a {old_kind.name} model"
    if new.minor_units != live.minor_units:
        return "it was trained in other units; say which the stream has with --minor-units or --major-units"
    needs_more = not set(kind.columns.names) <= set(old_kind.columns.names)
    if isinstance(kind, SummaryKind) and isinstance(old_kind, SummaryKind):
        known = list(map(str, old_kind.locations.ids))
        if list(map(str, kind.locations.ids))[: len(known)] != known:
            return "it lacks some of the locations, or has them in another order"
        needs_more = len(kind.locations) > len(known)
    if not sample:
        return (
            "it needs other fields or locations, and no event has come to show them" if needs_more else None
        )
    before, after = live.decode(sample), new.decode(sample)
    for problem in after.problems.values():
        return f"it would refuse recent events ({problem})"
    if before.transactions and after.transactions:
        same = np.array_equal(before.transactions.cards, after.transactions.cards)
        return None if same else "it reads the card from another field"
    return None
