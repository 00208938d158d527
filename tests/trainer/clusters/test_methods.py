import json

import numpy as np
import polars as pl
import pytest

from fraudscore.files import Source
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.locations import Locations
from fraudscore.trainer.clusters import methods as clusterers
from fraudscore.trainer.clusters.methods import CLUSTERERS, cluster_locations, cluster_points
from fraudscore.trainer.evaluation.table_clusters import judge, read_points

TOWNS = np.arange(90) % 3
NOISE = np.random.default_rng(0).normal(size=(90, 2))
POINTS = np.array([[0, 0], [40, 0], [0, 60]])[TOWNS] + NOISE


@pytest.mark.parametrize("name", CLUSTERERS)
class TestEachClusterer:
    @pytest.mark.parametrize("scale", [1e-9, 1, 1e200])
    def test_finds_towns_in_any_unit(self, name, scale):
        assert (cluster_points(POINTS * scale, name, 3, seed=0) == TOWNS).all()

    def test_keeps_a_town_on_the_date_line_together(self, name):
        degrees = np.array([[-17, 180], [-17, 170], [10, -170]])[TOWNS] + NOISE / 10
        degrees[:, 1] = (degrees[:, 1] + 180) % 360 - 180
        locations = Locations(tuple(map(str, range(90))), degrees, geographic=True)
        assert (cluster_locations(locations, name, 3, seed=0) == TOWNS).all()

    def test_takes_repeated_points_and_any_k(self, name):
        points = np.array([[0.0, 0], [5, 5], [0, 0], [5, 5]])
        assert cluster_points(points, name, 1, 0).tolist() == [0, 0, 0, 0]
        assert cluster_points(points, name, 2, 0).tolist() == [0, 1, 0, 1]
        with pytest.raises(UsageError, match="--k is 5"):
            cluster_points(points, name, 5, 0)


@pytest.mark.parametrize("name", CLUSTERERS[1:])
def test_points_outside_the_sample_join_its_clusters(name, monkeypatch):
    monkeypatch.setitem(clusterers._METHODS, name, (clusterers._METHODS[name][0], 30))
    assert (cluster_points(POINTS, name, 3, seed=0) == TOWNS).all()


def test_purity_and_entropy_are_over_the_labelled_rows():
    found = judge(np.array([0, 0, 0, 0, 1, 1, 1, 2]), pl.Series(["a", "b", "a", "b", "c", "c", None, None]))
    assert (found["purity"], found["entropy"]) == pytest.approx((4 / 6, 4 / 6))
    assert [list(cluster.values()) for cluster in found["clusters"]] == [
        [0, 4, "a", 0.5, 1],
        [1, 3, "c", 1, 0],
        [2, 1, None, None, None],
    ]


def points_in(tmp_path, text, **options):
    (tmp_path / "table.csv").write_text(text)
    return read_points(Source(tmp_path / "table.csv", **options), standardise=False, logarithm=False)


def test_labels_ids_and_text_are_not_coordinates(tmp_path):
    points = points_in(tmp_path, "id,a,b,note,class\n1,1,7,x,3\n2,,8,y,4\n3,3,9,z,3\n", ignore=["b"])
    assert (points.coordinates.tolist(), points.labels.to_list()) == ([[-1], [0], [1]], ["3", "4", "3"])
    assert points_in(tmp_path, "1,5,0\n2,6,1\n").labels.to_list() == ["0", "1"]
    places = points_in(tmp_path, "shop,latitude,longitude\nweb,,\ncafe,0,0\n")
    assert (places.rows.tolist(), places.coordinates.tolist()) == ([1], [[1, 0, 0]])
    with pytest.raises(FraudscoreError, match="has no column 'kind'"):
        points_in(tmp_path, "a,b\n1,2\n", fields={"label": "kind"})


def test_the_command(fraudscore, tmp_path):
    pl.DataFrame(POINTS, ["a", "b"]).with_columns(town=TOWNS).write_csv(tmp_path / "towns.csv")
    options = ["cluster", "towns.csv", "--k", 3, "--field", "label=town", "--clusterer", "mst"]
    found = json.loads(fraudscore(*options, "--json", "--out", "out.csv", cwd=tmp_path).stdout)
    assert (found["purity"], found["entropy"], found["k"]) == (1, 0, 3)
    assert pl.read_csv(tmp_path / "out.csv")["cluster"].to_list() == TOWNS.tolist()
    assert "purity" in fraudscore(*options, cwd=tmp_path).stdout
