"""A model with entities gives the verdicts of one pass over a file, wherever its events lie."""

import csv
import json
import random

import pytest
from confluent_kafka import Producer

from fraudscore.model.features.kinds import Columns
from fraudscore.model.features.transaction import TransactionKind
from tests.kafka import clients
from tests.model.features.cards.plain import NOTHING_KNOWN
from tests.stream.examples import by_id
from tests.stream.worker.running import card_model, expected, model_of, transactions
from tests.stream.worker.test_swapping import promote


def entity_model(*names):
    return model_of(TransactionKind(NOTHING_KNOWN, columns=Columns(entities=names)))


def with_entities(events):
    chance = random.Random(2)
    return [
        it | {"ip": f"10.0.0.{chance.randrange(9)}", "device": f"d{chance.randrange(30)}"} for it in events
    ]


MODEL = entity_model("ip")
EVENTS = with_entities(transactions(3000))


def test_the_model_notices_other_cards():
    whole, alone = expected(MODEL, EVENTS), expected(MODEL, [it for it in EVENTS if it["card"] == "c1"])
    assert sum(whole[id] != alone[id] for id in alone) > len(alone) * 0.9


@pytest.mark.parametrize("key, options", [("card", ()), ("id", ("--repartition",))])
def test_worker_and_replay_agree_with_a_file_after_warming(cli, pipeline, saved, tmp_path, key, options):
    with (history := tmp_path / "history.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(EVENTS[0]))
        writer.writeheader()
        writer.writerows(EVENTS[:1200])
    pipeline.send(EVENTS[1000:], key)
    options = *options, "--warm", history
    with pipeline.worker(saved(MODEL), "--start", "offset:100", *options):
        due = [it for it in clients.read_committed(pipeline.broker, pipeline.input) if it.offset() >= 100]
        live = pipeline.verdicts(len(due))
    whole = expected(MODEL, EVENTS)
    assert live == {id: whole[id] for id in by_id(it.value() for it in due)}

    out = tmp_path / "replayed.jsonl"
    # Without keys, a card's events lie on every partition, and offsets would cut its history unevenly.
    stretch = "--out", out, *(("--since", "offset:100", "--until", "offset:300") if key == "card" else ())
    cli("replay", saved(MODEL), "--broker", pipeline.broker, "--input", pipeline.input, *stretch, *options)
    replayed = by_id(out.read_text().splitlines())
    assert replayed and replayed == {id: whole[id] for id in replayed}


def test_a_promotion_and_a_shadow_bring_their_own_entities(pipeline, saved, tmp_path):
    models, wanted = [card_model(), MODEL, entity_model("device", "ip")], {}
    promote(registry := tmp_path / "registry", models[0])
    with pipeline.worker(registry, "--shadow", saved(shadow := entity_model("device"))) as worker:
        for number, model in enumerate(models):
            if number:
                promote(registry, model)
                worker.until(lambda number=number: worker.log.count("now scoring with") == number)
            # One at a time, since these are dated minutes apart and partitions may overtake each other.
            send_in_order(pipeline, EVENTS[number * 200 : (end := number * 200 + 200)])
            wanted |= expected(model, EVENTS[:end], number * 200)
            assert pipeline.verdicts(end) == wanted
        differing = sum(
            it["verdict"] != wanted[id]["verdict"] for id, it in expected(shadow, EVENTS[:600]).items()
        )
        worker.until(lambda: worker.metric("events_total") == 600)
        assert worker.metric("shadow_disagreements_total") == differing
        assert not worker.metric("late_events_total")


def send_in_order(pipeline, events, **options):
    producer = Producer({"bootstrap.servers": pipeline.broker, "partitioner": "murmur2_random"})
    for event in events:
        producer.produce(pipeline.input, json.dumps(event), event["card"], **options)
        assert not producer.flush(30)


def test_an_open_transaction_holds_no_other_partition_back_and_its_events_are_late(pipeline, saved):
    pipeline.send(EVENTS[:100], "card")
    stored = clients.read_committed(pipeline.broker, pipeline.input)
    homes = {it.key().decode(): it.partition() for it in stored}
    held = next(event for event in EVENTS[100:] if event["card"] in homes)
    others = [it for it in EVENTS[100:300] if homes.get(it["card"]) not in (None, homes[held["card"]])]
    slow = Producer({"bootstrap.servers": pipeline.broker, "transactional.id": clients.unique()})
    with pipeline.worker(saved(MODEL)) as worker:
        pipeline.verdicts(100)
        slow.init_transactions(30)
        slow.begin_transaction()
        slow.produce(pipeline.input, json.dumps(held), held["card"], partition=homes[held["card"]])
        slow.flush(30)
        send_in_order(pipeline, others)
        assert pipeline.verdicts(100 + len(others)) == expected(MODEL, EVENTS[:100] + others)
        slow.commit_transaction(30)
        pipeline.verdicts(101 + len(others))
        assert worker.metric("late_events_total") == 1


def test_a_compressed_backlog_of_uneven_events(cli, pipeline, saved, tmp_path):
    """Slices have equal rows, so those with the large events are over the size at which slicing begins."""
    events = [it | {"note": "x" * 4000 * (row < 1200)} for row, it in enumerate(EVENTS)]
    pipeline.input = clients.create_topic(pipeline.broker, pipeline.input + "-single")
    pipeline.send(events, "card", config={"compression.type": "zstd", "linger.ms": 500})
    with pipeline.worker(saved(MODEL)):
        assert pipeline.verdicts(len(events)) == expected(MODEL, EVENTS)
    out = tmp_path / "replayed.jsonl"
    cli("replay", saved(MODEL), "--broker", pipeline.broker, "--input", pipeline.input, "--out", out)
    assert by_id(out.read_text().splitlines()) == expected(MODEL, EVENTS)
