import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from fraudscore.model import FraudscoreError, load
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.columns import Columns
from fraudscore.model.features.kinds import SummaryKind
from fraudscore.model.storage import registry as registry_module
from fraudscore.model.storage.registry import Registry
from fraudscore.model.storage.rule_sets import RuleSet
from tests.model.examples import features_model


def rules(name, field="x"):
    return (Rule(name, "fraud", {field: Condition(above=1)}),)


def names(folder):
    return [rule.name for rule in load(folder).policy.rules]


@pytest.fixture
def writer(tmp_path):
    with Registry(tmp_path).locked() as locked:
        for threshold in (0.1, 0.2):
            locked.promote(locked.add(features_model(policy=Policy(threshold))))
        yield locked


def test_rules_outlive_rollback_promotion_and_a_lost_pointer(writer, tmp_path):
    writer.promote(writer.current(), rules("set"))
    named = load(tmp_path).hash
    assert named == features_model(policy=Policy(0.2, rules=rules("set"))).hash
    writer.roll_back()
    assert (load(tmp_path).policy.threshold, names(tmp_path)) == (0.1, ["set"])
    writer.promote(writer.add(features_model(policy=Policy(0.3, rules=rules("its own")))))
    assert (load(tmp_path).policy.threshold, names(tmp_path)) == (0.3, ["set"])
    assert load(f"{tmp_path}@{named}").hash == named
    (tmp_path / "current.json").unlink()
    writer.promote(writer.find("1"))
    assert names(tmp_path) == ["set"]


def test_a_new_model_brings_its_rules_until_some_are_set_and_they_outlive_its_damage(writer, tmp_path):
    for name in ("first", "second"):
        writer.promote(entry := writer.add(features_model(policy=Policy(0.5, rules=rules(name)))))
        assert load(tmp_path).hash == entry.hash
    entry.path.unlink()
    writer.roll_back()
    assert names(tmp_path) == ["second"]


def test_a_writer_that_dies_before_the_pointer_changes_nothing(writer, tmp_path, monkeypatch):
    writer.promote(writer.current(), rules("old"))
    monkeypatch.setattr(registry_module, "write_pointer", None)
    with pytest.raises(TypeError):
        writer.promote(writer.find("1"), rules("new"))
    assert (load(tmp_path).policy.threshold, names(tmp_path)) == (0.2, ["old"])


def test_a_released_registrys_rules_stay_through_a_rollback(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "formats/v1/registry", tmp_path / "registry")
    entry = Registry(folder).entries()[0]
    with Registry(folder).locked() as writer:
        plain = writer.add(registry_module.under(entry.load(), ()))
        (folder / "current.json").write_text(
            json.dumps({"format_version": 1, "promoted": [plain.path.name, entry.path.name]})
        )
        assert names(folder)
        assert load(folder).hash == entry.hash
        writer.roll_back()
    assert load(folder).hash == entry.hash


def test_a_model_that_lacks_a_rules_feature_is_not_promoted(writer, tmp_path):
    writer.promote(writer.current(), rules("large", "a"))
    other = writer.add(features_model(Columns(numeric=("z",))))
    with pytest.raises(FraudscoreError, match="'large' reads `a`, a feature that this model lacks"):
        writer.promote(other)
    assert writer.current().number == 2


@pytest.mark.parametrize(
    ("clusters", "moved"),
    [([0, 1, 1, 2, 1], False), ([2, 1, 1, 0], False), ([1, 0, 0, 2], True), ([0, 1, 1, 1], True)],
)
def test_a_cluster_must_stay_the_same_place(clusters, moved):
    def kind(of):
        return SummaryKind(Locations(tuple("abcde"[: len(of)]), np.zeros((len(of), 2))), np.array(of))

    conflict = RuleSet.of(rules("north", "cluster_1"), kind([0, 1, 1, 2])).conflict(kind(clusters))
    assert ("another place" in (conflict or "")) == moved


def test_a_card_in_an_old_rules_name_is_in_no_message():
    written = RuleSet.of(rules("stop 4111111111111111", "a"), features_model().kind)
    assert "'(hidden)' reads `a`" in written.conflict(features_model(Columns(numeric=("z",))).kind)
