import numpy as np
import pytest

from fraudscore.model.storage.model_file import save
from fraudscore.trainer import Settings, Source, read_history, train


def test_the_exported_trees_give_the_products_scores_and_reasons(tmp_path):
    pytest.importorskip("xgboost", reason="the `peers` dependency group is not installed")
    from benchmarks.inputs.models import export
    from benchmarks.peers.exported import Exported

    random = np.random.default_rng(0)
    matrix = random.normal(size=(1000, 3))
    table = np.column_stack([matrix, matrix[:, 0] * matrix[:, 1] > 0.5])
    np.savetxt(tmp_path / "rows.csv", table, "%g", ",", header="a,b,c,label", comments="")
    model = train(read_history(Source(tmp_path / "rows.csv")), Settings(depth=3))
    save(model, tmp_path / "model")
    exported = Exported.read(export(tmp_path / "model"))
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    assert exported.roots
    np.testing.assert_allclose(
        list(map(exported.contributions, matrix.tolist())), model.detector.contributions(matrix), atol=1e-9
    )
    np.testing.assert_allclose(
        [exported.verdict(1, row).score for row in matrix.tolist()], model.predict(matrix)
    )
