import pytest

from fraudscore.model.events import values


@pytest.mark.parametrize("edge", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-05:00"])
@pytest.mark.parametrize("neighbour", ["1970-01-02T00:00:00Z", "1970-01-02"])
def test_a_time_at_the_edge_of_the_calendar_rejects_only_its_row(edge, neighbour):
    problems = {}
    assert values.times([neighbour, edge], "time", problems).tolist() == [86_400_000, 0]
    assert {row: problem.reason for row, problem in problems.items()} == {1: "invalid_field"}
