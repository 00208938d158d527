"""The model and rules that are scoring now, which follow a registry's pointer."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import ModelError, UsageError
from fraudscore.model.storage.registry import Entry, Registry, open_model
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.step import Scored
from fraudscore.stream.worker.models.choice import SAMPLE_EVENTS, Sample, last_good, objection
from fraudscore.stream.worker.models.preflight import GroupHistory

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25


class _Wanted(NamedTuple):
    """What the pointer names. `mark` is the state of the entry's file or, without one, what is wrong."""

    entry: Entry | None
    mark: str
    rules: int | None = None


class _Attempt(NamedTuple):
    entry: Entry | None
    scorer: Scorer
    refusal: Exception | None = None


class Models:
    """`scorer_for` sets a model up for the stream's own field names and units."""

    def __init__(
        self,
        path: Path,
        shadow: Path | None,
        scorer_for: Callable[[Model], Scorer],
        monitor: Monitor,
        look_back: Callable[[], GroupHistory] = GroupHistory,
    ) -> None:
        self._scorer_for, self._monitor = scorer_for, monitor
        self._registry = Registry(path) if path.is_dir() else None
        self._recent: Scored | None = None
        self._tried: _Wanted | None = None
        self._refused = self._refused_unseen = False
        self._entry: Entry | None
        self._entry, self.scorer, sample = (
            last_good(self._registry, scorer_for, look_back)
            if self._registry
            else (None, scorer_for(open_model(path)), ())
        )
        self._first_sample = sample
        monitor.model_loaded(self.scorer, self._entry.hash if self._entry else None)
        if self._registry:
            # If the promoted model was passed over, say why before anything is scored.
            wanted = _look(self._registry)
            self._settle(wanted, sample, self._try(self._registry, wanted, sample))
        self.shadow = scorer_for(open_model(shadow)) if shadow else None
        if self.shadow:
            if (kind := self.shadow.model.kind.name) != self.scorer.model.kind.name:
                raise UsageError(f"--shadow is a {kind} model, so it can't score the live model's events")
            monitor.shadow_loaded(self.shadow.model)

    @property
    def stateful(self) -> bool:
        return self.scorer.model.kind.keeps_cards

    def remember(self, scored: Scored) -> None:
        """Keep a recent batch, on which a promoted model is tried."""
        if scored.verdicts.scored.any():
            self._recent = scored

    async def follow(self) -> None:
        """A refused model is tried again when its file changes, or the first events come."""
        while self._registry:
            await asyncio.sleep(POLL_SECONDS)
            wanted = await asyncio.to_thread(_look, self._registry)
            if wanted != self._tried or (self._refused_unseen and self._recent):
                sample = self._sample()
                self._settle(
                    wanted, sample, await asyncio.to_thread(self._try, self._registry, wanted, sample)
                )

    def _sample(self) -> Sample:
        if recent := self._recent:
            return recent.values.take(recent.verdicts.rows[recent.verdicts.scored][-SAMPLE_EVENTS:]).tolist()
        return self._first_sample

    def _try(self, registry: Registry, wanted: _Wanted, sample: Sample) -> _Attempt:
        """If the model is refused, a change of rules still applies, to the model that goes on."""
        if wanted.entry is None:
            return _Attempt(self._entry, self.scorer, ModelError(wanted.mark))
        try:
            scorer = self._scorer_for(registry.ruled(wanted.entry.load(), wanted.rules))
            if scorer.model.hash != self.scorer.model.hash and (
                fault := objection(self.scorer, scorer, sample)
            ):
                raise ModelError(f"{wanted.entry} {fault}")
            return _Attempt(wanted.entry, scorer)
        except Exception as error:  # Whatever is wrong with the new model, the old one must go on.
            refusal = error
        with suppress(Exception):
            scorer = self._scorer_for(registry.ruled(self.scorer.model, wanted.rules))
            if not objection(self.scorer, scorer, sample):
                return _Attempt(self._entry, scorer, refusal)
        return _Attempt(self._entry, self.scorer, refusal)

    def _settle(self, wanted: _Wanted, sample: Sample, attempt: _Attempt) -> None:
        self._entry, scorer, refusal = attempt
        if scorer.model.hash != self.scorer.model.hash or (self._refused and not refusal):
            rules = len(scorer.model.policy.rules)
            under = f" and {rules:,} rules, as the model {scorer.model.hash}" if rules else ""
            log.info("now scoring with %s%s", self._entry, under)
            self.scorer = scorer
            self._monitor.model_loaded(scorer, self._entry.hash if self._entry else None)
        if refusal:
            self._monitor.model_refused(refusal)
        self._tried, self._refused = wanted, refusal is not None
        self._refused_unseen = self._refused and not sample


def _look(registry: Registry) -> _Wanted:
    try:
        entry = registry.current(pointer := registry.pointer())
    except ModelError as error:
        return _Wanted(None, str(error))
    if entry is None:
        return _Wanted(None, f"{registry.folder} has no promoted model")
    try:
        status = entry.path.stat()
    except OSError as error:
        return _Wanted(entry, str(error), pointer.rules)
    return _Wanted(entry, f"{status.st_size} {status.st_ctime_ns}", pointer.rules)
