from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudscore.files.cells.numbers import read_numbers
from fraudscore.files.cells.readings import read_times_with_date
from fraudscore.files.cells.text import read_keys, read_labels
from fraudscore.files.cells.times import read_times
from fraudscore.files.chunks import Chunk, Origin
from fraudscore.files.source import Spelling
from fraudscore.model.errors import FraudscoreError


def read(reader, cells, trusts_point=True, beside=None, **spelling):
    """The values of a column, with "bad" for each cell that was rejected."""
    origin = Origin("data.csv", Spelling(**spelling), trusts_point=trusts_point, typed=False)
    chunk = Chunk(origin, pl.DataFrame({"x": cells, **(beside or {})}), np.arange(len(cells)) + 2)
    values = reader(chunk, "x").to_list()
    return ["bad" if row in chunk.problems else value for row, value in enumerate(values)]


def ms(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1e+05", " 7 ", "", None, "N/A", "NaN"], [1e5, 7, None, None, None, None]),
        (["$1,234.50", "-$3", "$-3", "($4.00)", "5-", "\u22126"], [1234.5, -3, -3, -4, -5, -6]),
        (["1.234,5 €", "1\u202f234,50 €", "-0,5 €", "7"], [1234.5, 1234.5, -0.5, 7]),
        (["CHF 1'234.50", "12,34,567.00"], [1234.5, 1234567]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.5", "2.5", "3,5", "1,23.4", "12 kg", "5%", "inf", "-", "1 2"], [1.5, 2.5, *["bad"] * 7]),
        (["$5", "$6", "€7"], [5, 6, "bad"]),
    ],
)
def test_numbers(cells, numbers):
    assert read(read_numbers, cells) == numbers


@settings(max_examples=40)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8), st.sampled_from([",.", ".,", " ,"]))
def test_amounts_survive_any_national_format(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert read(read_numbers, cells, trusts_point=False) == [amount / 100 for amount in cents]


def test_a_mark_that_could_be_either_is_settled_by_the_file_or_the_user_or_asked_about():
    with pytest.raises(FraudscoreError, match=r"line 3: in column 'x', does '1\.234' .* --decimal"):
        read(read_numbers, ["5", "1.234"], trusts_point=False)
    with pytest.raises(FraudscoreError, match="--decimal"):
        read(read_numbers, ["5", "1,234"])
    assert read(read_numbers, ["1.234"], trusts_point=False, decimal_comma=True) == [1234]
    assert read(read_numbers, ["1.234"], trusts_point=False, beside={"y": ["0,5"]}) == [1234]
    assert read(read_numbers, ["1,234"], beside={"y": [0.5]}) == [1234]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14T15:09:00Z",
        "2026-03-14 15:09:00",
        "2026-03-14T20:39:00.000+05:30",
        "2026-03-14 10:09:00 -0500",
        "2026-03-14 15:09:00 UTC",
        "2026-03-14T15:09Z",
        "2026/03/14 15:09",
        "14/03/2026 15:09",
        "14.03.26 15:09:00",
        "14-03-26 15:09:00",
        "3/14/2026 3:09 PM",
        "14 Mar 2026 15:09:00",
        "14-MAR-26 15:09",
        "March 14, 2026, 3:09pm",
        "Sat, 14 Mar 2026 15:09:00 GMT",
        "20260314150900",
        "1773500940",
        "1773500940000",
        1773500940,
        datetime(2026, 3, 14, 15, 9),
    ],
)
def test_spellings_of_one_moment(cell):
    assert read(read_times, [cell, None]) == [ms(2026, 3, 14, 15, 9), None]


def test_times_that_are_not_times():
    cells = ["2026-03-14", "2026-02-30", "soon", "2026-03-14 25:00", "1.7735E+12", "2026-03-14 12:00 IST"]
    assert read(read_times, cells) == [ms(2026, 3, 14), *["bad"] * 5]


def test_clock_times_join_the_date_beside_them():
    assert read(read_times_with_date, ["12:30 AM"], beside={"Date": ["2026-03-14"]}) == [
        ms(2026, 3, 14, 0, 30)
    ]


def test_a_day_and_month_that_could_be_swapped_get_a_question():
    with pytest.raises(FraudscoreError, match=r"line 3: .*'01/02/2026'.* --dates day-first"):
        read(read_times, ["01/01/2026", "01/02/2026"])
    assert read(read_times, ["01/02/2026"], day_first=True) == [ms(2026, 2, 1)]
    assert read(read_times, ["01/02/2026", "01/13/2026"]) == [ms(2026, 1, 2), ms(2026, 1, 13)]
    with pytest.raises(FraudscoreError, match="day numbers"):
        read(read_times, ["46082.5"])


def test_labels():
    cells = [
        "1",
        "TRUE",
        " Yes",
        "Fraud.",
        "1.0",
        "0",
        "false",
        "not_fraud",
        "0,0",
        "Blocked",
        None,
        "2",
        "-1",
    ]
    assert read(read_labels, cells) == [1] * 5 + [0] * 4 + [-1, -2, "bad", "bad"]
    assert read(read_labels, [True, False, None]) == [1, 0, -2]
    assert read(read_labels, [1.0, 0.0, float("nan"), 0.5]) == [1, 0, -2, "bad"]


def test_keys_keep_their_digits_or_are_refused():
    cells = ["007", " 4111111111111111111 ", "7.0", "4.11111E+15"]
    assert read(read_keys, cells) == ["007", "4111111111111111111", "7", "bad"]
    assert read(read_keys, [7.0, 4.111111111111111e15]) == ["7", "bad"]
