"""Stored state and model files, changed at random, are refused plainly or score without a fault."""

import copy
import pickle
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest

from fraudscore.model import CardState, Scorer, load
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.cards import record_format
from fraudscore.model.secret import Secret
from fraudscore.model.storage.registry import Registry
from fraudscore.model.stored import digest, to_plain
from tests.formats.make_samples import SECRET
from tests.model.features.cards.test_changelog import matrix, passing_cards, restored

FORMATS = Path(__file__).parents[1] / "formats"
ENTRIES = [entry for folder in sorted(FORMATS.glob("v*/registry")) for entry in Registry(folder).entries()]
INTEGERS = [0, 1, -1, 2, 255, 256, 1280, 4096, 2**15 - 1, 2**31 - 1, -(2**31), 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1e308, -1e308, 5e-324, 3e38, np.nan, np.inf, -np.inf]


def with_odd_number(data, chance, dtype=None):
    dtype = np.dtype(dtype or chance.choice(["<i2", "<i4", "<i8", "<f4", "<f8"]))
    odd = np.array(chance.choice(FLOATS if dtype.kind == "f" else INTEGERS))
    at = chance.randrange(max(len(data) // dtype.itemsize, 1)) * dtype.itemsize
    with np.errstate(over="ignore"):
        return bytes(data[:at]) + odd.astype(dtype).tobytes() + bytes(data[at + dtype.itemsize :])


def change_somewhere(parent, chance):
    """Walk down at random through dicts and lists, and spoil what is found."""
    key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    value = parent[key] = list(parent[key]) if isinstance(parent[key], tuple) else parent[key]
    if isinstance(value, dict) and "dtype" in value and chance.random() < 0.3:
        shape = [max(size + chance.choice([0, -1, 1, -size]), 0) for size in value["shape"]]
        shape = chance.choice([shape, shape, shape[1:], [*shape, 1]])
        array = np.resize(np.frombuffer(value["data"], value["dtype"]), shape)
        value |= {"shape": shape, "data": array.tobytes()}
    elif isinstance(value, dict) and "dtype" in value:
        value["data"] = with_odd_number(value["data"], chance, value["dtype"])
    elif isinstance(value, dict | list) and value and chance.random() < 0.9:
        change_somewhere(value, chance)
    elif isinstance(value, bytes):
        parent[key] = with_odd_number(value, chance)
    elif chance.random() < 0.15:
        del parent[key]
    else:
        parent[key] = chance.choice({int: INTEGERS, float: FLOATS}.get(type(value), ["", "{", None, [], {}]))


@pytest.mark.parametrize("sealed", [False, True])
def test_changed_card_state(sealed):
    chance, secret, refused = random.Random(1), Secret.for_writing(), 0
    records = msgspec.msgpack.decode((FORMATS / "v1/card-state.msgpack").read_bytes())
    scorer = Scorer(ENTRIES[0].load())
    own = scorer.decode((FORMATS / "v1/1-events.jsonl").read_bytes().splitlines())
    others = passing_cards(4200, 400)
    for _ in range(400):
        changed, at = list(records), chance.randrange(len(records))
        key, value = records[at]
        if sealed:
            plain = msgspec.msgpack.decode(msgspec.msgpack.encode(record_format.decode(key, value, None)))
            change_somewhere(plain, chance)
            value = record_format.encode(key, plain, secret)
        else:
            cut = chance.choice([64, 400, len(value)])
            value = with_odd_number(value[:cut], chance) + value[cut:]
        changed[at] = (key if chance.random() < 0.97 else b"cards/%d" % chance.choice(INTEGERS), value)
        try:
            state = restored(changed)
        except FraudscoreError:
            refused += 1
            continue
        assert scorer.score(own, state.admit(own)).json_lines().count(b"\n") == len(own)
        assert len(matrix(state, others)) == len(others)
        assert state.changes()
    assert 40 < refused < 360


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.path.parents[2].name}-{entry.number}")
def test_a_changed_model_under_a_right_checksum(entry, tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUDSCORE_SECRET", SECRET)
    chance, whole, scored = random.Random(entry.number), to_plain(entry.load()), 0
    lines = (entry.path.parents[2] / f"{entry.number}-events.jsonl").read_bytes().splitlines()
    for _ in range(150):
        content = copy.deepcopy(whole)
        change_somewhere(chance.choice([content, content["kind"], content["detector"]]), chance)
        stored = {"format": "fraudscore model", "format_version": 2, "checksum": digest(content)}
        (tmp_path / "model").write_bytes(pickle.dumps(stored | {"model": content}))
        try:
            scorer = Scorer(load(tmp_path / "model"))
        except FraudscoreError:
            continue
        events = scorer.decode(lines)
        verdicts = scorer.score(events, CardState().admit(events) if scorer.model.kind.keeps_cards else None)
        assert verdicts.json_lines().count(b"\n") == len(verdicts)
        assert {*verdicts.rows.tolist(), *events.problems} == set(range(len(lines)))
        assert not np.isnan(verdicts.scores).any()
        scored += 1
    assert scored
