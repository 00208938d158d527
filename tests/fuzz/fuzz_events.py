"""Whatever an event holds, it gets a verdict or a problem, and its neighbours get theirs."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudscore.model import CardState, EventError, Model, Scorer
from fraudscore.model.storage.registry import Registry
from fraudscore.stream.kafka.records.columns import Blobs

SAMPLES = Path(__file__).parents[1] / "formats/v1"
# The first sample of each kind, with an event that it scores.
KINDS = {
    entry.load().kind.name: (
        Model.of(entry.load()),
        (SAMPLES / f"{entry.number}-events.jsonl").read_bytes().splitlines()[0],
    )
    for entry in reversed(Registry(SAMPLES / "registry").entries())
}
ODD_TEXT = [
    *("0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-05:00", "9999-12-31T23:59:59.999999Z", "0001-01-01"),
    *("2026-02-30T00:00:00Z", "2026-01-01T24:00:00", "2026-01-01T00:00:00+23:59:59.999999", "2026-W01-1"),
    *(
        "1e999",
        "-1e308",
        "nan",
        "inf",
        "1_000",
        "\u0661\u0662",
        "\u00b2",
        "9" * 5000,
        "\0",
        "\n",
        " ",
        "{0}",
        "\ud800",
    ),
]
SCALARS = st.one_of(
    st.sampled_from([*ODD_TEXT, 2**63, -(2**63), 2**64, 10**400, 1e308, 5e-324, 253_402_300_799_999]),
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
SNIPPETS = [
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b" ",
    b".",
    b"0",
    b"e9",
    b"\0",
    b"\xff",
    b"\\ud800",
]


def changed(event, data):
    """With one value, at any depth, replaced."""
    if not (isinstance(event, dict | list) and event) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(VALUES)
    keys = [*event, "currency", "latitude"] if isinstance(event, dict) else range(len(event))
    key = data.draw(st.sampled_from(keys))
    event[key] = changed(event.get(key) if isinstance(event, dict) else event[key], data)
    return event


def check(model, good, odd, minor_units):
    scorer = Scorer(model, copy=["amounts", "card", "features"], minor_units=minor_units)
    for batch in [good, odd, good, odd], Blobs.of([good, odd, good, odd]):
        events = scorer.decode(batch)
        verdicts = scorer.score(
            events, CardState(expire=True).admit(events) if model.kind.keeps_cards else None
        )
        assert set(events.problems) in (set(), {1, 3})
        lines = [json.loads(line) for line in verdicts.json_lines().split(b"\n")[:-1]]
        assert len(lines) + len(events.problems) == 4
        assert all(0 <= line["score"] <= 1 for line in lines)
        assert all(str(problem).encode() for problem in events.problems.values())


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=400)
@given(data=st.data(), minor_units=st.booleans())
def test_any_value_in_any_field(kind, data, minor_units):
    model, good = KINDS[kind]
    event = changed(json.loads(good), data)
    check(model, good, json.dumps(event).encode(), minor_units)
    for given_as in event, json.dumps(event, ensure_ascii=False):
        try:
            assert model.score_event(given_as, CardState())["model"] == model.hash
        except EventError as error:
            assert str(error).encode()


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=400)
@given(
    edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 9), st.sampled_from(SNIPPETS)), max_size=3)
)
def test_any_damage_to_the_text(kind, edits):
    model, good = KINDS[kind]
    odd = good
    for place, cut, inserted in edits:
        at = place % (len(odd) + 1)
        odd = odd[:at] + inserted + odd[at + cut * cut :]
    check(model, good, odd, minor_units=False)
