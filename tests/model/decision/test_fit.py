import numpy as np
import pytest

from fraudscore.model import Scorer
from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.fit import misfit
from fraudscore.model.events.money import Money
from tests.model.examples import encoded, summary_model

AMOUNTS = np.random.default_rng(0).lognormal(3.5, 1.2, 300)


def trained(**parts):
    return summary_model(spread=Baseline.of(np.ones((300, 2)), np.ones(300), AMOUNTS), **parts)


def judged(amounts, model=None, currencies=(), **options):
    scorer = Scorer(model or trained(), **options)
    events = [{"id": 1, "amounts": [amount, 0, 0]} for amount in amounts]
    for event, currency in zip(events, currencies, strict=False):
        event["currency"] = currency
    return misfit(scorer, scorer.decode(encoded(*events)))


@pytest.mark.parametrize(
    ("factor", "minor_units", "remedy"),
    [
        (
            100,
            False,
            "100 times larger than in training. If they are in minor units, such as cents, give --minor",
        ),
        (1, True, "100 times smaller than in training. If they are in whole units, give --major-units"),
        (0.01, False, "train again with --minor-units"),
    ],
)
def test_another_unit_is_named_with_its_remedy(factor, minor_units, remedy):
    assert remedy in judged(AMOUNTS * factor, trained(minor_units=minor_units))


def test_a_users_word_on_the_unit_stands():
    assert judged(AMOUNTS * 100, minor_units=False) is None


@pytest.mark.parametrize("odd", [[0.5], [9000]], ids=["card testing", "large frauds"])
def test_odd_amounts_are_no_other_unit(odd):
    assert judged(odd * 29) is None
    assert judged([*AMOUNTS[:100], *odd * 200]) is None


def test_a_source_that_names_currencies_does_not_suit_a_model_without_them():
    assert "--field currency=" in judged(AMOUNTS, currencies=["EUR"] * 300)
    assert judged(AMOUNTS, currencies=["EUR"] * 100) is None
    assert judged(AMOUNTS, currencies=["EUR"] * 300, fields={"currency": ""}) is None


def in_minor_units(currency, trained_on_minor_units=False, **exponents):
    money = Money("EUR", {"ISK": 1, "JPY": 1, "BTC": 1}, exponents)
    scorer = Scorer(summary_model(money=money, minor_units=trained_on_minor_units), minor_units=True)
    events = scorer.decode(encoded({"id": 1, "amounts": [500, 0, 0], "currency": currency}))
    return str(events.problems[0]) if events.problems else scorer.score(events).features[0, 0]


def test_a_minor_unit_is_never_guessed():
    assert [in_minor_units("EUR"), in_minor_units("JPY"), in_minor_units("ISK", ISK=2)] == [5, 500, 5]
    assert "minor unit of ISK" in in_minor_units("isk") and "`exponent`" in in_minor_units("BTC")


def test_a_model_reads_minor_units_as_it_did_in_training():
    assert in_minor_units("ISK", trained_on_minor_units=True) == 500
