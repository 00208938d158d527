"""The model that is scoring now, which follows a registry's pointer."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import ModelError, UsageError
from fraudscore.model.storage.registry import Entry, Registry, open_model
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.scoring.step import Scored
from fraudscore.stream.worker.model_choice import SAMPLE_EVENTS, Sample, last_good, objection
from fraudscore.stream.worker.preflight import GroupHistory

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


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
        self._tried: tuple[Entry | None, str] | None = None
        self._refused = self._refused_unseen = False
        self.scorer, sample = (
            last_good(self._registry, scorer_for, look_back)
            if self._registry
            else (scorer_for(open_model(path)), ())
        )
        self._first_sample = sample
        monitor.model_loaded(self.scorer)
        if self._registry:
            entry, mark = found = _look(self._registry)
            # If the promoted model was passed over, say why before anything is scored.
            taken = entry and entry.hash == self.scorer.model.hash
            self._settle(found, sample, self.scorer if taken else self._try(entry, mark, sample))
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
        if len(scored.verdicts):
            self._recent = scored

    async def follow(self) -> None:
        """A refused model is tried again when its file changes, or the first events come."""
        while self._registry:
            await asyncio.sleep(POLL_SECONDS)
            found = await asyncio.to_thread(_look, self._registry)
            if found != self._tried or (self._refused_unseen and self._recent):
                sample = self._sample()
                self._settle(found, sample, await asyncio.to_thread(self._try, *found, sample))

    def _sample(self) -> Sample:
        if recent := self._recent:
            return recent.values.take(recent.verdicts.rows[-SAMPLE_EVENTS:]).tolist()
        return self._first_sample

    def _try(self, entry: Entry | None, mark: str, sample: Sample) -> Scorer | Exception:
        if entry is None:
            return ModelError(mark)
        try:
            scorer = self._scorer_for(entry.load())
        except Exception as error:  # Whatever is wrong with the new model, the old one must go on.
            return error
        fault = scorer.model.hash != self.scorer.model.hash and objection(self.scorer, scorer, sample)
        return ModelError(f"{entry} {fault}") if fault else scorer

    def _settle(self, found: tuple[Entry | None, str], sample: Sample, outcome: Scorer | Exception) -> None:
        if isinstance(outcome, Exception):
            self._monitor.model_refused(outcome)
        elif self._refused or outcome.model.hash != self.scorer.model.hash:
            log.info("now scoring with %s", found[0])
            self.scorer = outcome
            self._monitor.model_loaded(outcome)
        self._tried, self._refused = found, isinstance(outcome, Exception)
        self._refused_unseen = self._refused and not sample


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
