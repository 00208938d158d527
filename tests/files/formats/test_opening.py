import gzip

import polars as pl
import pytest

from fraudscore.files import Spelling, read_table
from fraudscore.model.errors import FraudscoreError, UsageError

CITIES = ["Rome"] * 15_000 + ["Zürich"]
TEXTS = {
    "csv": "city,x\n" + "".join(f"{city},1\n" for city in CITIES),
    "lines": "".join(f'{{"city":"{city}"}}\n' for city in CITIES),
    "array": "[" + ",".join(f'{{"city":"{city}"}}' for city in CITIES) + "]",
}


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_another_encoding_is_refused_until_it_is_named(saved, form, encoding):
    path = saved(gzip.compress(TEXTS[form].encode(encoding)))
    with pytest.raises(FraudscoreError, match=r"is not UTF-8 text.*--encoding"):
        read_table(path)
    assert read_table(path, Spelling(encoding=encoding))["city"].to_list() == CITIES


def test_the_encoding_leaves_parquet_alone(tmp_path):
    pl.DataFrame({"city": ["Zürich"]}).write_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path, Spelling(encoding="utf-16")).item() == "Zürich"


def test_a_wrong_or_unknown_encoding_is_named(saved):
    with pytest.raises(FraudscoreError, match="is not ascii text"):
        read_table(saved(TEXTS["csv"]), Spelling(encoding="ascii"))
    for name in "klingon", "hex":
        with pytest.raises(UsageError, match="is not an encoding"):
            Spelling(encoding=name)


def test_a_missing_file_is_both_kinds_of_error(tmp_path):
    with pytest.raises(FraudscoreError, match=r"absent\.csv: No such file") as raised:
        read_table(tmp_path / "absent.csv")
    assert isinstance(raised.value, OSError)
