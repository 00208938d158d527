"""What a worker reports as it goes. Nothing here blocks, and the work is for each batch, not each event."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import prometheus_client

from fraudscore.model.arrays import Ints
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.rules import Rule
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.events.batch import Events
from fraudscore.model.storage.rule_sets import shown_name
from fraudscore.stream.monitoring.collectors import Readings
from fraudscore.stream.monitoring.drift import Drift
from fraudscore.stream.monitoring.health import Health
from fraudscore.stream.monitoring.input_watches import AmountWatch, BlockedWatch, DeadLetterWatch
from fraudscore.stream.monitoring.metrics import Metrics

log = logging.getLogger(__name__)


class _Watches(NamedTuple):
    """These start afresh with each model."""

    drift: Drift
    amounts: AmountWatch
    dead_letters: DeadLetterWatch


class Monitor:
    """One thread reports, while others scrape."""

    def __init__(self, stall_seconds: float = 60, clock: Callable[[], float] = time.monotonic) -> None:
        self.health = health = Health(stall_seconds, clock)
        self.metrics = metrics = Metrics()
        self.live_model: str | None = None  # The hash of its file, whatever rules it is under.
        self._clock = clock
        self._models: dict[str, Model] = {}
        self._watches: _Watches | None = None
        self._blocked = BlockedWatch(stall_seconds, clock)
        self._lag: Mapping[int, int] = {}
        self._logged: list[str] = []
        metrics.ready.set_function(lambda: self.obstacle() is None)
        metrics.blocked.set_function(lambda: self._blocked.trouble is not None)
        metrics.held_back.follow(lambda: _by_partition(self._blocked.held_back))
        metrics.lag.follow(self._whole_lag)
        metrics.stalled.set_function(lambda: health.stall() is not None)
        metrics.partitions.set_function(lambda: len(health.partitions or ()))

    def obstacle(self) -> str | None:
        """Why the worker isn't ready, if it isn't."""
        return self.health.obstacle() or "\n".join(self._troubles()) or None

    def _troubles(self) -> list[str]:
        of_events = (its.dead_letters.trouble, its.amounts.trouble) if (its := self._watches) else ()
        return list(filter(None, (self._blocked.trouble, *of_events)))

    def _log_troubles(self) -> None:
        troubles = self._troubles()
        if len(troubles) > len(self._logged):
            log.error("not ready: %s", "; ".join(troubles))
        elif self._logged and not troubles:
            log.info("ready again")
        self._logged = troubles

    def model_loaded(self, scorer: Scorer, entry_hash: str | None = None) -> None:
        metrics, model, clock = self.metrics, scorer.model, self._clock
        self.live_model = entry_hash or model.hash
        metrics.lists_unreadable.set_function(lambda: model.policy.lists.fault is not None)
        for rule in model.policy.rules:
            self._hits(rule)  # A series that first appears above zero has no increase to see.
        drift, amounts, dead_letters = self._watches = _Watches(
            Drift(model, clock()), AmountWatch(scorer, clock), DeadLetterWatch(scorer, clock)
        )
        metrics.dead_lettering.set_function(lambda: dead_letters.trouble is not None)
        trained_at = model.provenance.trained_at / 1000
        metrics.age.follow(lambda: _if_known(time.time() - trained_at if trained_at else None))
        as_of = model.kind.known_as_of
        metrics.known_age.follow(lambda: _if_known(time.time() - as_of / 1000 if as_of else None))
        metrics.score_drift.follow(lambda: _if_known(drift.of_score))
        metrics.feature_drift.follow(lambda: {(name,): index for name, index in drift.of_features.items()})
        metrics.amount_ratio.follow(lambda: _if_known(amounts.ratio))
        metrics.unit_suspect.set_function(lambda: amounts.suspect)
        metrics.refused.set(0)
        self._name("live", model)

    def shadow_loaded(self, model: Model) -> None:
        self._name("shadow", model)

    def _name(self, role: str, model: Model) -> None:
        self._models[role] = model
        self.metrics.models.replace({(use, its.hash, its.kind.name): 1 for use, its in self._models.items()})

    def model_refused(self, error: Exception) -> None:
        log.error("refused the promoted model, and kept %s: %s", self._models["live"].hash, error)
        self.metrics.refusals.inc()
        self.metrics.refused.set(1)

    def committed(
        self,
        model: Model,
        events: Events,
        verdicts: Verdicts,
        timestamps_ms: Ints,
        shadow: Verdicts | None = None,
    ) -> None:
        """Call it only after the commit, so that a batch that is redone counts once."""
        self.health.progressed()
        self._count(events, verdicts)
        # Kafka has -1 for no timestamp, and a producer's clock may be ahead of this one.
        waits = time.time() - timestamps_ms[timestamps_ms >= 0] / 1000
        self.metrics.latency.observe(np.maximum(waits, 0))
        self._count_rules(verdicts)
        if shadow is not None:
            self._compare(verdicts, shadow)
        if verdicts.unscored:
            verdicts = verdicts.take(np.flatnonzero(verdicts.scored))
        self.metrics.scores.observe(verdicts.scores)
        # A batch from just before a swap may have other features.
        if self._watches and model.hash == self._models["live"].hash:
            self._watches.drift.observe(verdicts, self._clock())
            self._watches.amounts.observe(verdicts)
            self._watches.dead_letters.observe(events)
            self._log_troubles()

    def _count(self, events: Events, verdicts: Verdicts) -> None:
        frauds = int(np.count_nonzero(verdicts.fraud))
        self.metrics.frauds.inc(frauds)
        self.metrics.not_frauds.inc(len(verdicts) - frauds)
        if events.problems:
            self.metrics.unscored.inc(len(events.problems))
            for reason, count in Counter(map(attrgetter("reason"), events.problems.values())).items():
                self.metrics.dead_letters.labels(reason).inc(count)

    def _count_rules(self, verdicts: Verdicts) -> None:
        model, metrics = verdicts.model, self.metrics
        if model.policy.block_threshold is not None:
            frauds, blocks = (int(np.count_nonzero(each)) for each in (verdicts.fraud, verdicts.blocked))
            metrics.allowed.inc(len(verdicts) - frauds)
            metrics.reviewed.inc(frauds - blocks)
            metrics.stopped.inc(blocks)
        if rules := model.policy.rules:
            hits = np.bincount(verdicts.fired + 1, minlength=len(rules) + 1)[1:]
            if verdicts.shadowed is not None:
                hits[[rule.shadow for rule in rules]] = verdicts.shadowed.sum(axis=0)
            for index in np.flatnonzero(hits).tolist():
                self._hits(rules[index]).inc(int(hits[index]))
            if verdicts.unscored:
                metrics.rule_only.inc(int(np.count_nonzero(~verdicts.scored)))

    def _hits(self, rule: Rule) -> prometheus_client.Counter:
        action = "shadow" if rule.shadow else rule.action if rule.verdict == "fraud" else "allow"
        return self.metrics.rule_hits.labels(shown_name(rule), action)

    def _compare(self, live: Verdicts, shadow: Verdicts) -> None:
        ours, theirs = live.fraud, shadow.fraud
        if live.problems or shadow.problems:
            # One model may refuse events that the other scores.
            ours, theirs = ours[shadow.events.good[live.rows]], theirs[live.events.good[shadow.rows]]
        self.metrics.shadowed.inc(len(ours))
        self.metrics.only_live.inc(int(np.count_nonzero(ours & ~theirs)))
        self.metrics.only_shadow.inc(int(np.count_nonzero(theirs & ~ours)))

    def progressed(self) -> None:
        """Call it as state is recovered, and whenever there is nothing to do."""
        self.health.progressed()

    def assigned(self, partitions: Iterable[int]) -> None:
        """The assignment is known, and its state recovered."""
        self.health.assigned(owned := frozenset(partitions))
        if not owned:
            self.held_back({}, {})

    def unassigned(self) -> None:
        self.health.partitions = None

    def lag(self, by_partition: Mapping[int, int]) -> None:
        """The offsets that could be read, and are not yet committed."""
        self._lag = {partition: max(lag, 0) for partition, lag in by_partition.items()}
        if self._watches:
            self._watches.amounts.look()  # The last batch before a lull may not have been looked at.
        self._log_troubles()

    def held_back(self, by_partition: Mapping[int, int], stable_ends: Mapping[int, int]) -> None:
        """The input's offsets that wait behind an open transaction, and the offset at which they begin."""
        self._blocked.observe(by_partition, stable_ends)
        self._log_troubles()

    def _whole_lag(self) -> Readings:
        held_back = self._blocked.held_back
        return _by_partition({p: lag + held_back.get(p, 0) for p, lag in self._lag.items()})

    def aborted(self) -> None:
        self.metrics.aborted.inc()

    def skipped(self, offsets: int) -> None:
        self.metrics.skipped.inc(offsets)

    def late(self, events: int) -> None:
        self.metrics.late.inc(events)

    def entities(self, values: int, size: int) -> None:
        self.metrics.entity_values.set(values)
        self.metrics.entity_bytes.set(size)

    def restored(self, seconds: float) -> None:
        self.metrics.restore.set(seconds)

    def cards(self, count: int) -> None:
        self.metrics.cards.set(count)


def _by_partition(counts: Mapping[int, int]) -> Readings:
    return {(str(partition),): count for partition, count in counts.items()}


def _if_known(value: float | None) -> Readings:
    return {} if value is None else {(): value}
