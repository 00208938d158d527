import polars as pl
import pytest

from fraudscore.files import read_table
from fraudscore.model.errors import FraudscoreError


def put(folder, name, content=""):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(content)
    return folder / name


@pytest.mark.parametrize("writer", ["write_parquet", "write_csv", "write_ndjson"])
def test_folder_names_are_columns(tmp_path, writer):
    folders = ["month=2/city=S%C3%A3o Paulo%2FSP", "month=10/city=__HIVE_DEFAULT_PARTITION__"]
    for key, folder in zip("ab", folders, strict=True):
        getattr(pl.DataFrame({"id": [key], "x": [1]}), writer)(put(tmp_path, f"{folder}/part-00000"))
        put(tmp_path, f"{folder}/part-00001.csv")
        put(tmp_path, f"{folder}/.part-00000.crc", "junk")
    put(tmp_path, "_SUCCESS")
    put(tmp_path, "_temporary/part-00002.csv", "id,x\nc,1\n")
    assert read_table(tmp_path).select("id", "month", "city").rows() == [
        ("a", 2, "São Paulo/SP"),
        ("b", 10, None),
    ]


@pytest.mark.parametrize("content", ["id,day\na,5\n", '{"id":"a","day":5}\n'])
def test_a_files_own_column_beats_its_folders(tmp_path, content):
    put(tmp_path, "day=4/part.txt", content)
    assert read_table(tmp_path)["day"].to_list() == [5]


def test_a_delta_table_is_read_through_its_log(tmp_path):
    table, options = tmp_path / "payments", {"partition_by": "city"}
    for mode, label in ("error", 0), ("overwrite", 1):
        frame = pl.DataFrame({"id": ["a"], "label": [label], "city": ["Rome"]})
        frame.write_delta(table, mode=mode, delta_write_options=options)
    assert read_table(table).rows() == read_table(tmp_path).rows() == [("a", 1, "Rome")]
    with pytest.raises(FraudscoreError, match="is part of a Delta table"):
        read_table(table / "city=Rome")
    put(table, "_delta_log/00000000000000000001.json", "{")
    with pytest.raises(FraudscoreError, match="a Delta table that can't be read"):
        read_table(table)


@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")]
)
@pytest.mark.parametrize("given", ["", "table", "table/data"])
def test_other_tables_with_a_log_are_not_stacked(tmp_path, log, kind, given):
    put(tmp_path, f"table/{log}")
    pl.DataFrame({"id": ["a"]}).write_parquet(put(tmp_path, "table/data/a.parquet"))
    with pytest.raises(FraudscoreError, match=kind):
        read_table(tmp_path / given)
