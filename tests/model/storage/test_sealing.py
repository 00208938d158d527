"""Without the secret, no card can be had from a model file, a registry or a report."""

import joblib
import pytest

from fraudscore.model import load, save
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.decision.rules_file import read_rules
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.columns import Columns
from fraudscore.model.secret import SecretError
from fraudscore.model.storage.registry import Registry
from fraudscore.model.stored import digest, to_plain
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.dataset.rule_fields import bound_rules
from tests.model.examples import features_model

CARD = "4111111111111111"


def listing(field, *members, **parts):
    rule = Rule("watched", "fraud", {field: Condition(among=members)})
    return features_model(policy=Policy(0.5, rules=(rule,)), **parts)


@pytest.mark.parametrize(
    "model",
    [
        listing("card", "token-1"),
        listing("payer", "token-1", fields={"card": "payer"}),
        listing("anything", "x", CARD),
        listing("anything", int(CARD)),
        listing("anything", "someone@example.org"),
        listing("anything", "192.0.2.1"),
        listing("anything", "2001:db8::1"),
        listing("anything", "4111 1111 1111 1111"),
        features_model(Columns(categories={"pan": (CARD,)})),
    ],
)
def test_a_model_with_cards_is_sealed_whole(model, tmp_path, monkeypatch):
    save(model, tmp_path / "model")
    assert set(joblib.load(tmp_path / "model")) == {"format", "format_version", "sealed"}
    assert not any(text in (tmp_path / "model").read_bytes() for text in (b"token-1", b"1111", b"watched"))
    assert load(tmp_path / "model").hash == model.hash
    monkeypatch.setenv("FRAUDSCORE_SECRET", "that of another deployment")
    with pytest.raises(SecretError, match="holds cards, was sealed with another secret"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    "model",
    [
        listing("country", "DE"),
        listing("net", "10.0.0.0/8", "12:30:00"),
        listing("order", "4111111111111112"),
    ],
)
def test_an_ordinary_model_needs_no_secret(model, tmp_path, no_secret):
    with Registry(tmp_path).locked() as registry:
        registry.promote(registry.add(model))
    assert load(tmp_path).hash == model.hash
    assert not no_secret.parent.exists()


def test_the_hash_of_a_card_list_depends_on_the_secret(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text(f"a,pan,label\n1,{CARD},0\n2,{CARD},1\n")
    history, model = read_history(Source(tmp_path / "data.csv"), extras=["pan"]), listing("pan", CARD)

    def trained():
        rules = bound_rules(model.policy.rules, model.kind, history)
        return features_model(policy=Policy(0.5, rules=rules)).hash

    first = trained()
    assert trained() == first
    monkeypatch.setenv("FRAUDSCORE_SECRET", "that of another deployment")
    assert len({first, trained(), model.hash}) == 3


def test_a_card_number_in_a_rules_name_is_refused_and_not_quoted(tmp_path):
    (tmp_path / "rules.toml").write_text(
        f'[[rule]]\nname = "stop {CARD}"\nverdict = "fraud"\nwhen.a.above = 1'
    )
    with pytest.raises(FraudscoreError, match="rule 1: its name holds a card number") as caught:
        read_rules(tmp_path / "rules.toml")
    assert CARD not in str(caught.value)


@pytest.fixture
def old_entries(tmp_path):
    """A registry of format 1, whose first model lists a card."""
    (tmp_path / "models").mkdir()
    for number, model in enumerate([listing("card", CARD), features_model()], 1):
        content = to_plain(model)
        stored = {"format": "fraudscore model", "format_version": 1, "checksum": digest(content)}
        joblib.dump(
            stored | {"model": content}, tmp_path / f"models/{number:06}-{model.hash}.joblib", protocol=4
        )
    return Registry(tmp_path).entries()


def test_a_writer_seals_old_entries_and_they_keep_their_hashes(old_entries, tmp_path):
    listed, ordinary = old_entries
    before = ordinary.path.read_bytes()
    assert CARD.encode() in listed.path.read_bytes()
    with Registry(tmp_path).locked() as registry:
        registry.promote(listed)
    assert CARD.encode() not in listed.path.read_bytes()
    assert (Registry(tmp_path).entries(), ordinary.path.read_bytes()) == (old_entries, before)
    assert load(tmp_path).score_event({"id": 1, "a": 1, "card": CARD})["rule"] == "watched"


def test_a_writer_with_no_secret_says_so_and_loses_nothing(old_entries, tmp_path, no_secret, caplog):
    (tmp_path / "home").touch()
    with Registry(tmp_path).locked() as registry:
        registry.promote(old_entries[0])
    assert "stay as written" in caplog.text
    assert load(tmp_path).hash == old_entries[0].hash
