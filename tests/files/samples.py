"""A small simulated file of each kind, with the names and oddities of a real export."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudscore.trainer.dataset.history import Source

ROWS = 400
SHOPS = ["cafe", "gym", "bar", "Book Shop", "0042"]


def write_samples(folder):
    random = np.random.default_rng(0)
    fraud = random.random(ROWS) < 0.2
    ids = [f"{row:05}" for row in range(ROWS)]
    amounts = np.round(random.gamma(2, 20, ROWS) * (1 + 20 * fraud), 2)
    channel = np.where(random.random(ROWS) < 0.2 + 0.6 * fraud, "web", "till")
    mcc = np.where(random.random(ROWS) < 0.1 + 0.7 * fraud, "0742", "5411")
    currency = random.choice(["EUR", "JPY"], ROWS)
    spend = np.round(random.gamma(1, 9, (ROWS, 5)) * (random.random((ROWS, 5)) < 0.6), 2)
    spend[:, 1] += 30 * fraud
    tables = {
        "locations": {
            "store": SHOPS,
            "lat": [48.1, 48.2, 52.5, 52.4, 40.4],
            "lon": [11.5, 11.6, 13.4, 13.1, -3.7],
        },
        "rates": {"currency": ["EUR", "JPY"], "rate": [1.0, 0.006]},
        "transaction": {
            "TX_ID": ids,
            "cc_num": [f"4111111111111111{card:03}" for card in random.integers(0, 30, ROWS)],
            "timestamp": [
                str(datetime(2026, 3, 1) + timedelta(hours=3 * row, seconds=row)) for row in range(ROWS)
            ],
            "merchant": random.choice(SHOPS, ROWS),
            "amt": amounts,
            "ccy": currency,
            "channel": channel,
            "mcc": mcc,
            "age": pl.Series(
                np.where(random.random(ROWS) < 0.1, np.nan, random.integers(1, 900, ROWS))
            ).fill_nan(None),
            "is_fraud": fraud,
        },
        "features": {
            "id": ids,
            "V1": pl.Series(np.where(random.random(ROWS) < 0.1, np.nan, random.normal(fraud))).fill_nan(None),
            "Amount": amounts / 10,
            "currency": currency,
            "channel": channel,
            "mcc": mcc,
            "Class": fraud.astype(int),
        },
        "summary": {
            "id": ids,
            **dict(zip(SHOPS, spend.T, strict=True)),
            "label": np.where(fraud, "fraud", "clean"),
        },
    }
    paths = {name: folder / f"{name}.csv" for name in tables}
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(paths[name])
    coded = {"rates": paths["rates"], "categories": ["mcc"]}
    return {
        "transaction": Source(paths["transaction"], paths["locations"], numeric=["age"], **coded),
        "features": Source(paths["features"], **coded),
        "summary": Source(paths["summary"], paths["locations"]),
    }
