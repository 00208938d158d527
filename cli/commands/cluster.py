from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl

from fraudscore.cli.options.data import Data, FileOptions
from fraudscore.cli.options.groups import expand
from fraudscore.cli.options.output import Json
from fraudscore.cli.options.output_check import check_output
lazy from fraudscore.cli.views.model import as_json, as_lines
lazy from fraudscore.cli.views.tables import as_table
lazy from fraudscore.model.atomic import replacing
lazy from fraudscore.model.errors import UsageError
lazy from fraudscore.trainer.clusters.methods import check_clusterer, cluster_points
lazy from fraudscore.trainer.evaluation.table_clusters import judge, read_points

SHOWN_CLUSTERS = 100


@expand
def command(
    data: Data,
    k: Annotated[int, typer.Option("--k", min=1, metavar="N", help="How many clusters.")],
    files: FileOptions,
    clusterer: Annotated[
        str, typer.Option(metavar="NAME", help="mst, kmeans, average, kmedoids or gmm.")
    ] = "kmeans",
    standardise: Annotated[bool, typer.Option(help="Scale each column to variance 1.")] = False,
    log: Annotated[bool, typer.Option("--log", help="Take log(1 + x) of each column.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds all sampling.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write each row's number, from 0, and cluster.")
    ] = None,
    json: Json = False,
) -> None:
    """Cluster the rows of a numeric table. With a label column, give purity and entropy."""
    check_clusterer(clusterer)
    check_output(out, [data])
    points = read_points(files.source(data), standardise=standardise, logarithm=log)
    if k > len(points.coordinates):
        raise UsageError(f"--k is {k:,}, but there are only {len(points.coordinates):,} rows")
    clusters = cluster_points(points.coordinates, clusterer, k, seed)
    if out:
        with replacing(out) as file:
            pl.DataFrame({"row": points.rows, "cluster": clusters}).write_csv(file)
    facts: dict[str, Any] = {"clusterer": clusterer, "k": int(clusters.max()) + 1, "rows": len(clusters)}
    facts |= judge(clusters, points.labels)
    if json:
        print(as_json(facts))
        return
    largest = sorted(facts.pop("clusters"), key=lambda cluster: -cluster["rows"])
    more = f"\nand {len(largest) - SHOWN_CLUSTERS:,} smaller ones" if len(largest) > SHOWN_CLUSTERS else ""
    print(f"{as_lines(facts)}\n\n{as_table(largest[:SHOWN_CLUSTERS])}{more}")
