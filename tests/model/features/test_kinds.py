import json
from pathlib import Path

import pytest

from fraudscore.model import CardState, EventError, Model, Scorer
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.feature import Feature
from fraudscore.model.storage.registry import Registry
from tests.model.examples import features_model, summary_model

SAMPLES = Path(__file__).parents[2] / "formats/v1"


def test_a_transaction_may_not_leave_out_a_field_that_training_always_had():
    model = Model.of(Registry(SAMPLES / "registry").find("1").load())
    event = json.loads((SAMPLES / "1-events.jsonl").read_text().splitlines()[0])
    (name,) = model.kind.columns.required
    assert model.score_event(event | {name: None}, CardState())["verdict"]
    event[f"new_{name}"] = event.pop(name)
    with pytest.raises(EventError, match=f"missing_field: the feature `{name}` is missing"):
        model.score_event(event, CardState())


@pytest.mark.parametrize("key", ['"amounts":', '"amounts" :', '"\\u0061mounts":'])
@pytest.mark.parametrize("first", ["[1, 2, 3]", "[1e0, 2, 3]"], ids=["plain", "other"])
def test_the_last_of_a_repeated_key_counts(key, first):
    scorer = Scorer(summary_model())
    events = scorer.decode([f'{{"id": 1, "amounts": {first}, {key} [7, 8, 9]}}'.encode()])
    assert scorer.score(events).features.tolist() == [[7, 17]]


def test_a_sentence_can_quote_the_amount():
    feature = Feature("ratio", "", "Amount {amount} is {value} times the usual", "The card is new")
    assert feature.say(10.02, 1371.5) == "Amount 1,371.50 is 10 times the usual"
    assert feature.say(float("nan"), 1) == "The card is new"


def test_a_users_names_and_values_stay_text_in_a_sentence():
    scorer = Scorer(features_model(Columns(("{amount}",), {"{0.x}": ("{value}",)})))
    verdicts = scorer.score(scorer.decode([b'{"id": 1, "{amount}": 2, "{0.x}": "{value}"}']))
    assert [reason.text for reason in verdicts.explanation(0)] == ["{amount} is 2", "{0.x} is {value}"]
