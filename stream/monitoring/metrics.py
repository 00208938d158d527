"""Every metric that a worker exports. No label ever holds anything taken from an event."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

from fraudscore.model.events.batch import Cause
from fraudscore.stream.monitoring.collectors import ArrayHistogram, Reading

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 3600)
# Finer near 0, where the scores of nearly all events lie.
SCORE_BOUNDS = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._declare_delivery()
        self._declare_health()
        self._declare_model()
        self._declare_rules()

    def _declare_delivery(self) -> None:
        events = self._counter("fraudscore_events_total", "Events whose answer was committed", "outcome")
        self.frauds, self.not_frauds, self.unscored = map(
            events.labels, ("fraud", "not_fraud", "dead_letter")
        )
        self.dead_letters = self._counter("fraudscore_dead_letters_total", "Dead letters", "reason")
        # A series that first appears above zero has no increase for Prometheus to see.
        for cause in Cause:
            self.dead_letters.labels(cause)
        self.latency = ArrayHistogram(
            "fraudscore_latency_seconds",
            "From an event's Kafka timestamp to the commit of its answer",
            LATENCY_BOUNDS,
            self.registry,
        )
        self.lag = self._reading("fraudscore_lag_events", "Offsets not yet committed", "partition")
        self.held_back = self._reading(
            "fraudscore_held_back_events", "Offsets behind a producer's open transaction", "partition"
        )
        self.aborted = self._counter("fraudscore_aborted_transactions_total", "Writes that had to be redone")
        self.skipped = self._counter("fraudscore_skipped_offsets_total", "Offsets that retention took first")
        self.late = self._counter(
            "fraudscore_late_events_total", "Events too late for their entities' time rule"
        )
        self.entity_values = self._gauge("fraudscore_entity_values", "Values of entities in memory")
        self.entity_bytes = self._gauge("fraudscore_entity_state_bytes", "Memory that entities take")

    def _declare_health(self) -> None:
        self.ready = self._gauge("fraudscore_ready", "1 when /readyz passes")
        self.stalled = self._gauge("fraudscore_stalled", "1 when /healthz fails")
        self.blocked = self._gauge(
            "fraudscore_input_blocked", "1 while a transaction stays open on the input"
        )
        self.dead_lettering = self._gauge(
            "fraudscore_dead_lettering", "1 while nearly no event can be scored"
        )
        self.partitions = self._gauge("fraudscore_assigned_partitions", "Input partitions being scored")
        self.cards = self._gauge("fraudscore_cards", "Cards in this worker's state")
        self.restore = self._gauge("fraudscore_state_restore_seconds", "How long the latest recovery took")

    def _declare_model(self) -> None:
        self.models = self._reading("fraudscore_model_info", "The models in use", "role", "model", "kind")
        self.age = self._reading("fraudscore_model_age_seconds", "Time since the live model was trained")
        self.known_age = self._reading(
            "fraudscore_known_fraud_age_seconds", "Time since the tables of known fraud were up to date"
        )
        self.refusals = self._counter("fraudscore_model_refusals_total", "Promoted models that were refused")
        self.refused = self._gauge("fraudscore_model_refused", "1 from a refusal until a model is taken up")
        self.scores = ArrayHistogram("fraudscore_score", "The verdicts' scores", SCORE_BOUNDS, self.registry)
        self.score_drift = self._reading("fraudscore_score_drift", "Stability index of recent scores")
        self.feature_drift = self._reading(
            "fraudscore_feature_drift", "Stability index of a feature's recent values", "feature"
        )
        self.amount_ratio = self._reading("fraudscore_amount_ratio", "Median recent amount over training's")
        self.unit_suspect = self._gauge("fraudscore_amount_unit_suspect", "1 when that is about 100 or 0.01")
        self.shadowed = self._counter("fraudscore_shadow_events_total", "Events that both models scored")
        disagreements = self._counter(
            "fraudscore_shadow_disagreements_total", "Those on which they differ, by the live verdict", "live"
        )
        self.only_live, self.only_shadow = map(disagreements.labels, ("fraud", "not_fraud"))

    def _declare_rules(self) -> None:
        actions = self._counter("fraudscore_actions_total", "Verdicts that carry an action", "action")
        self.allowed, self.reviewed, self.stopped = map(actions.labels, ("allow", "review", "block"))
        self.rule_hits = self._counter(
            "fraudscore_rule_hits_total",
            "Verdicts that a rule decided, or a shadow rule is named on",
            "rule",
            "action",
        )
        self.rule_only = self._counter("fraudscore_unscored_total", "Bad events that a rule decided")
        self.lists_unreadable = self._gauge("fraudscore_lists_unreadable", "1 while a list can't be updated")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, registry=self.registry)

    def _reading(self, name: str, meaning: str, *labels: str) -> Reading:
        return Reading(name, meaning, labels, self.registry)
