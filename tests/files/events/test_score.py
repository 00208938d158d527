import json
import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest

from fraudscore.files import read_messages
from fraudscore.files.formats import opening
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards.state import CardState
from fraudscore.trainer.dataset.history import Messages, Source, read_history
from tests.files.samples import ROWS

KINDS = ["transaction", "features", "summary"]


def cells(source):
    return pl.read_csv(source.data, infer_schema=False)


def sent(path, model=None, **options):
    batches = list(read_messages(Source(path), model, **options))
    return [key for batch in batches for key in batch.keys], [
        value for batch in batches for value in batch.values
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("with_model", [True, False])
def test_a_row_gets_the_verdict_of_the_event_that_send_makes_of_it(samples, verdicts, kind, with_model):
    source, model, _ = samples[kind]
    copy = ["id"] if kind == "summary" else ["channel", "mcc", "Amount" if kind == "features" else "amount"]
    keys, values = sent(
        source.data, model if with_model else None, columns=["mcc", "age"] * (kind == "transaction")
    )
    scorer, cards, published = Scorer(model, copy=copy), CardState(), []
    for value in values:
        events = scorer.decode([value])
        assert not events.problems
        history = cards.admit(events) if kind == "transaction" else None
        published.append(json.loads(scorer.score(events, history).json_lines()))
    assert verdicts(model, source.data, copy) == published
    assert {verdict["verdict"] for verdict in published} == {"fraud", "not_fraud"}
    assert [verdict["id"] for verdict in published] == [f"{row:05}" for row in range(ROWS)]
    assert [key.decode() for key in keys] == cells(source)[
        "cc_num" if kind == "transaction" else "id"
    ].to_list()


@pytest.mark.parametrize("kind", KINDS)
def test_format_column_order_and_block_size_change_no_verdict(samples, verdicts, kind, tmp_path, monkeypatch):
    source, model, _ = samples[kind]
    expected = verdicts(model, source.data)
    table = cells(source)
    table = table.select(reversed(table.columns))
    table.rename(lambda name: f" {name.upper().replace('_', ' ')} ").write_csv(
        tmp_path / "a.csv", separator=";"
    )
    table.write_parquet(tmp_path / "a.parquet")
    table.write_excel(tmp_path / "a.xlsx")
    table.write_ndjson(tmp_path / "rows.jsonl")
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(sent(source.data, model)[1]))
    monkeypatch.setattr(opening, "BLOCK_BYTES", 9000)
    for path in tmp_path.iterdir():
        assert verdicts(model, path) == expected, path.name


@pytest.mark.parametrize("kind", KINDS)
def test_a_topic_of_sent_events_gives_the_history_of_the_file(samples, kind):
    source, model, _ = samples[kind]
    values = sent(source.data, model, columns=["label"])[1]
    for reader in (None, model):
        topic = Messages("payments", iter([values[:7], [None, b"{broken"], values[7:]]))
        history, filed = read_history(replace(source, data=topic), reader), read_history(source, reader)
        assert history.bad_rows == 2
        assert repr(history.columns) == repr(filed.columns)
        assert history.data_hash == filed.data_hash


def test_bad_rows_are_named_by_line_and_the_rest_are_scored(samples, verdicts, fraudscore, saved):
    source, model, path = samples["features"]
    lines = source.data.read_text().splitlines()
    bad = [
        "x1,1.0,lots,EUR,web,5411,0",
        "",
        "x2,1.0,5,CHF,web,5411,0",
        "x3,1.0",
        ",1,5,EUR,web,5411,0",
        "x4,inf,5,EUR,web,1,0",
    ]
    done = fraudscore("score", path, "-", input="\n".join([*lines[:3], *bad, *lines[3:]]), status=3)
    assert [json.loads(line) for line in done.stdout.splitlines()] == verdicts(model, source.data)
    assert done.stderr.splitlines()[:5] == [
        "standard input, line 4: column 'Amount' is not a number",
        "standard input, line 6: no_rate: the model has no rate for CHF",
        "standard input, line 7: the row has 2 cells, and the table has 7 columns",
        "standard input, line 8: column 'id' is empty",
        "standard input, line 9: column 'V1' is not finite",
    ]


def test_verdicts_come_out_while_standard_input_is_still_open(samples):
    command = [sys.executable, "-m", "fraudscore.cli", "score", samples["summary"][2], "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for id in (7, "7"):
            process.stdin.write(json.dumps({"id": id, "amounts": {"gym": 5}}).encode() + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == id
        process.stdin.close()
    assert process.returncode == 0


@pytest.mark.parametrize("ids", [True, False])
def test_warmed_cards_give_the_verdicts_of_one_long_file(samples, verdicts, tmp_path, caplog, ids):
    source, model, _ = samples["transaction"]
    table = cells(source) if ids else cells(source).drop("TX_ID")
    table.head(20).write_csv(tmp_path / "before.csv")
    table.slice(20).write_csv(tmp_path / "after.csv")
    expected = [verdict["score"] for verdict in verdicts(model, source.data)]
    assert f"{ROWS} rows are older than the model's table" in caplog.text
    warmed = verdicts(model, tmp_path / "after.csv", warm=[tmp_path / "before.csv"])
    assert [verdict["score"] for verdict in warmed] == expected[20:]
    assert [verdict["score"] for verdict in verdicts(model, tmp_path / "after.csv")] != expected[20:]
    history = read_history(Source(tmp_path / "after.csv", warm=[tmp_path / "before.csv"]), model)
    assert (history.labels[:20] == -1).all() and (history.labels[20:] >= 0).all()
    assert history.warm.sum() == 20
    assert len(set(history.events.ids)) == ROWS


def test_other_names_and_minor_units(samples, verdicts, tmp_path):
    source, model, _ = samples["transaction"]
    table = cells(source).with_columns(
        cents=pl.when(pl.col("ccy") == "EUR")
        .then(pl.col("amt").cast(pl.Float64).mul(100).round())
        .otherwise(pl.col("amt").cast(pl.Float64))
    )
    table.drop("amt").write_csv(tmp_path / "cents.csv")
    with pytest.raises(FraudscoreError, match="--field amount=NAME"):
        verdicts(model, tmp_path / "cents.csv")
    options = {"fields": {"amount": "cents"}, "minor_units": True}
    assert verdicts(model, tmp_path / "cents.csv", **options) == verdicts(model, source.data)


@pytest.mark.parametrize(("kind", "column"), [("features", "V1"), ("summary", "gym"), ("transaction", "mcc")])
def test_a_renamed_column_is_not_taken_for_an_empty_one(samples, verdicts, tmp_path, kind, column):
    source, model, _ = samples[kind]
    cells(source).rename({column: "other"}).write_csv(tmp_path / "a.csv")
    with pytest.raises(FraudscoreError, match=column):
        verdicts(model, tmp_path / "a.csv")


def test_parquet_of_any_column_types(samples, verdicts, tmp_path):
    source, model, _ = samples["transaction"]
    cells(source).with_columns(
        pl.col("amt").cast(pl.Decimal(12, 2)),
        pl.col("cc_num").cast(pl.Decimal(38, 0)),
        pl.col("channel").cast(pl.Categorical),
        pl.col("timestamp").str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Tokyo"),
        other=pl.struct(
            blob=pl.lit(b"x"), tags=pl.lit(["a"]), wait=pl.duration(minutes=1), nothing=pl.lit(None)
        ),
    ).write_parquet(tmp_path / "a.parquet")
    assert verdicts(model, tmp_path / "a.parquet") == verdicts(model, source.data)
    carried = {"other.blob": "78", "other.tags": ["a"], "other.wait": 60, "other.nothing": None}
    assert carried.items() <= json.loads(sent(tmp_path / "a.parquet", everything=True)[1][0]).items()


def test_json_without_ids_is_numbered_and_one_event_without_an_id_is_bad(samples, verdicts, saved):
    model, event = samples["summary"][1], '{"amounts": {"gym": 5}}\n'
    assert [verdict["id"] for verdict in verdicts(model, saved(event * 2))] == [0, 1]
    assert sent(saved(event * 2))[0] == [b"0", b"1"]
    assert [verdict["id"] for verdict in verdicts(model, saved(event + '{"id":"a",' + event[1:]))] == ["a"]


def test_ids_of_text_files_are_integers_only_if_all_are_plain(samples, verdicts, saved):
    model, header = samples["summary"][1], "cafe,gym,bar,Book Shop,0042"

    def ids(*written):
        path = saved("\n".join([f"id,{header}", *(f"{id},1,2,3,4,5" for id in written)]))
        return [verdict["id"] for verdict in verdicts(model, path)]

    assert ids(7, 100) == [7, 100]
    assert ids("007", 100) == ["007", "100"]
    assert ids(2**63 + 1, 1) == [str(2**63 + 1), "1"]
    assert [verdict["id"] for verdict in verdicts(model, saved(f"{header}\n1,2,3,4,5\n\n1,,,,\n"))] == [0, 1]


def test_events_made_a_few_rows_at_a_time_are_the_same(tmp_path, monkeypatch):
    rows = [f"t{row},c1,2026-03-01T12:00:00Z,m1,{'x' if row == 4 else row}\n" for row in range(10)]
    (path := tmp_path / "rows.csv").write_text("id,card,time,location,amount\n" + "".join(rows))
    whole = sent(path)
    monkeypatch.setattr("fraudscore.files.events.sending.ROWS_AT_ONCE", 4)
    assert sent(path) == whole
    assert [(len(batch.keys), batch.bad) for batch in read_messages(Source(path))] == [(4, 1), (4, 0), (1, 0)]


def test_a_file_in_cents_is_refused_before_any_verdict(samples, verdicts, tmp_path):
    source, model, _ = samples["summary"]
    cents = cells(source).with_columns(pl.exclude("id", "label").cast(pl.Float64) * 100)
    cents.write_csv(path := tmp_path / "cents.csv")
    for read in (lambda: verdicts(model, path), lambda: read_history(Source(path), model)):
        with pytest.raises(FraudscoreError, match=r"cents\.csv: its amounts .* --minor-units"):
            read()


def test_json_in_which_a_field_was_renamed_is_refused_as_a_table_is(samples, verdicts, tmp_path):
    source, model, _ = samples["transaction"]
    events = pl.read_csv(source.data, schema_overrides={"cc_num": pl.String}).rename(
        {"channel": "entry_mode"}
    )
    events.write_ndjson(path := tmp_path / "a.jsonl")
    with pytest.raises(FraudscoreError, match="channel"):
        verdicts(model, path)
