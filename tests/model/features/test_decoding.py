import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudscore.model import Scorer
from fraudscore.model.errors import UsageError
from fraudscore.model.events import values
from fraudscore.model.events.json_fields import MAX_DEPTH, MAX_EVENT_BYTES
from fraudscore.model.events.times import event_times
from fraudscore.model.features.kinds import Columns
from fraudscore.stream.kafka.records.columns import Blobs
from tests.model.examples import encoded, features_model, summary_model

SUMMARIES = Scorer(summary_model())
GOOD = b'{"id": "good", "amounts": [1.5, 2, 30]}'


def features_of(scorer, *texts):
    events = scorer.decode(texts)
    assert not events.problems
    return scorer.score(events).features.tolist()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "null_value"),
        (b"", "invalid_json"),
        (b"null", "invalid_json"),
        (b"[1, 2, 3]", "invalid_json"),
        (b'{"id": 1, "amounts": [1, 2', "invalid_json"),
        (b'{"id": "\xff", "amounts": [1, 2, 3]}', "invalid_json"),
        (b'{"id": 1, "amounts": [1, 2, NaN]}', "invalid_json"),
        (b'{"id": 1, "amounts": {"a": "3\xe9"}}', "invalid_amount"),
        (b'{"id": 1, "amounts": {"caf\xe9": 3}}', "invalid_amount"),
        (b'{"amounts": [1, 2, 3]}', "missing_field"),
        (b'{"id": "", "amounts": [1, 2, 3]}', "missing_field"),
        (b'{"id": true, "amounts": [1, 2, 3]}', "invalid_field"),
        (b'{"id": 1.5, "amounts": [1, 2, 3]}', "invalid_field"),
        (b'{"id": 1}', "missing_field"),
        (b'{"id": 1, "amounts": null}', "missing_field"),
        (b'{"id": 1, "amounts": []}', "wrong_length"),
        (b'{"id": 1, "amounts": [1, 2]}', "wrong_length"),
        (b'{"id": 1, "amounts": [1, 2, 3, 4]}', "wrong_length"),
        (b'{"id": 1, "amounts": [1, 2, -3]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, 1e999]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1e308, 1e308, 1e308]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, "nan"]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, null]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, true]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, [3]]}', "invalid_amount"),
        (b'{"id": 1, "amounts": [1, 2, "4111111111111111x"]}', "invalid_amount"),
        (b'{"id": 1, "amounts": {"cafe": -1}}', "invalid_amount"),
        (b'{"id": 1, "amounts": {"4111111111111111": 1}}', "unknown_location"),
        (b'{"id": 1, "amounts": [1, 2, 3], "currency": "4111111111111111"}', "no_rate"),
        pytest.param(b'{"id": 1, "x": "' + b"x" * MAX_EVENT_BYTES + b'"}', "too_large", id="large"),
        pytest.param(b'{"id": 1, "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "too_deep", id="deep"),
    ],
)
def test_a_bad_event_gets_its_reason_and_spares_its_neighbours(text, reason):
    events = SUMMARIES.decode([GOOD, text, GOOD])
    assert {row: problem.reason for row, problem in events.problems.items()} == {1: reason}
    assert "4111" not in str(events.problems[1])
    assert SUMMARIES.score(events).json_lines() == SUMMARIES.score(SUMMARIES.decode([GOOD])).json_lines() * 2


def test_copied_amounts_leave_a_verdict_on_one_line():
    scorer = Scorer(summary_model(), copy=["amounts", "features"])
    pretty = json.dumps({"id": 1, "amounts": [1.5, 2, 30]}, indent=2).encode()
    events = scorer.decode([pretty, GOOD[:-1] + b', "features": "\xe9"}'])
    (line,) = scorer.score(events).json_lines().splitlines()
    assert json.loads(line)["fields"] == {"amounts": [1.5, 2, 30], "features": None}
    assert events.problems[1].reason == "invalid_json"


AMOUNT = st.one_of(
    st.integers(0, 10**12).map(str),
    st.decimals(0, 10**9, places=2).map(str),
    st.decimals(0, 1000, places=13).map(str),
    st.floats(0, 1e12).map(repr),
)


@given(
    st.lists(st.tuples(st.tuples(AMOUNT, AMOUNT, AMOUNT), st.sampled_from([",", ", ", " ,\n"])), max_size=8)
)
def test_amounts_are_read_as_python_reads_them(rows):
    texts = [f'{{"id": 1, "amounts": [{comma.join(row)}]}}'.encode() for row, comma in rows]
    assert features_of(SUMMARIES, *texts) == [[float(a), float(b) + float(c)] for (a, b, c), _ in rows]


KEY = st.sampled_from(["cafe", "shop", "7", r"caf\u0065", "caf", "cafes", "", r"7\""])


@given(st.lists(st.lists(st.tuples(KEY, AMOUNT), max_size=4), max_size=6), st.sampled_from([":", ": ", " :"]))
def test_amounts_by_location_are_read_as_python_reads_them(rows, colon):
    objects = ["{" + ", ".join(f'"{key}"{colon}{amount}' for key, amount in row) + "}" for row in rows]
    events = SUMMARIES.decode([f'{{"id": 1, "amounts": {text}}}'.encode() for text in objects])
    known = [spent for spent in map(json.loads, objects) if set(spent) <= {"cafe", "shop", "7"}]
    expected = [[each.get("cafe", 0), each.get("shop", 0) + each.get("7", 0)] for each in known]
    assert SUMMARIES.score(events).features.tolist() == expected


@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 3), st.binary(max_size=3)), max_size=10))
def test_a_batch_gives_what_its_events_give_alone(edits):
    texts = [GOOD[:at] + inserted + GOOD[at + removed :] for at, removed, inserted in edits]
    alone = [SUMMARIES.score(SUMMARIES.decode([text])).json_lines() for text in texts]
    assert SUMMARIES.score(SUMMARIES.decode(texts)).json_lines() == b"".join(alone)


NAMED = b'{"x": [{"amounts": [9, 9, 9]}, "\\"amounts\\":["], "amounts": {"7": 0.5, "cafe": 10}, "id": 1}'
PIECES = st.sampled_from([b"", *(bytes([byte]) for byte in b'0.,:[]{}" \\\0e-\n')])


@settings(max_examples=400)
@given(st.sampled_from([GOOD, NAMED]), st.lists(st.tuples(st.integers(0, 95), st.integers(0, 2), PIECES)))
def test_the_fast_path_agrees_with_msgspec_on_damaged_events(whole, edits):
    texts = [whole, *(whole[:at] + inserted + whole[at + removed :] for at, removed, inserted in edits)]
    # Amounts that are copied are never lifted out.
    plainly = Scorer(SUMMARIES.model, copy=["amounts"])
    fast, slow = SUMMARIES.decode(Blobs.of(texts)), plainly.decode(texts)
    assert fast.problems == slow.problems
    np.testing.assert_array_equal(SUMMARIES.score(fast).features, plainly.score(slow).features)


def test_amounts_by_location_equal_the_list():
    spellings = encoded(
        {"id": 1, "amounts": [0, 0.1, 0.2]},
        {"id": 1, "amounts": {"7": 0.2, "shop": 0.1}},
        {"id": 1, "amounts": ["0", "0.1", "0.20"], "other": {"amounts": 1}},
    )
    assert features_of(SUMMARIES, *spellings) == [[0, 0.1 + 0.2]] * 3
    assert features_of(SUMMARIES, *encoded({"id": 1, "amounts": {}})) == [[0, 0]]


@pytest.mark.parametrize(("depth", "problems"), [(MAX_DEPTH, 0), (MAX_DEPTH + 1, 1)])
def test_the_nesting_limit_counts_no_bracket_in_a_string(depth, problems):
    nested = json.loads("[" * (depth - 1) + json.dumps('\\"' + "[{" * 99) + "]" * (depth - 1))
    assert len(SUMMARIES.decode(encoded({"id": 1, "amounts": [1, 2, 3], "x": nested})).problems) == problems


def test_features_may_be_nested_flat_quoted_or_empty():
    texts = encoded(
        {"id": 1, "features": {"b": 2, "country": "FR", "a": -1.5}},
        {"id": 1, "a": "-1.5", "b": 2, "country": " fr"},
        {"id": 1, "features": {"a": None, "b": "", "country": 5411}},
        {"id": 1, "features": {"a": True, "country": "unseen"}},
    )
    expected = [[-1.5, 2, 1], [-1.5, 2, 1], [np.nan, np.nan, 2], [1, np.nan, np.nan]]
    np.testing.assert_array_equal(features_of(Scorer(features_model()), *texts), expected)


def test_a_feature_that_was_never_empty_may_be_null_but_not_absent():
    scorer = Scorer(features_model(Columns(("a", "b"), required=("a",))))
    features = [{"a": None}, {"b": 1}, {"A": 1, "B": 2}, {"a": "inf"}, {"a": [1]}]
    problems = scorer.decode(encoded(*({"id": 1, "features": each} for each in features))).problems
    assert {row: problem.reason for row, problem in problems.items()} == {
        1: "missing_field",
        2: "missing_field",
        3: "invalid_field",
        4: "invalid_field",
    }
    assert "`a`" in problems[1].detail


def test_own_names_nested_names_and_plain_names_all_work():
    scorer = Scorer(summary_model(fields={"id": "TX"}), fields={"id": "id.value"})
    ids = [{"id": {"value": "nested"}}, {"id.value": "dotted"}, {"TX": 7, "id": {}}, {"id": "plain"}]
    events = scorer.decode(encoded(*({"amounts": [1, 2, 3]} | each for each in ids)))
    assert events.ids == ["nested", "dotted", 7, "plain"]


@pytest.mark.parametrize("name", ['size "in"', "two\nlines", "a\\b", "montant dû", "a.b", "0", "class"])
def test_a_column_may_have_any_name(name):
    texts = encoded({"id": 1, "features": {name: 2, "x": 3}}, {"id": 1, name: 4, "features": []})
    scorer = Scorer(features_model(Columns((name, "x"))))
    np.testing.assert_array_equal(features_of(scorer, *texts), [[2, 3], [4, np.nan]])
    summaries = Scorer(summary_model(fields={"id": name}))
    assert features_of(summaries, *encoded({name: 1, "amounts": [1, 2, 3]})) == [[1, 5]]


def test_a_field_for_no_role_is_a_usage_error():
    with pytest.raises(UsageError, match="--field crad="):
        Scorer(summary_model(), fields={"crad": "token"})


def test_every_spelling_of_a_time_gives_the_same_moment():
    spellings = [
        "2026-03-01T12:00:00.123Z",
        "2026-03-01 12:00:00.123999",
        "2026-03-01T13:30:00.123+01:30",
        "20260301T120000.123Z",
        1772366400.123,
        1772366400123,
        "1772366400123",
    ]
    problems = {}
    assert event_times(spellings, "time", problems)[0].tolist() == [1772366400123] * len(spellings)
    assert not problems


ZONES = st.none() | st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
MOMENTS = st.datetimes(timezones=ZONES) | st.datetimes(
    datetime(1969, 1, 1), datetime(2600, 1, 1), timezones=ZONES
)


@given(st.lists(st.tuples(MOMENTS, st.sampled_from(["seconds", "microseconds"])), max_size=20))
def test_iso_times_are_counted_as_python_counts_them(moments):
    texts, problems = [moment.isoformat(timespec=detail) for moment, detail in moments], {}
    found = event_times(texts, "time", problems)[0]
    for row, moment in enumerate(map(datetime.fromisoformat, texts)):
        since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
        expected = since // timedelta(milliseconds=1)
        assert row in problems if not 0 <= expected <= values.LAST_TIME_MS else found[row] == expected


@pytest.mark.parametrize("count", [15, 16, 65_535, 65_536])
def test_a_batch_of_any_length_gives_the_same_times(count):
    assert set(event_times(["2026-03-01T12:00:00Z"] * count, "time", {})[0].tolist()) == {1772366400000}


@pytest.mark.parametrize(
    "time", [None, "", "01/02/2026", "2026-13-01", True, -5, 17723664001234567, [1], "nan"]
)
def test_a_wrong_time_rejects_only_its_row(time):
    problems = {}
    assert event_times([1, time, "1970-01-02"], "time", problems)[0].tolist() == [1000, 0, 86_400_000]
    assert list(problems) == [1]
