import json
import random

import numpy as np
import pytest

from fraudscore.model import FraudscoreError, Scorer, load
from fraudscore.model.decision.policy import Policy
from fraudscore.model.decision.rules import Condition, Rule
from fraudscore.model.decision.rules.lists import FOREVER, Change, ValueList
from fraudscore.model.secret import SecretError
from fraudscore.model.storage import list_editing
from fraudscore.model.storage.list_editing import Entries, ListEditor
from fraudscore.model.storage.list_files import ListFolder, now_ms
from fraudscore.model.storage.registry import Registry
from tests.model.examples import features_model

CARD = "4111111111111111"


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setattr(list_editing, "LEAD_MS", 2)
    with Registry(tmp_path / "models").locked() as writer:
        rule = Rule("listed", "fraud", {"x": Condition(in_list="bad")})
        writer.promote(writer.add(features_model(policy=Policy(1.0))), (rule,))
    return Registry(tmp_path / "models")


def add(registry, *values, **options):
    ListEditor(registry, "bad").add(Entries.of(values), **options)
    return now_ms()


def flagged(model, values, arrivals=None):
    scorer = Scorer(model)
    events = scorer.decode([json.dumps({"id": 1, "a": 1, "x": value}).encode() for value in values])
    return scorer.score(events, None, arrivals and np.array(arrivals)).fraud.tolist()


def test_a_list_agrees_with_a_plain_reading_of_its_changes():
    chance, values, changes = random.Random(0), ValueList(), []
    pool = np.random.default_rng(0).integers(0, 2**64, 300, np.uint64)
    for step in range(40):
        at, keys = step * 10 + chance.randint(0, 15), pool[chance.sample(range(300), chance.choice([1, 60]))]
        changes.append(Change(at, chance.choice([at, at + 35, FOREVER]), keys, keys))
        values.extend(changes[-1:])
        if chance.random() < 0.5:
            moments = np.array(chance.choices(range(450), k=300))
            past = [
                [each for each in changes if key in each.keys and each.at <= then]
                for key, then in zip(pool, moments, strict=True)
            ]
            expected = [bool(own) and then < own[-1].until for own, then in zip(past, moments, strict=True)]
            assert (values.listed_by(pool, moments) >= 0).tolist() == expected


def test_an_event_meets_the_list_as_it_was_when_the_event_arrived(registry):
    model, before = load(registry.folder), now_ms()
    assert flagged(model, ["a"]) == [False]
    during = add(registry, "A")
    assert ListEditor(registry, "bad").remove(Entries.of(["a", "b"])) == 1
    after, again = now_ms(), add(registry, "a", days=1)
    model.policy.lists.refresh()
    moments = [before, during, after, again, again + 86_400_000, -1]
    for reader in (model, load(registry.folder)):
        assert flagged(reader, ["a"] * 6, moments) == [False, True, False, True, False, True]


def test_a_list_holds_ranges_numbers_and_cards_in_groups(registry):
    add(registry, "10.0.0.0/8", "2001:db8::1", "7", "4111 1111 1111 1111")
    values = ["10.9.8.7", "2001:DB8:0::1", 7.0, int(CARD), "11.0.0.1", None]
    assert flagged(load(registry.folder), values) == [True] * 4 + [False] * 2


def test_the_commands_never_show_or_store_a_value(registry, fraudscore, tmp_path):
    (tmp_path / "values.csv").write_text(f'"{CARD}",\r\n\r\nsomeone@example.org\r\n', encoding="utf-8-sig")
    said = [
        fraudscore("list", verb, registry.folder, "bad", *more)
        for verb, *more in [
            ("add", "--from", tmp_path / "values.csv", "--for", 2, "--note", "case 7"),
            ("remove", "someone@example.org"),
            ("show", "--json"),
            ("show", CARD, "someone@example.org", "--json"),
        ]
    ]
    (entry,) = json.loads(said[2].stdout)["entries"]
    assert (entry["value"], entry["note"], entry["until"] > entry["added"]) == ("***1111", "case 7", True)
    assert [each["listed"] for each in json.loads(said[3].stdout)["tested"]] == [True, False]
    stored = b"".join(path.read_bytes() for path in registry.folder.glob("lists/*/*"))
    assert not any(part in stored for part in (b"1111", b".org", Entries.of([CARD]).keys.tobytes()))
    assert not any(CARD in each.stdout + each.stderr for each in said)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n4.11111E+15\n", "line 2: a spreadsheet"),
        (b"a,b\n", "several columns"),
        ("a".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_spoilt_file_adds_nothing(registry, fraudscore, tmp_path, content, message):
    (tmp_path / "values").write_bytes(content)
    assert (
        message
        in fraudscore("list", "add", registry.folder, "bad", "--from", tmp_path / "values", status=1).stderr
    )
    assert not (registry.folder / "lists").exists()


def test_another_secret_can_neither_read_nor_spoil_a_list(registry, monkeypatch):
    add(registry, "a")
    monkeypatch.setenv("FRAUDSCORE_SECRET", "that of another deployment")
    for attempt in (lambda: add(registry, "b"), lambda: load(registry.folder)):
        with pytest.raises(SecretError, match="another secret"):
            attempt()
    assert ListFolder(registry.folder, "bad").numbers() == [1]


def test_a_damaged_change_stops_a_command_but_not_a_running_reader(registry):
    add(registry, "a")
    model = load(registry.folder)
    ListFolder(registry.folder, "bad").path(2).write_bytes(b"cut")
    model.policy.lists.refresh()
    assert flagged(model, ["a"]) == [True]
    assert "000002.change is damaged" in model.policy.lists.fault
    with pytest.raises(FraudscoreError, match="is damaged"):
        load(registry.folder)


def test_a_model_in_python_follows_the_lists(registry):
    model, event = load(registry.folder), {"id": 1, "a": 1, "x": "a"}
    assert "rule" not in model.score_event(event)
    add(registry, "a")
    assert model.score_event(event)["rule"] == "listed"
