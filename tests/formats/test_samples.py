"""What was stored in any format version still opens, and gives the verdicts that it gave then."""

import json
from pathlib import Path

import msgspec
import pytest

from fraudscore.model import Scorer, load, save
from fraudscore.model.features.cards import record_format
from fraudscore.model.storage.list_editing import ListEditor
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.worker.bookmarks import Bookmark
from tests.formats.make_samples import BOOKMARK, LISTED, SECRET, admitted
from tests.model.features.cards.test_changelog import restored

HERE = Path(__file__).parent
VERSIONS = sorted(HERE.glob("v[0-9]*"))
ENTRIES = [entry for version in VERSIONS for entry in Registry(version / "registry").entries()]


@pytest.fixture(autouse=True)
def their_secret(monkeypatch):
    monkeypatch.setenv("FRAUDSCORE_SECRET", SECRET)


def parsed(lines, number):
    return [json.loads(line, parse_float=lambda text: number(float(text))) for line in lines.splitlines()]


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_a_registry_keeps_its_promotions(version):
    registry = Registry(version / "registry")
    assert registry.promoted() == registry.entries() != []


@pytest.mark.parametrize("version", VERSIONS[1:], ids=lambda version: version.name)
def test_rules_lists_and_bookmarks_still_open(version):
    registry = Registry(version / "registry")
    assert [rule.name for rule in registry.rules_at(1).rules] == ["large", "watched"]
    assert ListEditor(registry, "stolen").holds([LISTED, "c8"]) == [True, False]
    assert msgspec.json.decode((version / "bookmark.json").read_bytes(), type=Bookmark) == BOOKMARK


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.path.parents[2].name}-{entry.number}")
def test_a_model_and_its_card_state_give_the_same_verdicts(entry, migrated, tmp_path):
    version, scorer, history = entry.path.parents[2], Scorer(entry.load()), None
    if migrated:
        save(scorer.model, tmp_path / "model")
        scorer = Scorer(load(tmp_path / "model"))
    events = scorer.decode((version / f"{entry.number}-events.jsonl").read_bytes().splitlines())
    if events.transactions:
        records = msgspec.msgpack.decode((version / "card-state.msgpack").read_bytes())
        if migrated:
            records = dict(records + restored(records).changes()).items()
            assert {value[0] for _, value in records if value} == {record_format.FORMAT}
        history = admitted(restored(records), events)
    # The last bits of an exponential differ between platforms.
    expected = parsed((version / f"{entry.number}-verdicts.jsonl").read_bytes(), pytest.approx)
    verdicts = parsed(scorer.score(events, history).json_lines(), float)
    # A reason's sentence is for people, and its wording may improve.
    for reason in (reason for verdict in verdicts + expected for reason in verdict["reasons"]):
        reason.pop("text", None)
    assert verdicts == expected != []
