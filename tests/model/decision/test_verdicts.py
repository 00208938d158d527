import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fraudscore.model import EventError, Scorer
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.events.money import Money
from fraudscore.model.features.kinds import Columns
from tests.model.examples import encoded, features_model, summary_model


@given(st.lists(st.lists(st.integers(0, 20), min_size=5, max_size=5), min_size=1, max_size=20))
def test_reasons_are_the_largest_contributions_of_fraud_verdicts_alone(rows):
    model = features_model(Columns(tuple("abcde")))
    scorer = Scorer(model)
    events = encoded(*({"id": 1, "features": dict(zip("abcde", row, strict=True))} for row in rows))
    parts = model.detector.contributions(np.array(rows, float))
    for verdict, row, part in zip(scorer.score(scorer.decode(events)).records(), rows, parts, strict=True):
        assert (verdict.verdict == "fraud") == (verdict.score > 0.5)
        ranked = np.argsort(-part, kind="stable")[:3]
        top = [f for f in ranked if part[f] > 0 or f == ranked[0]] if verdict.score > 0.5 else []
        expected = [("abcde"[f], row[f], part[f]) for f in top]
        assert [(r.feature, r.value, r.contribution) for r in verdict.reasons] == expected


def test_a_verdict_keeps_the_type_of_its_id_and_has_only_the_usual_fields():
    model = summary_model(policy=Policy(1.0))
    for id_ in (7, "7", 2**70, 'line\nbreak "quoted"'):
        verdict = model.score_event({"id": id_, "amounts": np.array([1, 2, 3]), "secret": "x"})
        score = model.predict([[1, 5]])[0]
        assert verdict == {
            "id": id_,
            "verdict": "not_fraud",
            "score": score,
            "model": model.hash,
            "reasons": [],
        }


@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.5, 1.0]), st.sampled_from([None, 1.0]))
def test_a_large_batch_is_written_as_its_records_are(seed, threshold, block):
    rule = Rule("low", "not_fraud", {"cluster_0": Condition(below=2)})
    scorer = Scorer(summary_model(policy=Policy(threshold, block, (rule,))))
    amounts = np.random.default_rng(seed).integers(-1, 20, (300, 3)).tolist()
    events = ({"id": row if row % 2 else f'a,\n"{row}', "amounts": each} for row, each in enumerate(amounts))
    verdicts = scorer.score(scorer.decode(encoded(*events)))
    assert verdicts.json_lines() == msgspec.json.Encoder().encode_lines(verdicts.records())


def test_a_single_bad_event_raises():
    with pytest.raises(EventError, match="has 1 values, and the model has 3 locations"):
        summary_model().score_event({"id": 1, "amounts": [1]})


def test_a_reason_shows_a_category_even_if_it_is_unseen():
    one = np.ones(1)
    stumps = Stumps(3, np.array([2]), one, -one, one, 2 * one, sets={0: (1,)})
    model = features_model(detector=stumps)
    for country, contribution in (("FR", 1), ("XX", 2), (None, 2)):
        reasons = model.score_event({"id": 1, "a": 1, "country": country})["reasons"]
        text = f"country is {country}" if country else "country has no value"
        assert reasons == [
            {"feature": "country", "value": country, "contribution": contribution, "text": text}
        ]


def test_a_second_threshold_adds_actions():
    stumps = Stumps(2, np.array([0, 0]), np.array([10.0, 20]), np.zeros(2), np.ones(2), np.zeros(2), -0.5)
    model = summary_model(detector=stumps, policy=Policy(0.5, 0.8))
    verdicts = [model.score_event({"id": 1, "amounts": [amount, 0, 0]}) for amount in (5, 15, 25)]
    expected = [("not_fraud", "allow"), ("fraud", "review"), ("fraud", "block")]
    assert [(verdict["verdict"], verdict["action"]) for verdict in verdicts] == expected


def test_copied_fields_follow_their_own_event():
    scorer = Scorer(summary_model(), copy=["shop.name", "id"])
    events = encoded({"id": 0}, {"id": 1, "amounts": [1, 2, 3], "shop": {"name": "Mill", "owner": "x"}})
    assert [v.fields for v in scorer.score(scorer.decode(events)).records()] == [
        {"shop.name": "Mill", "id": 1}
    ]


def test_amounts_are_converted_by_each_currency_and_its_own_exponent():
    money = Money("EUR", {"JPY": 0.005, "KWD": 3.0})
    scorer = Scorer(summary_model(money=money), minor_units=True)
    currencies = ["EUR", None, "jpy", 392, "KWD", "GBP"]
    events = scorer.decode(encoded(*({"id": 1, "amounts": [2000, 0, 0], "currency": c} for c in currencies)))
    assert scorer.score(events).features[:, 0].tolist() == [20, 20, 10, 10, 6]
    assert str(events.problems[5]) == "no_rate: the model has no rate for GBP"


def test_only_the_amount_among_features_is_converted():
    columns = Columns(("a", "Amount"), amount="Amount")
    model = features_model(columns, money=Money("EUR", {"USD": 0.5}), fields={"amount": "Amount"})
    scorer = Scorer(model, fields={"amount": "cents"}, minor_units=True)
    events = scorer.decode(encoded({"id": 1, "a": 300, "cents": 300, "currency": "USD"}))
    assert scorer.score(events).features.tolist() == [[300, 1.5]]


def test_the_currency_field_can_be_turned_off():
    event = encoded({"id": 1, "amounts": [1, 2, 3], "currency": "EUR"})
    assert Scorer(summary_model()).decode(event).problems
    assert not Scorer(summary_model(), fields={"currency": ""}).decode(event).problems
