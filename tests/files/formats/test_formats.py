import csv
import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudscore.files import Spelling, read_chunks, read_table
from fraudscore.files.formats import opening
from fraudscore.model.errors import FraudscoreError

CLEAN = "id,amount,city\n007,1234.5,Zürich\n12345678901234567890,-2.25,\n"
ROWS = [("007", 1234.5, "Zürich"), ("12345678901234567890", -2.25, None)]


def rows_lines_and_problems(path):
    rows, lines, problems = [], [], {}
    for chunk in read_chunks(path, Spelling()):
        good = chunk.good()
        rows += chunk.frame.filter(good).rows()
        lines += chunk.lines[good.to_numpy()].tolist()
        problems |= {int(chunk.lines[row]): fault for row, fault in chunk.problems.items()}
    return rows, lines, problems


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Card report, March\nExported,2026-03-01\n\n" + CLEAN,
        "Card report,,\n,,\n" + CLEAN,
        '"id", "amount", "city"\n"007", "$1,234.50", "Zürich"\n"12345678901234567890", "($2.25)", ""\n',
        gzip.compress(CLEAN.encode(), mtime=0),
        '{"id":"007","amount":1234.5,"city":"Zürich"}\n\n{"amount":-2.25,"id":12345678901234567890}',
        json.dumps([dict(zip(["id", "amount", "city"], row, strict=True)) for row in ROWS], indent=2),
    ],
)
def test_a_resaved_file_gives_the_clean_table(saved, content):
    table = read_table(saved(content))
    assert table.columns == ["id", "amount", "city"]
    assert table.rows() == ROWS


def test_a_workbook_with_a_cover_sheet_and_an_offset_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Card report")
        sheet = book.add_worksheet("Rows")
        sheet.write(1, 1, "March")
        for at, row in enumerate([("id", "amount", "city"), *ROWS, ("9", 0.123456789012345, "Rome")]):
            sheet.write_row(3 + at, 1, row)
    assert read_table(tmp_path / "data.xlsx").rows() == [*ROWS, ("9", 0.123456789012345, "Rome")]
    assert rows_lines_and_problems(tmp_path / "data.xlsx")[1] == [5, 6, 7]


def test_a_folder_is_read_in_natural_order_whatever_the_formats(saved, tmp_path):
    saved("id,x\nc,3\n", "day-10.csv")
    saved(gzip.compress(b"x;id\n2;b\n"), "day-2.CSV.gz")
    saved("junk", ".hidden.csv")
    pl.DataFrame({"id": ["a"], "x": [1]}).write_parquet(tmp_path / "day-1.parquet")
    assert read_table(tmp_path).rows() == [("a", 1), ("b", 2), ("c", 3)]


def test_rows_of_the_wrong_length_and_stray_quotes_spoil_only_their_own_line(saved):
    path = saved('a,b\nx^,1\nshort\ny,"open\nz,2,3\n\nw,5" nail\n')
    rows, lines, problems = rows_lines_and_problems(path)
    assert (rows, lines) == ([("x^", "1"), ("w", '5" nail')], [2, 7])
    assert sorted(problems) == [3, 4, 5]


cell = st.text('ab1 ,;"\n', max_size=5).map(lambda text: "c" + text + "c")


@settings(max_examples=60)
@given(st.lists(st.lists(cell, min_size=0, max_size=4), min_size=1, max_size=12), st.integers(1, 80))
def test_rows_and_lines_agree_with_the_csv_module_at_any_block_size(tmp_path_factory, written, extra_bytes):
    text = io.StringIO()
    written = [["p", "q", "r"]] * 61 + written
    csv.writer(text, lineterminator="\n").writerows(written)
    expected, reader, line = [], csv.reader(io.StringIO(text.getvalue())), 1
    for row in reader:
        expected.append((line, tuple(row)))
        line = reader.line_num + 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "BLOCK_BYTES", 61 * 6 + extra_bytes)
        path = tmp_path_factory.getbasetemp() / "blocks.csv"
        path.write_text(text.getvalue())
        rows, lines, problems = rows_lines_and_problems(path)
    assert list(zip(lines, rows, strict=True)) == [(at, row) for at, row in expected[1:] if len(row) == 3]
    assert sorted(problems) == [at for at, row in expected if len(row) not in (0, 3)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("a,b\n", "has no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "line 2 is not UTF-8 text; name its encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PAR1 and no more", "Parquet file that can't be read"),
        (b"PK\x03\x04 and no more", "damaged"),
        ("a,b,a\n1,2,3\n", "more than one column called 'a'"),
        ('{"a":1}\n{"a":\n', "line 2: not a JSON object"),
        ('{"a":1}\n{"a":' + "[" * 100_000 + "\n", "line 2: not a JSON object"),
        ("2 1\n0 0\n0 1\n5\n", "ends after 1 of 2 rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_its_cause(saved, content, message):
    with pytest.raises(FraudscoreError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize("gap", ["\n", " ", "\r\n", "\r", " \n\n"])
def test_princeton_text_is_read_wherever_its_lines_break(saved, gap):
    lines = ["2 3", "0 0", "1.5 0", "2 2", "0 1", "5  6 0", "1 2.5\t3", ""]
    assert read_table(saved(gap.join(lines))).rows() == [(5, 6, 0, 0), (1, 2.5, 3, 1)]
