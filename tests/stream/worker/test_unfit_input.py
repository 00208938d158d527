"""A topic that is blocked, or doesn't suit its model: refused at a group's start, and shown later on."""

import json
import re
import time

import msgspec
import numpy as np
import pytest
from confluent_kafka import Producer

from fraudscore.model.decision.baseline import Baseline
from tests.faults.process import get
from tests.kafka import clients
from tests.stream.worker.running import card_model, expected, summaries, summary_model, transactions

EVENTS = transactions(900)


@pytest.fixture(scope="module")
def model():
    plain, amounts = card_model(), np.array([event["amount"] for event in EVENTS])
    matrix = np.zeros((len(amounts), len(plain.kind.names)))
    return msgspec.structs.replace(plain, spread=Baseline.of(matrix, matrix[:, 0], amounts))


def in_cents(events):
    return [event | {"amount": round(event["amount"] * 100)} for event in events]


def in_dollars(events):
    return [event | {"currency": "USD"} for event in events]


def checks(worker):
    """The status of /healthz, and the text of /readyz."""
    port = worker.until(lambda: re.search(r":(\d+)/metrics", worker.log))[1]
    return get(port, "/healthz")[0], get(port, "/readyz")[1].strip()


@pytest.mark.parametrize(
    ("changed", "remedy"), [(in_cents, "--minor-units"), (in_dollars, "--field currency=")]
)
def test_a_new_group_is_refused_before_any_verdict_and_its_remedy_works(
    pipeline, saved, model, changed, remedy
):
    pipeline.send(changed(EVENTS), "card")
    with pipeline.worker(saved(model)) as worker:
        assert worker.process.wait(clients.PATIENCE_SECONDS) == 2 and remedy in worker.log
    assert not clients.committed_offsets(pipeline.broker, pipeline.group, pipeline.input)
    with pipeline.worker(saved(model), *remedy.split()):
        assert pipeline.verdicts(len(EVENTS)) == expected(model, EVENTS)
    assert not pipeline.dead_letters()


def test_a_user_can_say_that_small_amounts_are_right(pipeline, saved, model):
    pipeline.send([event | {"amount": 0.5} for event in EVENTS], "card")
    with pipeline.worker(saved(model), "--major-units") as worker:
        worker.until(lambda: worker.metric("events_total") == len(EVENTS))
        assert checks(worker) == (200, "ok")


def test_a_few_odd_events_pass_and_a_later_change_shows_without_a_restart(pipeline, saved, model):
    pipeline.send(in_cents(EVENTS[:10]) + in_dollars(EVENTS[10:20]) + EVENTS[20:100], "card")
    with pipeline.worker(saved(model)) as worker:
        worker.until(lambda: worker.metric("events_total") == 100)
        assert checks(worker) == (200, "ok")
        for changed, gauge, remedy in (
            (in_cents, "amount_unit_suspect", "--minor-units"),
            (in_dollars, "dead_lettering", "--field currency="),
        ):
            pipeline.send(changed(EVENTS[100:400]), "card")
            worker.until(lambda gauge=gauge: worker.metric(gauge))
            status, reason = checks(worker)
            assert status == 200 and remedy in reason
        pipeline.send(EVENTS[400:], "card")
        worker.ready()


def test_a_group_that_began_on_an_empty_topic_is_never_stopped_and_says_what_is_wrong(pipeline, saved, model):
    with pipeline.worker(saved(model)) as worker:
        worker.ready()
        pipeline.send(in_cents(EVENTS[:40]), "card")
        worker.says("--minor-units")
    pipeline.send(in_cents(EVENTS[40:]), "card")
    with pipeline.worker(saved(model)) as worker:
        assert len(pipeline.verdicts(len(EVENTS))) == len(EVENTS)
        worker.until(lambda: "--minor-units" in checks(worker)[1])


def test_only_a_transaction_that_stays_open_makes_a_worker_unready(pipeline, saved):
    producer = Producer({"bootstrap.servers": pipeline.broker, "transactional.id": clients.unique()})
    producer.init_transactions(clients.PATIENCE_SECONDS)
    events = summaries(12)

    def open_with(event):
        producer.begin_transaction()
        producer.produce(pipeline.input, json.dumps(event), partition=1)
        producer.flush()

    with pipeline.worker(saved(summary_model()), "--stall-seconds", 4) as worker:
        worker.ready()
        for event in events[:-1]:
            open_with(event)
            time.sleep(0.5)
            producer.commit_transaction()
        assert "blocked" not in worker.log
        open_with(events[-1])
        worker.until(lambda: worker.metric("input_blocked"))
        status, reason = checks(worker)
        assert status == 200 and "open transaction: partition 1" in reason
        assert worker.metric("held_back_events") == worker.metric("lag_events") == 1
        producer.commit_transaction()
        assert pipeline.verdicts(12) == expected(summary_model(), events)
        worker.ready()
