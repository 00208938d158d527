import pytest

from fraudscore.model import FraudscoreError, load, save
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules_file import read_rules
from tests.model.examples import features_model

RULES = """
[[rule]]
name = "staff"
verdict = "not_fraud"
when."customer.group".in = ["staff", 7]

[[rule]]
name = "large and abroad"
verdict = "fraud"
action = "review"
when.a = { at_least = 100, below = 1000 }
when.country.not_in = ["DE"]

[[rule]]
name = "many attempts"
verdict = "fraud"
when.attempts.above = 3
"""


def rules_from(tmp_path, text, **options):
    (tmp_path / "rules.toml").write_text(text, **options)
    return read_rules(tmp_path / "rules.toml")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"a": 100, "country": "unseen"}, ("fraud", "review", "large and abroad")),
        ({"a": 1000, "country": "FR"}, ("not_fraud", "allow", None)),
        ({"a": 100, "country": "de"}, ("not_fraud", "allow", None)),
        ({"a": 100}, ("not_fraud", "allow", None)),
        ({"a": 1, "attempts": "4"}, ("fraud", "block", "many attempts")),
        ({"a": 1, "attempts": "lots"}, ("not_fraud", "allow", None)),
        ({"a": 1, "attempts": 4, "customer": {"group": "7"}}, ("not_fraud", "allow", "staff")),
    ],
)
def test_the_first_rule_that_holds_decides_and_is_named(tmp_path, fields, expected):
    save(features_model(policy=Policy(1.0, 1.0, rules_from(tmp_path, RULES))), tmp_path / "model")
    verdict = load(tmp_path / "model").score_event({"id": 1} | fields)
    assert (verdict["verdict"], verdict["action"], verdict.get("rule")) == expected


def test_a_rule_overrules_a_high_score(tmp_path):
    model = features_model(policy=Policy(0.0, rules=rules_from(tmp_path, RULES)))
    verdict = model.score_event({"id": 1, "a": 1, "customer": {"group": "staff"}})
    assert (verdict["verdict"], verdict["reasons"]) == ("not_fraud", [])


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = features_model(policy=Policy(0.5, rules=rules_from(tmp_path, RULES)))
    resaved = rules_from(tmp_path, RULES, encoding="utf-8-sig", newline="\r\n")
    assert features_model(policy=Policy(0.5, rules=resaved)).hash == clean.hash


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "above = 3",
            "above = '__import__(\"os\")'",
            "line 14, rule 'many attempts': `above` of `attempts` takes a number",
        ),
        ("above = 3", "over = 3", "no test `over`: did you mean `above`|use above"),
        ("above = 3", "above = ", r"not valid TOML.*line 17"),
        ("attempts.above = 3", "attempts = {}", "`attempts` needs a test"),
        ("many attempts", "staff", "line 14, rule 'staff': an earlier rule has the same name"),
        ("[[rule]]", "[[rules]]", r"begin with the line \[\[rule\]\]"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(FraudscoreError, match=message):
        rules_from(tmp_path, RULES.replace(old, new))
