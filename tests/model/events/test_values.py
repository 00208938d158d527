import numpy as np
import pytest

from fraudscore.model.events import values
from fraudscore.model.events.times import event_times


@pytest.mark.parametrize("edge", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-05:00"])
@pytest.mark.parametrize("neighbour", ["1970-01-02T00:00:00Z", "1970-01-02"])
def test_a_time_at_the_edge_of_the_calendar_rejects_only_its_row(edge, neighbour):
    problems = {}
    assert event_times([neighbour, edge], "time", problems)[0].tolist() == [86_400_000, 0]
    assert {row: problem.reason for row, problem in problems.items()} == {1: "invalid_field"}


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        (20260314, "2026-03-14"),
        ("20260314", "2026-03-14"),
        (20260314150900, "2026-03-14T15:09:00"),
        ("20260314150900", "2026-03-14T15:09:00"),
        (" 2026-03-14T15:09:00Z ", "2026-03-14T15:09:00"),
        (20260230, "1970-08-23T11:50:30"),
        (20260314.5, "1970-08-23T11:51:54.5"),
    ],
)
def test_a_number_that_spells_a_date_is_that_date(written, iso):
    problems = {}
    assert len(set(event_times([written, iso], "time", problems)[0])) == 1
    assert not problems


@pytest.mark.parametrize(
    "odd", ["2026-02-30T12:00:00Z", "2026-03-01T24:00:00Z", "2026-03-01T23:59:60Z", "0000-01-01T00:00:00Z"]
)
def test_a_time_means_the_same_whatever_is_beside_it(odd):
    found = {
        event_times([odd, other], "time", {})[0][0] for other in ("2026-03-01T12:00:00Z", "2026-03-01", 5)
    }
    assert len(found) == 1


def test_numbers():
    problems = {}
    found = values.numbers([" 7 ", "NA", "nan", "?", "1_000", "\u0661", "inf"], "x", problems)
    assert (found[0], np.isnan(found[1:]).all(), sorted(problems)) == (7, True, [4, 5, 6])


def test_keys():
    problems = {}
    assert values.identifiers(["c9 ", 7.0, "007", " ", 7.5, 1e17], "x", problems)[:3] == ["c9", 7, "007"]
    assert [problems[row].reason for row in (3, 4, 5)] == ["missing_field", "invalid_field", "invalid_field"]
