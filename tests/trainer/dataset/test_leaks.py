import numpy as np
import polars as pl
import pytest

from fraudscore.trainer.dataset.history import Source, read_history

ROWS = 2000
RANDOM = np.random.default_rng(0)
FRAUD, DRAW, AMOUNT = RANDOM.random(ROWS) < 0.06, RANDOM.random(ROWS), RANDOM.gamma(2, 20, ROWS).round(2)
SOME, REFUNDED = FRAUD & (DRAW < 0.3), ~FRAUD & (DRAW < 0.03)

LEAKS = {
    "status": np.select([FRAUD, REFUNDED], ["charged_back", "refunded"], "settled"),
    "state": np.select([SOME, REFUNDED], ["C", "R"], "S"),
    "stage": np.select([SOME | (DRAW < 0.005), REFUNDED], ["disputed", "refunded"], "paid"),
    "note": np.where(SOME, np.where(DRAW < 0.1, "10.4", "4837a"), ""),
    "dispute_reason": np.where(SOME | REFUNDED, "not received", ""),
    "amount_refunded": np.where(FRAUD | REFUNDED, AMOUNT, 0),
    "fee": np.where(SOME, 15, 0),
    "closed": np.where(SOME, 1.7e9 + AMOUNT, np.nan),
    "settled_after": np.where(FRAUD, np.nan, DRAW),
    "net": np.where(FRAUD, 0, AMOUNT),
}
HONEST = {
    "risk": np.where(FRAUD, 70 + DRAW * 30, DRAW * 70).round(),
    "channel": np.select([FRAUD | (DRAW < 0.01), DRAW < 0.5], ["keyed", "chip"], "tap"),
    "prior_disputes": ((FRAUD & (DRAW < 0.6)) | REFUNDED).astype(int),
    "device_age": np.where((FRAUD & (DRAW < 0.6)) | (DRAW < 0.1), np.nan, AMOUNT),
    "shop_type": np.where(SOME, "gift cards", np.char.add("type ", (DRAW * 12).astype(int).astype(str))),
}


@pytest.fixture
def read(tmp_path):
    def read(labelled=True, **options):
        table = pl.DataFrame({"id": range(ROWS), **LEAKS, **HONEST, "label": FRAUD}).fill_nan(None)
        table.drop([] if labelled else ["label"]).write_csv(tmp_path / "a.csv")
        table.filter("label").select("id").write_csv(tmp_path / "frauds.csv")
        labels = [] if labelled else [tmp_path / "frauds.csv"]
        return read_history(Source(tmp_path / "a.csv", labels=labels, **options))

    return read


@pytest.mark.parametrize("labelled", [True, False])
def test_columns_filled_in_afterwards_go_and_strong_ones_stay(read, labelled):
    history = read(labelled)
    assert set(history.columns.names) == set(HONEST)
    assert (
        history.events.numbers[:, history.columns.numeric.index("risk")].tolist() == HONEST["risk"].tolist()
    )
    reasons = [each.text for each in history.findings if each.name == "leak"]
    assert any(
        "'fee'" in text and f"in {SOME.sum()} of {FRAUD.sum()} frauds and 0 of" in text for text in reasons
    )


def test_a_column_that_is_named_stays_with_a_warning(read):
    history = read(categories=["status"], numeric=["fee"])
    assert set(history.columns.names) == {*HONEST, "status", "fee"}
    assert any(each.warning and "--ignore status" in each.text for each in history.findings)
