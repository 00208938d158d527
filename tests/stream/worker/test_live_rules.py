"""Rules and lists that change while a worker runs."""

import json

import pytest

from fraudscore.model import Scorer, load
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.storage.list_editing import Entries, ListEditor
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.monitoring.monitor import Monitor
from fraudscore.stream.worker.models.live import Models
from tests.kafka import clients
from tests.stream.worker.running import card_model, summary_model, transactions

BLOCK = Rule("blocked", "fraud", {"card": Condition(in_list="cards")})


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry").locked() as writer:
        writer.promote(writer.add(card_model()), (BLOCK,))
    return Registry(tmp_path / "registry")


def ruled(verdicts):
    return {id for id, verdict in verdicts.items() if "rule" in verdict}


def test_a_block_hits_the_next_payment_and_a_replay_agrees(pipeline, registry, fraudscore, tmp_path):
    events, card = transactions(90, cards=3), Entries.of(["c1"])
    no_rate = events[50] | {"id": "no rate", "card": "c1", "currency": "XTS"}
    with pipeline.worker(registry.folder) as worker:
        pipeline.send(events[:30], "card")
        pipeline.verdicts(30)
        ListEditor(registry, "cards").add(card)
        pipeline.send([*events[30:60], no_rate, no_rate | {"id": "dead", "card": "c2"}], "card")
        ListEditor(registry, "cards").remove(card)
        pipeline.send(events[60:], "card")
        verdicts = pipeline.verdicts(91)
        blocked = {event["id"] for event in events[30:60] if event["card"] == "c1"} | {"no rate"}
        assert ruled(verdicts) == blocked
        worker.until(lambda: worker.metric("rule_hits_total", rule="blocked") == len(blocked))
    assert (verdicts["no rate"]["unscored"], len(pipeline.dead_letters(1))) == ("no_rate", 1)

    where = ("--broker", pipeline.broker, "--input", pipeline.input, "--out", tmp_path / "again.jsonl")
    fraudscore("replay", registry.folder, *where, status=3)
    again = map(json.loads, (tmp_path / "again.jsonl").read_text().splitlines())
    assert {verdict["id"]: verdict for verdict in again} == verdicts
    history = ("--history", f"topic:{pipeline.input}", "--broker", pipeline.broker, "--json")
    explained = json.loads(
        fraudscore("explain", registry.folder, min(blocked - {"no rate"}), *history).stdout
    )
    assert explained["rule"] == "blocked"


def test_explain_gives_the_verdict_of_a_worker_that_repartitions(pipeline, registry, fraudscore):
    events = transactions(90, cards=2)
    pipeline.send(events, "id")
    with pipeline.worker(registry.folder, "--repartition"):
        verdicts = pipeline.verdicts(90)
    history = ("--history", f"topic:{pipeline.input}", "--broker", pipeline.broker, "--json")
    for id in ("t40", "t41", "t42"):
        assert (
            json.loads(fraudscore("explain", registry.folder, id, *history).stdout)["score"]
            == verdicts[id]["score"]
        )


def test_rules_reach_a_worker_that_has_refused_the_promoted_model(pipeline, registry):
    with pipeline.worker(registry.folder) as worker:
        worker.ready()
        with registry.locked() as writer:
            rule = Rule("large", "fraud", {"size": Condition(above=1)})
            writer.promote(writer.add(summary_model()), (rule,))
        worker.until(lambda: worker.metric("model_refused"))
        event = transactions(1)[0] | {"size": 2}
        clients.produce(pipeline.broker, pipeline.input, [(event["card"], json.dumps(event))])
        (verdict,) = pipeline.verdicts(1).values()
    with registry.locked() as writer:
        writer.roll_back()
    assert (verdict["rule"], verdict["model"]) == ("large", load(registry.folder).hash)


def test_a_worker_that_starts_on_damaged_rules_runs_the_last_good_ones(registry):
    with registry.locked() as writer:
        writer.promote(writer.current(), ())
    (registry.folder / "rules/000002.rules").write_bytes(b"cut")
    models = Models(registry.folder, None, Scorer, monitor := Monitor())
    assert [rule.name for rule in models.scorer.model.policy.rules] == ["blocked"]
    assert monitor.metrics.registry.get_sample_value("fraudscore_model_refused") == 1
