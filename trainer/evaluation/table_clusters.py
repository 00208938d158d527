"""Clustering the rows of any numeric table, and judging the clusters by a column of classes."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fraudscore.files import (
    Header,
    Source,
    as_text,
    find_roles,
    is_geographic,
    listed,
    name_of,
    read_table,
    unnamed,
)
from fraudscore.model.arrays import Floats, Ints
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.features.transaction.places import unit_vectors
from fraudscore.trainer.fitting.challengers.sample import fit_scaling

log = logging.getLogger(__name__)

ROLES = ("label", "id", "latitude", "longitude")


@dataclass(frozen=True)
class Points:
    rows: Ints  # in the table
    coordinates: Floats
    labels: pl.Series | None  # any classes, with null for a row that has none


def read_points(source: Source, *, standardise: bool, logarithm: bool) -> Points:
    """The numeric columns, with the mean for an empty cell. Latitude and longitude alone lie on a sphere."""
    if unknown := [role for role in source.fields if role not in ROLES]:
        raise UsageError(
            f"--field: cluster has no use for {listed(unknown)}; its roles are {', '.join(ROLES)}"
        )
    frame, place = read_table(source.data, source.spelling), name_of(source.data)
    header = Header(frame.columns)
    for name in (*source.ignore, *filter(None, source.fields.values())):
        if header.find(name) is None:
            raise FraudscoreError(f"{place} has no column {name!r}, only {header}")
    ignored = set(map(header.find, source.ignore))
    header = Header(name for name in frame.columns if name not in ignored)
    roles = find_roles(
        header, [role for role in ROLES if source.fields.get(role) != ""], place, [source.fields]
    )
    # As in training, a file without a header may end each row with its label.
    last = unnamed(frame.width - 1)
    if (
        "label" not in {*roles, *source.fields}
        and last in header.names
        and set(frame[last].unique()) == {0, 1}
    ):
        roles["label"] = last
    others = [name for name in header.names if name not in (roles.get("label"), roles.get("id"))]
    numeric = [name for name in others if frame[name].dtype.is_numeric()]
    if not numeric:
        raise FraudscoreError(f"{place} has no column of numbers to cluster by")
    log.info("%s: %s rows", place, f"{len(frame):,}")
    log.info("label: %s", listed([roles["label"]]) if "label" in roles else "none")
    log.info("numbers: %s", listed(numeric))
    if left_out := [name for name in others if name not in numeric]:
        log.info("left out, as text or ids: %s", listed(left_out))

    labels = as_text(frame[roles["label"]]) if "label" in roles else None
    degrees = [roles.get("latitude", ""), roles.get("longitude", "")]
    if set(numeric) == set(degrees) and is_geographic(degrees[0]):
        return _on_sphere(frame.select(degrees).to_numpy(), labels, place)
    matrix = frame.select(numeric).to_numpy()
    scaling = fit_scaling(matrix, (), standardise=standardise, log=logarithm)
    return Points(np.arange(len(matrix)), scaling.apply(matrix), labels)


def _on_sphere(degrees: Floats, labels: pl.Series | None, place: str) -> Points:
    """Places without coordinates, such as online shops, are left out: the mean would be a place too."""
    if len(wrong := np.flatnonzero((np.abs(degrees) > (90, 360)).any(axis=1))):
        raise FraudscoreError(f"{place}, data row {wrong[0] + 1:,}: a coordinate is out of range")
    rows = np.flatnonzero(~np.isnan(degrees).any(axis=1))
    if len(rows) < len(degrees):
        log.info("left out, with no coordinates: %s rows", f"{len(degrees) - len(rows):,}")
    return Points(rows, unit_vectors(degrees[rows]), None if labels is None else labels[rows])


def judge(clusters: Ints, labels: pl.Series | None) -> dict[str, Any]:
    """Each cluster's size and, over the labelled rows, its commonest class, purity and entropy.

    Purity is the share of rows in their cluster's commonest class. Entropy is that of the classes within
    a cluster, in bits. For the whole table both are means, weighted by size.
    """
    sizes = pl.DataFrame({"rows": np.bincount(clusters)}).with_row_index("cluster")
    if labels is None or not labels.count():
        return {"purity": None, "entropy": None, "clusters": sizes.to_dicts()}
    count = pl.col("len")
    each = (
        pl.DataFrame({"cluster": clusters.astype(np.uint32), "label": labels})
        .drop_nulls()
        .group_by("cluster", "label")
        .len()
        .sort("cluster", "len", "label", descending=[False, True, False])
        .group_by("cluster", maintain_order=True)
        .agg(
            pl.col("label").first(),
            purity=count.max() / count.sum(),
            entropy=count.entropy(base=2).abs(),
            labelled=count.sum(),
        )
    )
    means = {name: float(np.average(each[name], weights=each["labelled"])) for name in ("purity", "entropy")}
    table = sizes.join(each.drop("labelled"), on="cluster", how="left", maintain_order="left")
    return means | {"clusters": table.to_dicts()}
