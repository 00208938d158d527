from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec import structs

from fraudscore.files import Source, read_table
from fraudscore.model import FraudscoreError
from fraudscore.model.decision.rules_file import read_rules
from fraudscore.trainer import read_history

CODES = dict.fromkeys(["TX_ID", "id", "cc_num", "merchant", "mcc", "store"], str)
LOADERS = {
    "pandas": lambda path: pd.read_csv(path, dtype=CODES),
    "polars": lambda path: pl.read_csv(path, infer_schema=False),
}


@pytest.mark.parametrize("library", LOADERS)
@pytest.mark.parametrize("kind", ["transaction", "features", "summary"])
def test_a_frame_gives_what_its_file_gives(samples, verdicts, library, kind):
    (source, model, _), load = samples[kind], LOADERS[library]
    sides = {name: load(path) for name in ("locations", "rates") if (path := getattr(source, name))}
    frame = load(source.data)
    assert read_history(replace(source, data=frame, **sides)).data_hash == read_history(source).data_hash

    scored, expected = model.score(frame), verdicts(model, source.data)
    assert type(scored) is type(frame)
    for name in "id", "verdict", "score":
        assert list(scored[name]) == [verdict[name] for verdict in expected]
    assert [[(each["feature"], each["text"]) for each in reasons] for reasons in scored["reasons"]] == [
        [(each["feature"], each["text"]) for each in verdict["reasons"]] for verdict in expected
    ]


def test_pandas_keeps_its_index_whatever_the_order(samples):
    source, model, _ = samples["transaction"]
    frame = LOADERS["pandas"](source.data).astype({"channel": "category", "age": "Int64"})
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], utc=True)
    expected = model.score(str(source.data))["score"].to_list()
    scored = model.score(frame.set_index("TX_ID").iloc[::-1])
    assert scored.index.tolist() == scored["id"].tolist() == frame["TX_ID"].tolist()[::-1]
    assert scored["score"].tolist() == expected[::-1]
    assert model.score(frame[300:], warm=frame[:300])["score"].tolist() == expected[300:]
    assert model.score(frame[:0]).shape == (0, scored.shape[1])


@pytest.mark.parametrize("bad", [[2], [0, 1, 2, 3]])
def test_a_bad_row_raises_or_is_kept_without_a_verdict(samples, bad):
    source, model, _ = samples["transaction"]
    frame = LOADERS["pandas"](source.data)[:4]
    frame.loc[bad, "amt"] = np.nan
    with pytest.raises(FraudscoreError, match=f"the frame, row {bad[0]}: column 'amt' is empty"):
        model.score(frame)
    kept = model.score(frame, bad_rows="keep")
    assert kept["error"].dropna().index.tolist() == kept.index[kept["verdict"].isna()].tolist() == bad
    assert kept["score"].dropna().tolist() == model.score(frame.drop(bad))["score"].tolist()


def test_paths_may_be_strings_and_labels_a_frame(samples):
    source = samples["features"][0]
    frame = LOADERS["polars"](source.data)
    options = {"rates": str(source.rates), "categories": ["mcc"]}
    listed = read_history(Source(frame.drop("Class"), labels=frame.select("id", "Class"), **options))
    assert listed.labels.tolist() == read_history(Source(str(source.data), **options)).labels.tolist()


def test_history_is_read_from_a_bare_path_or_frame(samples):
    source, model, _ = samples["summary"]
    expected = read_history(source, model).data_hash
    assert read_history(str(source.data), model).data_hash == expected
    assert read_history(LOADERS["pandas"](source.data), model).data_hash == expected


def test_pandas_columns_of_objects_keep_their_values():
    columns = {
        "id": ["A", 10**20],
        "x": [Decimal("1.5"), None],
        "day": [date(2026, 3, 14), pd.NaT],
        7: [1, pd.NA],
    }
    assert read_table(pd.DataFrame(columns)).rows() == [
        ("A", 1.5, "2026-03-14", 1),
        (str(10**20), None, None, None),
    ]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ([{"id": 1}], {}, "not a list"),
        (pd.Series([1]), {}, "not a Series"),
        (pl.DataFrame({"id": [1]}), {}, "the frame lacks the model's columns"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "more than one column"),
        ("absent.csv", {}, "No such file"),
        ("absent.csv", {"bad_rows": "skip"}, "bad_rows is"),
        ("absent.csv", {"field": {}}, "not one of the options"),
    ],
)
def test_mistakes_are_named(samples, given, options, message):
    with pytest.raises(FraudscoreError, match=message):
        samples["features"][1].score(given, **options)


def test_rules_that_only_watch_are_named_on_their_own_rows(samples, verdicts, tmp_path):
    source, model, _ = samples["transaction"]
    (tmp_path / "rules.toml").write_text(
        '[[rule]]\nname = "web"\nverdict = "fraud"\nshadow = true\nwhen.channel.in = ["web"]\n'
    )
    rules = read_rules(tmp_path / "rules.toml")
    model = structs.replace(model, policy=structs.replace(model.policy, rules=rules))
    expected = [verdict.get("shadow_rules") for verdict in verdicts(model, source.data)]
    assert model.score(source.data)["shadow_rules"].to_list() == expected
    assert {str(each) for each in expected} == {"None", "['web']"}
