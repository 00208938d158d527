"""Small simulated tables, and models of them."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from fraudscore.model.storage.model_file import load, save
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.fitting.challengers.catalogue import fit_challenger
from fraudscore.trainer.fitting.training import train
from fraudscore.trainer.settings import Settings

RULES = '[[rule]]\nname = "large"\nverdict = "fraud"\nwhen.signal = { above = 3.5 }\n'
UNSUPERVISED = {
    "pca": {"components": "1"},
    "kernel-pca": {"components": "1", "gamma": "0.02"},
    "dictionary": {"sample": "400"},
}


def table(count=600, seed=0, fraud_share=0.04):
    """Four numbers follow one hidden factor, except that in a fraud `signal` is far above it."""
    random = np.random.default_rng(seed)
    fraud = random.permutation(count) < fraud_share * count
    signal, first, second, third = random.normal(size=count) + random.normal(0, 0.2, (4, count))
    columns = {
        "id": [f"e{row}" for row in range(count)],
        "first": first * 1000,
        "signal": signal + 7 * fraud,
        "second": second,
        "third": np.where(random.random(count) < 0.03, np.nan, third),
        "channel": random.choice(["web", "shop"], count, p=[0.9, 0.1]),
        "label": fraud.astype(int),
    }
    return pl.DataFrame(columns).fill_nan(None)


def events(frame):
    return [{"id": row.pop("id"), "features": row} for row in frame.drop("label").to_dicts()]


def encoded(frame):
    return [json.dumps(event).encode() for event in events(frame)]


def history_of(frame, model=None):
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder, "table.parquet"))
        return read_history(Source(path), model)


def trained(name, **settings):
    """A model that has been through its file."""
    with tempfile.TemporaryDirectory() as folder:
        if name == "rules":
            settings["rules"] = Path(folder, "rules.toml")
            settings["rules"].write_text(RULES)
        elif name in UNSUPERVISED:
            settings |= {"alert_rate": 0.04, "params": {"trim": "0.05"} | UNSUPERVISED[name]}
        save(train(history_of(table()), Settings(detector=name, **settings)), Path(folder, "model"))
        return load(Path(folder, "model"))


model_of = cache(trained)


def blobs(count=300, seed=0, width=5):
    """Two classes that overlap."""
    random = np.random.default_rng(seed)
    labels = (random.random(count) < 0.35).astype(np.int8)
    return random.normal(size=(count, width)) * random.uniform(0.5, 2, width) + labels[:, None], labels


def fitted(name, matrix, labels, categorical=(), settings=None, **params):
    params = {key: str(value) for key, value in params.items()}
    settings = Settings(detector=name, params=params, **settings or {})
    return fit_challenger(matrix, labels, settings, [""] * matrix.shape[1], categorical)
