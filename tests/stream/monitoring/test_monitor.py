import json
import logging
import sys
import time

import numpy as np
import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.model import Model, Provenance
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.errors import ModelError
from fraudscore.model.features.kinds import Columns, FeaturesKind
from fraudscore.stream.monitoring.metrics import SCORE_BOUNDS
from fraudscore.stream.monitoring.monitor import Monitor


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    return np.column_stack([random.lognormal(3, 1, count), random.normal(size=count)])


@pytest.fixture(scope="module")
def model():
    """The score rises in steps with the amount, and `other` plays no part."""
    zeros, edges = np.zeros(20), np.geomspace(2, 200, 20)
    stumps = Stumps(2, np.zeros(20, np.int64), edges, zeros, zeros + 0.5, zeros, base=-8.0)
    history = rows(20_000)
    return Model(
        kind=FeaturesKind(columns=Columns(numeric=("amount", "other"), amount="amount")),
        detector=stumps,
        policy=Policy(0.5),
        spread=Baseline.of(history, stumps.score(history), history[:, 0]),
        provenance=Provenance(trained_at=int(time.time() - 7200) * 1000),
    )


def score(model, matrix, *bad):
    good = [{"id": 1, "features": {"amount": amount, "other": other}} for amount, other in matrix.tolist()]
    scorer = Scorer(model)
    return scorer.score(scorer.decode([*bad, *(json.dumps(event).encode() for event in good)]))


class Watched(Monitor):
    """A monitor whose clock the test moves."""

    def __init__(self, model, **options):
        self.now = 0
        super().__init__(60, lambda: self.now)
        self.model_loaded(Scorer(model, **options))
        self.assigned([0])

    def take(self, verdicts, times=1, seconds=0, shadow=None):
        for _ in range(times):
            self.now += seconds
            stamps = np.full(len(verdicts.events), int(time.time() * 1000))
            self.committed(verdicts.model, verdicts.events, verdicts, stamps, shadow)

    def read(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"fraudscore_{name}", labels)


@pytest.fixture
def monitor(model):
    return Watched(model)


@pytest.fixture
def errors(caplog):
    return lambda: [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]


def test_outcomes_reasons_and_scores_equal_a_plain_count(model, monitor):
    verdicts = score(model, rows(500, 1), None, b"{secret", b"[secret")
    monitor.take(verdicts, times=2)
    frauds = sum(score > 0.5 for score in verdicts.scores)
    assert 0 < frauds < 500
    outcomes = [monitor.read("events_total", outcome=name) for name in ("fraud", "not_fraud", "dead_letter")]
    assert outcomes == [2 * frauds, 2 * (500 - frauds), 6]
    assert monitor.read("dead_letters_total", reason="null_value") == 2
    assert monitor.read("dead_letters_total", reason="too_deep") == 0
    for bound in SCORE_BOUNDS:
        assert monitor.read("score_bucket", le=str(float(bound))) == 2 * sum(verdicts.scores <= bound)
    assert monitor.read("score_sum") == pytest.approx(2 * sum(verdicts.scores))
    assert b"secret" not in generate_latest(monitor.metrics.registry)


def test_latency_leaves_out_missing_timestamps_and_is_never_negative(model, monitor):
    verdicts, now = score(model, rows(3)), int(time.time() * 1000)
    monitor.committed(model, verdicts.events, verdicts, np.array([-1, now + 10**7, now - 10**6]))
    assert [monitor.read("latency_seconds_bucket", le=le) for le in ("0.005", "300.0", "+Inf")] == [1, 1, 2]
    assert monitor.read("latency_seconds_sum") == pytest.approx(1000, abs=60)


def test_a_large_batch_runs_no_more_python_than_a_small_one(model):
    def lines_run(count):
        monitor, verdicts, steps = Watched(model), score(model, rows(count), *[None] * count), []

        def trace(*_):
            steps.append(None)
            return trace

        sys.settrace(trace)
        try:
            monitor.take(verdicts, shadow=verdicts)
        finally:
            sys.settrace(None)
        return len(steps)

    lines_run(100)
    assert lines_run(10_000) <= lines_run(100) + 20


def test_drift_names_what_moved_and_forgets_it_in_time(model, monitor):
    def feed(seed, shift=(1, 1), seconds=0):
        for batch in range(seed, seed + 200):
            monitor.take(score(model, rows(60, batch) * shift), seconds=seconds)
        features = [monitor.read("feature_drift", feature=name) for name in ("amount", "other")]
        return [index > 0.25 for index in (*features, monitor.read("score_drift"))]

    monitor.take(score(model, rows(50) * 9))
    assert monitor.read("score_drift") is None
    assert feed(0) == [False, False, False]
    assert feed(1000, (1, 4), seconds=60) == [False, True, False]
    assert feed(2000, (4, 1), seconds=60) == [True, False, True]


@pytest.mark.parametrize(("factor", "word"), [(100, "larger"), (0.01, "smaller")])
def test_first_amounts_in_another_unit_are_reported_once(model, monitor, errors, factor, word):
    for seed in range(10):
        monitor.take(score(model, rows(5, seed) * factor))
    assert monitor.read("amount_unit_suspect") == 1
    assert monitor.read("amount_ratio") == pytest.approx(factor, rel=0.5)
    assert len(errors()) == 1 and word in errors()[0] and word in monitor.obstacle()
    monitor.take(score(model, rows(200)), times=5, seconds=1)
    assert monitor.read("amount_unit_suspect") == 0 and monitor.obstacle() is None


def test_a_few_large_payments_refunds_and_zeros_raise_no_alarm(model, monitor, errors):
    for batch in (rows(3) * 1000, rows(100) * 0, rows(50) * -1, rows(500) * 3):
        monitor.take(score(model, batch))
    assert monitor.read("amount_unit_suspect") == 0 and not errors()


@pytest.mark.parametrize("minor_units", [None, False])
def test_a_later_change_of_unit_is_noticed_even_in_the_last_batch(model, minor_units):
    monitor = Watched(model, minor_units=minor_units)
    monitor.take(score(model, rows(200)), times=20)
    monitor.take(score(model, rows(200) * 100))
    monitor.now += 1
    monitor.lag({0: 0})
    assert (monitor.read("amount_unit_suspect"), monitor.read("ready")) == (1, 0)


def test_a_stated_unit_keeps_a_worker_ready_on_amounts_that_were_never_in_line(model, errors):
    monitor = Watched(model, minor_units=False)
    monitor.take(score(model, rows(200) / 100), times=3, seconds=1)
    assert (monitor.read("amount_unit_suspect"), monitor.read("ready"), errors()) == (1, 1, [])


def test_a_refusal_shows_until_a_swap_replaces_the_model(model, monitor, errors):
    assert monitor.read("model_age_seconds") == pytest.approx(7200, abs=300)
    monitor.model_refused(ModelError("the file is cut short"))
    assert monitor.read("model_refused") == 1 and "cut short" in errors()[0]
    newer = replace(model, policy=Policy(0.9))
    monitor.model_loaded(Scorer(newer))
    assert (monitor.read("model_refused"), monitor.read("model_refusals_total")) == (0, 1)
    shown = [monitor.read("model_info", role="live", model=m.hash, kind="features") for m in (model, newer)]
    assert shown == [None, 1]
    monitor.take(score(model, rows(60) * 100), times=20)
    assert monitor.read("score_drift") is None


def test_disagreement_counts_only_events_that_both_models_scored(model, monitor):
    matrix = np.array([[500.0, 0], [500, 0], [100, 0], [1, 0]])
    live = score(model, matrix, None)
    shadow = score(replace(model, policy=Policy(0.8)), matrix[1:], None, None)
    monitor.take(live, shadow=shadow)
    assert monitor.read("shadow_events_total") == 3
    assert [monitor.read("shadow_disagreements_total", live=v) for v in ("fraud", "not_fraud")] == [1, 0]


def test_lag_goes_with_its_partition(monitor):
    monitor.lag({0: 5, 1: 7})
    monitor.lag({1: 2})
    assert [monitor.read("lag_events", partition=number) for number in "01"] == [None, 2]


def test_only_a_transaction_that_stays_open_blocks_the_input(monitor, errors):
    def look(stable_end, held_back):
        monitor.now += 10
        monitor.lag({0: 0, 1: 3})
        monitor.held_back({0: held_back, 1: 0}, {0: stable_end, 1: 7})
        monitor.progressed()
        return monitor.read("input_blocked")

    monitor.assigned([0, 1])
    assert not any(look(stable_end, 5) for stable_end in range(20))
    assert not any(look(20, 0) for _ in range(20))
    assert [look(20, 5) for _ in range(9)] == [0] * 7 + [1, 1]
    assert "partition 0 at offset 20." in monitor.obstacle() and monitor.health.stall() is None
    assert [monitor.read(name, partition="0") for name in ("lag_events", "held_back_events")] == [5, 5]
    assert len(errors()) == 1
    monitor.assigned([])
    assert monitor.obstacle() is None


def test_a_worker_is_unready_while_nearly_every_event_is_dead_lettered(model, monitor, errors):
    monitor.assigned([0])
    monitor.take(score(model, rows(0), b"{secret"), times=20)
    monitor.take(score(model, rows(1), None), times=100)
    assert monitor.obstacle() is None
    monitor.take(score(model, rows(1), *[None] * 30), times=5)
    assert "null_value" in monitor.obstacle() and monitor.health.stall() is None
    assert (monitor.read("dead_lettering"), monitor.read("ready"), len(errors())) == (1, 0, 1)
    monitor.take(score(model, rows(5)))
    assert monitor.obstacle() is None


def test_dead_letters_on_a_topic_that_went_quiet_do_not_hold_up_a_rollout(model, monitor):
    monitor.take(score(model, rows(0), *[None] * 100))
    assert monitor.read("dead_lettering") == 1
    monitor.now += 301
    assert monitor.read("dead_lettering") == 0
