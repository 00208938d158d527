"""A row has the same values and verdict in every format, on a topic and in Python."""

import io
import json
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import fastavro
import msgspec
import numpy as np
import polars as pl
import pytest

from fraudscore.files import Source, read_messages
from fraudscore.files.formats import opening
from fraudscore.model.errors import EventError
from fraudscore.model.features.cards.state import CardState
from fraudscore.stream.kafka.avro.conversion import AvroReader
from fraudscore.trainer import Settings, read_history, train
from tests.files.layouts import LAYOUTS, payments, write_table

ROWS = 120
NAMES = ["id", "card", "time", "location", "amount", "risk", "channel", "label"]
AVRO = {
    "type": "record",
    "name": "Payment",
    "fields": [{"name": name, "type": ["null", "long", "double", "string"]} for name in NAMES],
}
EVENT_TIMES = [
    lambda time: time.isoformat(),
    lambda time: f"{time:%Y-%m-%d %H:%M:%S} ",
    lambda time: f"{time:%Y%m%dT%H%M%SZ}",
    lambda time: f"{time:%Y%m%d%H%M%S}",
    lambda time: int(f"{time:%Y%m%d%H%M%S}"),
    lambda time: int(f"{time:%Y%m%d}"),
    lambda time: int(time.timestamp()),
    lambda time: str(int(time.timestamp()) * 1000),
    lambda time: int(time.timestamp()) * 10**6,
    lambda time: int(time.timestamp()) * 10**9,
    lambda time: f"'{time:%Y-%m-%d}'",
]
TABLE_TIMES = [lambda time: f"{time:%d.%m.%Y %H:%M}", lambda time: f"{time:%d %b %Y}"]


def plain_and_spelled(seed, times=EVENT_TIMES, amounts=(float, str, " {} ".format, "'{}'".format)):
    """Simulated payments at midnight, which every spelling can hold."""
    choose, plain, spelled = random.Random(seed).choice, [], []
    for row in range(ROWS):
        fraud, card, shop = int(row % 4 == 0), choose(range(1, 6)), choose(range(1, 4))
        time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=row // 3)
        amount, risk = choose(range(1, 4000)) / 4 + 900 * fraud, choose([None, 1.5 + fraud, 2])
        channel = choose(["web", "NA"])
        plain.append([f"t{row}", card, time.isoformat(), f"m{shop}", amount, risk, channel, fraud])
        spelled.append(
            [
                choose([f"t{row}", f" t{row}"]),
                choose([card, float(card), f"{card} "]),
                choose(times)(time),
                choose([f"m{shop}", f"m{shop} ", f"'m{shop}'", f'="m{shop}"']),
                choose(amounts)(amount),
                choose(
                    [None, "", "NA", "n/a", "NaN", "?", "\\N", "(null)"]
                    if risk is None
                    else [risk, str(risk)]
                ),
                choose([channel, f" {channel}", f"'{channel}'"]),
                fraud,
            ]
        )
    return [[dict(zip(NAMES, row, strict=True)) for row in rows] for rows in (plain, spelled)]


def write_files(folder, rows):
    (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "a.json").write_text(json.dumps(rows))
    table = pl.DataFrame(
        [{name: None if cell is None else str(cell) for name, cell in row.items()} for row in rows]
    )
    table.write_csv(folder / "a.csv")
    # Parquet has types, so there the text "7.0" is not the card 7.
    table.with_columns(pl.col("card").str.strip_chars().cast(pl.Float64)).write_parquet(folder / "a.parquet")
    return sorted(folder.glob("a.*"))


def as_avro(row):
    fastavro.schemaless_writer(body := io.BytesIO(), AVRO, row)
    return AvroReader(json.dumps(AVRO)).to_json(body.getvalue())


def one_by_one(model, events):
    cards = CardState()
    return [model.score_event(event, cards) for event in events]


def history_of(path):
    return read_history(Source(path, numeric=["risk"]))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = write_files(tmp_path_factory.mktemp("plain"), plain_and_spelled(0)[0])[0]
    return train(history_of(path), Settings(rounds=40, alert_rate=0.2))


@pytest.mark.parametrize("seed", range(2))
def test_every_way_in_gives_the_plain_rows_values_and_verdicts(model, verdicts, tmp_path, seed):
    for_events = seed % 2 == 0
    options = () if for_events else (EVENT_TIMES + TABLE_TIMES, (float, "${:,.2f}".format))
    plain, spelled = plain_and_spelled(seed, *options)
    expected, data_hash = one_by_one(model, plain), history_of(write_files(tmp_path, plain)[0]).data_hash
    assert len({verdict["score"] for verdict in expected}) > 3
    for path in write_files(tmp_path, spelled):
        assert history_of(path).data_hash == data_hash, path.name
        assert verdicts(model, path) == expected, path.name
        for reader in (model, None):
            batches = read_messages(Source(path), reader, columns=["risk"])
            assert one_by_one(model, [value for batch in batches for value in batch.values]) == expected
    if for_events:
        assert one_by_one(model, spelled) == expected
        assert one_by_one(model, map(as_avro, spelled)) == expected


@pytest.mark.parametrize(
    ("name", "cell"),
    [("amount", "1_000"), ("amount", "NA"), ("risk", "1_0"), ("card", " "), ("location", "\\N")],
)
def test_a_wrong_cell_is_a_bad_row_everywhere(model, verdicts, tmp_path, name, cell):
    rows = plain_and_spelled(0)[0]
    rows[7][name] = cell if name != "card" else None
    for path in write_files(tmp_path, rows):
        assert (history_of(path).bad_rows, len(verdicts(model, path))) == (1, ROWS - 1), path.name


def test_json_that_starts_as_events_is_held_to_their_rules_in_training_too(
    model, verdicts, tmp_path, monkeypatch
):
    monkeypatch.setattr(opening, "BLOCK_BYTES", 4000)
    rows = plain_and_spelled(0)[0]
    rows[-1]["amount"], rows[-2]["time"] = "$5", "14.04.2026"
    path = write_files(tmp_path, rows)[2]
    assert list(history_of(path).events.ids) == [verdict["id"] for verdict in verdicts(model, path)]


@pytest.fixture(scope="module")
def model_of_payments(tmp_path_factory):
    path = write_table(tmp_path_factory.mktemp("payments"), [each.plain() for each in payments()])[0]
    return train(read_history(Source(path)), Settings(rounds=40, alert_rate=0.2))


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_means_what_the_plain_rows_do_by_every_way_in(model_of_payments, verdicts, tmp_path, name):
    layout = LAYOUTS[name]
    rows = [layout.row(each) for each in payments()]
    plain = [each.plain() | layout.meaning(each) for each in payments()]
    expected = one_by_one(model_of_payments, plain)
    assert len({verdict["score"] for verdict in expected}) > 3
    values = model_of_payments._scorer.decode(list(map(msgspec.json.encode, plain))).transactions
    for path in write_table(tmp_path, rows):
        history = read_history(Source(path))
        assert (history.fields, history.columns.names) == (layout.fields, []), path.name
        model = msgspec.structs.replace(model_of_payments, fields=history.fields)
        batches = [list(read_messages(Source(path), reader)) for reader in (model, None)]
        for sent in batches:
            events = [value for batch in sent for value in batch.values]
            for found in history.events.transactions, model._scorer.decode(events).transactions:
                np.testing.assert_equal(vars(found), vars(values), path.name)
            assert [key for batch in sent for key in batch.keys] == [row["card"].encode() for row in plain]
        assert verdicts(model, path) == expected, path.name
    with suppress(*[] if layout.is_an_event else [EventError]):
        assert one_by_one(model, rows) == expected
    if layout.is_an_event:
        np.testing.assert_equal(
            vars(model._scorer.decode(list(map(msgspec.json.encode, rows))).transactions), vars(values)
        )
