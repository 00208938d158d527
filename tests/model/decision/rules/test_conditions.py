import ipaddress
import json
import random

import msgspec
import numpy as np
import pytest

from fraudscore.model import FraudscoreError, Scorer
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.decision.rules.cells import Cells, folded_texts
from fraudscore.model.decision.rules_file import read_rules
from fraudscore.model.events.values import folded, text_of
from fraudscore.model.storage.rule_sets import under
from fraudscore.trainer.dataset.rule_fields import rules_for
from tests.model.examples import features_model


@pytest.fixture
def ruled(tmp_path):
    """A model that flags nothing, under a fraud rule for each text."""

    def make(*conditions):
        tables = [
            f'[[rule]]\nname = "r{at}"\nverdict = "fraud"\n{text}\n' for at, text in enumerate(conditions)
        ]
        (tmp_path / "rules.toml").write_text("".join(tables))
        model = features_model(policy=Policy(1.0))
        return under(model, rules_for(read_rules(tmp_path / "rules.toml"), model))

    return make


def verdicts_of(model, *events):
    scorer = Scorer(model)
    return scorer.score(
        scorer.decode([json.dumps({"id": at + 1, "a": 1} | each).encode() for at, each in enumerate(events)])
    )


@pytest.mark.parametrize(
    ("condition", "hit", "missed"),
    [
        ('in = ["10.0.0.0/8"]', ["10.2.3.4", " 10.0.0.0", "::ffff:10.1.1.1"], ["11.0.0.0", "10.2", 10, None]),
        ('in = ["2001:db8::/32", "::1"]', ["2001:DB8:0::5", "0:0:0:0:0:0:0:1"], ["2001:db9::", "a:b", "::2"]),
        ('not_in = ["10.0.0.0/8", "x"]', ["9.9.9.9", "y"], ["10.1.1.1", "X", None]),
        ('starts_with = ["4111", "10.0"]', [41112222, "4111-2", "10.0.1"], ["04111", "10.1", None]),
        ('ends_with = "@Mail.example"', ["a@mail.EXAMPLE"], ["a@mail.example.org", ""]),
        ("present = true", [0, False, "x"], [None, "", " "]),
        ("present = false", [None, ""], [0, "x"]),
        ('differs_from = "y"', ["FR", 7], ["de", None]),
        ('same_as = "y"', ["de "], ["FR", None]),
        ('differs_from = "nothing"', [], ["FR", None]),
        ('above_field = "a"', [2, "1.5"], [1, "x", None]),
        ('same_as = "a"', [1, "1.00"], [2, None]),
    ],
)
def test_a_condition_holds_for_these_values_alone(ruled, condition, hit, missed):
    model, events = ruled(f"when.x.{condition}"), [{"x": value, "y": "DE"} for value in hit + missed]
    expected = [True] * len(hit) + [False] * len(missed)
    assert verdicts_of(model, *events).fraud.tolist() == expected
    assert [verdicts_of(model, event).fraud[0] for event in events] == expected


def test_the_score_is_the_models(ruled):
    events = [{"a": a, "score": 0} for a in (-1000, 1000)]
    scores = verdicts_of(ruled(), *events).scores
    assert scores[0] != scores[1]
    flagged = verdicts_of(ruled(f"when.score.above = {scores.mean()}"), *events).fraud
    assert flagged.tolist() == (scores > scores.mean()).tolist()


def test_rules_of_format_1_mean_what_they_meant():
    rules = (
        Rule("text", "fraud", {"x": Condition(among=("10.0.0.0/8",))}),
        Rule("field", "fraud", {"score": Condition(above=500)}),
    )
    verdicts = verdicts_of(features_model(policy=Policy(1.0, rules=rules)), {"x": "10.1.1.1"}, {"score": 600})
    assert verdicts.fired.tolist() == [-1, 1]


def test_ranges_agree_with_the_standard_library():
    chance = random.Random(0)
    for width, make in [(32, ipaddress.IPv4Address), (128, ipaddress.IPv6Address)] * 40:
        base = chance.getrandbits(width)
        network = ipaddress.ip_network((make(base), chance.randint(0, width)), strict=False)
        near = [make(base ^ 1 << bit) for bit in range(width)]
        found = Condition(among=(str(network),), ranges=True).holds(Cells(list(map(str, near))))
        assert found.tolist() == [each in network for each in near]


def test_a_column_is_folded_as_its_values_are():
    chance = random.Random(0)
    pool = [None, "", " Ab ", "7.0", "-7.0", "1.2.0", "TRUE", "a\nb", "É", "ﬁ", 7, 7.0, 1.5, True, [1], "x"]
    for _ in range(500):
        column = chance.choices(chance.sample(pool, 3), k=chance.randint(0, 5))
        assert folded_texts(column) == [folded(text_of(value) or "") for value in column]


@pytest.mark.parametrize(
    ("condition", "why"),
    [
        ("when.x = { above = 5, at_most = 5 }", "no number is within"),
        ('when.x.in = ["***1111"]', "is masked"),
        ("when.ip_address_cards_10m.above = 1", "no feature `ip_address_cards_10m`"),
        ("when.x.in = []", "lists nothing"),
        ('when.x = { in = ["a"], not_in = ["A"] }', "no value under `in`"),
        ("when.x = { in = [1, 2], above = 2 }", "no value under `in`"),
        ("when.x = { present = false, above = 2 }", "must be absent"),
        ('when.x = { in_list = "a", not_in_list = "a" }', "contradict"),
        ('when.x.differs_from = "x"', "compared with itself"),
        ('when.x.in = ["10.0.0.0/33"]', "address range is not valid"),
        ('when.a.in = ["large"]', "is a number"),
        ("when.score.above = 80", "from 0 to 1"),
        ("when.cluster_3.above = 1", "no feature `cluster_3`"),
        ("when.w.at_least = 20\nwhen.x.present = true", "earlier rule 'r0' decides"),
        ('when.x.in = "DE"', "`in` of `x` takes values in brackets"),
        ('when.x.in_list = "../x"', "takes a list's name"),
        ('when.shop.country.in = ["DE"]', 'when."shop.country"'),
        ('action = "deny"\nwhen.x.above = 1', '`action` takes "review" or "block"'),
        ("", "it needs `when`"),
    ],
)
def test_a_rule_that_cannot_fire_is_refused_with_its_name_and_line(ruled, condition, why):
    with pytest.raises(FraudscoreError, match=f"line 5, rule 'r1': .*{why}"):
        ruled("when.w.above = 10", condition)


@pytest.mark.parametrize("condition", ["w.at_least = 10", "w.below = 5", "w = { above = 5, below = 20 }"])
def test_a_rule_that_an_earlier_one_only_overlaps_is_accepted(ruled, condition):
    assert len(ruled("when.w.above = 10", f"when.{condition}").policy.rules) == 2


def test_a_rule_decides_a_bad_event_only_as_fraud_and_by_what_is_readable(ruled):
    model = ruled('when.x.in = ["bad"]', "when.a.present = false", "when.score.at_least = 0")
    allow = Rule("staff", "not_fraud", {"x": Condition(among=("staff",))})
    unreadable = [{"a": "?!", "x": x} for x in ("bad", "staff", "other")]
    verdicts = verdicts_of(under(model, (allow, *model.policy.rules)), *unreadable, {"id": None, "x": "bad"})
    (published,) = map(json.loads, verdicts.json_lines().splitlines())
    assert published | {"model": ""} == {
        "id": 1, "verdict": "fraud", "score": 1, "model": "", "reasons": [], "rule": "r0",
        "unscored": "invalid_field",
    }  # fmt: skip
    assert sorted(verdicts.problems) == [1, 2, 3]


@pytest.mark.parametrize("count", [3, 300])
def test_shadow_rules_are_named_and_change_nothing(ruled, count):
    model = ruled("shadow = true\nwhen.x.above = 0", "when.x.above = 1", "shadow = true\nwhen.x.above = 1")
    verdicts = verdicts_of(model, *({"x": at % 3} for at in range(count)))
    found = msgspec.json.Decoder().decode_lines(verdicts.json_lines())
    expected = [("not_fraud", None, None), ("not_fraud", None, ["r0"]), ("fraud", "r1", ["r0", "r2"])]
    assert [(each["verdict"], each.get("rule"), each.get("shadow_rules")) for each in found] == expected * (
        count // 3
    )
    assert verdicts.take(np.array([2])).records()[0].shadow_rules == ["r0", "r2"]
