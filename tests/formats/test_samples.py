"""What was stored in any format version still opens, and gives the verdicts that it gave then."""

import json
from pathlib import Path

import msgspec
import pytest

from fraudscore.model import Scorer
from fraudscore.model.features.cards.changelog import Restorer
from fraudscore.model.storage.model_file import FORMAT_VERSION
from fraudscore.model.storage.registry import Registry

HERE = Path(__file__).parent
VERSIONS = [HERE / f"v{version}" for version in range(1, FORMAT_VERSION + 1)]
ENTRIES = [entry for version in VERSIONS for entry in Registry(version / "registry").entries()]


def parsed(lines, number):
    return [json.loads(line, parse_float=lambda text: number(float(text))) for line in lines.splitlines()]


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_a_registry_keeps_its_promotions(version):
    registry = Registry(version / "registry")
    assert registry.promoted() == registry.entries() != []


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.path.parents[2].name}-{entry.number}")
def test_a_model_and_its_card_state_give_the_same_verdicts(entry):
    version, scorer, history = entry.path.parents[2], Scorer(entry.load()), None
    events = scorer.decode((version / f"{entry.number}-events.jsonl").read_bytes().splitlines())
    if events.transactions:
        restorer = Restorer()
        restorer.feed(msgspec.msgpack.decode((version / "card-state.msgpack").read_bytes()))
        history = restorer.finish().admit(events)
    # The last bits of an exponential differ between platforms.
    expected = parsed((version / f"{entry.number}-verdicts.jsonl").read_bytes(), pytest.approx)
    verdicts = parsed(scorer.score(events, history).json_lines(), float)
    # A reason's sentence is for people, and its wording may improve.
    for reason in (reason for verdict in verdicts + expected for reason in verdict["reasons"]):
        reason.pop("text", None)
    assert verdicts == expected != []
