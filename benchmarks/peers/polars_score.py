"""Scores a table of features with Polars and XGBoost, and writes verdicts as JSON lines.

Arguments: MODEL BOOSTER TABLE
"""

import sys

# XGBoost imports these where they are installed, which takes a second, and this script needs neither.
sys.modules["sklearn"] = sys.modules["pandas"] = None  # type: ignore[assignment]

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
import xgboost  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

from benchmarks.peers.exported import MOST_REASONS, Exported  # noqa: E402


def reasons_of(model: Exported, matrix: NDArray[np.float64], alerts: NDArray[np.intp]) -> pl.DataFrame:
    """Looked up in the folded curves, which is many times faster than XGBoost's own contributions."""
    values = matrix[alerts]
    parts = np.column_stack(
        [np.take(c.values, np.searchsorted(c.edges, x)) for c, x in zip(model.curves, values.T, strict=True)]
    )
    best = np.argsort(np.where(parts == 0, np.inf, -parts), axis=1, kind="stable")[:, :MOST_REASONS]
    flat = pl.DataFrame(
        {
            "row": np.repeat(alerts, best.shape[1]).astype(np.uint32),
            "feature": pl.Series([curve.name for curve in model.curves]).gather(best.ravel()),
            "value": np.take_along_axis(values, best, axis=1).ravel(),
            "contribution": np.take_along_axis(parts, best, axis=1).ravel(),
        }
    )
    kept = flat.filter((pl.col("contribution") > 0) | pl.col("row").is_first_distinct())
    kept = kept.with_columns(text=pl.format("{} is {}", "feature", pl.col("value").round_sig_figs(3)))
    return kept.group_by("row").agg(reasons=pl.struct("feature", "value", "contribution", "text"))


def main(model_path: str, booster_path: str, table_path: str) -> None:
    model = Exported.read(model_path)
    table = pl.read_parquet(table_path) if table_path.endswith(".parquet") else pl.read_csv(table_path)
    matrix = table.select(curve.name for curve in model.curves).to_numpy(order="c")
    if np.isinf(matrix).any() or table["id"].has_nulls():
        sys.exit("the table has bad rows")
    scores = xgboost.Booster(model_file=booster_path).inplace_predict(matrix)
    reasons = reasons_of(model, matrix, np.flatnonzero(scores > model.threshold))
    verdicts = pl.DataFrame({"id": table["id"], "score": scores}).with_row_index("row")
    verdicts.join(reasons, on="row", how="left", maintain_order="left").select(
        "id",
        verdict=pl.when(pl.col("reasons").is_null()).then(pl.lit("not_fraud")).otherwise(pl.lit("fraud")),
        score="score",
        model=pl.lit(model.hash),
        reasons=pl.col("reasons").fill_null([]),
    ).write_ndjson(sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
