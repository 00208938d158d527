import json
import math

import polars as pl
import pytest
from jsonschema import Draft202012Validator

from fraudscore.files import read_events, read_messages
from fraudscore.model.decision.schema import event_schema, verdict_schema
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.wording import cell
from fraudscore.trainer.dataset.history import Source
from fraudscore.trainer.evaluation.explaining import decode_event, explain, find_event
from tests.kafka.clients import produce

KINDS = ["transaction", "features", "summary"]


def events_of(source, model):
    return next(read_messages(Source(source.data), model))


def validator(schema):
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def spoiled(event):
    """Copies of an event with one field left out or changed."""
    for key, value in event.items() if isinstance(event, dict) else ():
        yield {name: kept for name, kept in event.items() if name != key}
        for other in (None, "", "word", -1, 2.5, [], [1], {}, {"nowhere": 1}, *spoiled(value)):
            yield event | {key: other}


@pytest.mark.parametrize("kind", KINDS)
def test_real_events_and_verdicts_fit_the_schemas(samples, verdicts, kind):
    source, model, _ = samples[kind]
    scorer = Scorer(model, copy=["id"])
    events, published = validator(event_schema(scorer)), validator(verdict_schema(scorer))
    for value in events_of(source, model).values[:50]:
        events.validate(json.loads(value))
    for verdict in verdicts(model, source.data, ["id"])[:50]:
        published.validate(verdict)
        assert not published.is_valid(verdict | {"verdict": "error"})


@pytest.mark.parametrize("kind", KINDS)
def test_an_event_that_fits_the_schema_is_scored(samples, kind):
    source, model, _ = samples[kind]
    scorer = Scorer(model)
    schema = validator(event_schema(scorer))
    changed = list(spoiled(json.loads(events_of(source, model).values[0])))
    refused = scorer.decode([json.dumps(event).encode() for event in changed]).problems
    assert len(refused) > 10
    assert [changed[row] for row in refused if schema.is_valid(changed[row])] == []


def test_the_schema_command_takes_the_streams_own_names(samples, fraudscore):
    done = fraudscore("schema", samples["transaction"][2], "--field", "card=payment.token")
    schema = validator(json.loads(done.stdout)["event"])
    event = {"TX_ID": 1, "time": 1772366400, "merchant": "gym", "amt": "12.50", "channel": "web", "mcc": 1}
    assert schema.is_valid(event | {"payment": {"token": "c9"}})
    assert not schema.is_valid(event | {"payment": {}})


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_is_the_verdict_and_adds_up(samples, verdicts, kind):
    source, model, _ = samples[kind]
    scorer, scored, values = Scorer(model), verdicts(model, source.data), events_of(source, model).values

    def past():
        return read_events(Source(source.data), scorer)

    for row in (0, 200, 399):
        facts = explain(scorer, find_event(scored[row]["id"], past), past)
        assert facts == explain(scorer, decode_event(scorer, values[row]), past)
        assert scored[row].items() <= facts.items()
        assert sorted(feature["feature"] for feature in facts["features"]) == sorted(model.kind.names)
        raw = facts["base"] + sum(feature["contribution"] for feature in facts["features"])
        assert 1 / (1 + math.exp(-raw)) == pytest.approx(facts["score"])


def test_explain_takes_the_cards_history_from_a_file_or_a_topic(
    samples, verdicts, fraudscore, broker, new_topic
):
    source, model, path = samples["transaction"]
    outgoing, topic = events_of(source, model), new_topic("explain")
    produce(broker, topic, list(zip(outgoing.keys, outgoing.values, strict=True)))
    facts = json.loads(
        fraudscore(
            "explain", path, "00300", "--broker", broker, "--history", f"topic:{topic}", "--json"
        ).stdout
    )
    cards = pl.read_csv(source.data)["cc_num"]
    assert facts["earlier_events"] == (cards[:300] == cards[300]).sum() > 0
    assert facts["score"] == verdicts(model, source.data)[300]["score"]
    text = fraudscore("explain", path, outgoing.values[300].decode(), "--history", source.data).stdout
    assert all(
        cell(feature["contribution"]) in text and feature["feature"] in text for feature in facts["features"]
    )
