"""Whole commands: how fast they start, and what they take on large inputs."""

from collections.abc import Iterator
from dataclasses import replace
from math import log
from pathlib import Path

import polars as pl

from benchmarks.backlog import follow
from benchmarks.contenders import WORKER
from benchmarks.figures import Figure
from benchmarks.inputs.tables import map_of, table, table_model
from benchmarks.processes import Usage, fraudscore, repeated, run, running, text_of
from benchmarks.workbench import Workbench
from fraudscore.trainer.simulation.payments import Scenario, simulate


def start_up(bench: Workbench) -> Iterator[Figure]:
    yield replace(repeated("--help", fraudscore("--help"), 7)[0], at_most=0.3)
    score = fraudscore("score", table_model(bench, 500), table(bench, 1000, "csv"))
    run(score)
    yield replace(repeated("score, 1,000 rows", score, 5)[0], at_most=1)
    # Numba then prints a line for each kernel that it loads or saves.
    traced = text_of(["env", "NUMBA_DEBUG_CACHE=1", *score])
    if "data loaded" not in traced:
        raise RuntimeError("Numba did not report on its cache")
    yield Figure("kernels compiled after the first run", [traced.count("data saved")], "", at_most=0)


def demo(bench: Workbench) -> Iterator[Figure]:
    command = ["env", f"NUMBA_CACHE_DIR={bench.scratch / 'kernels'}", *fraudscore("demo")]
    yield Figure("the first run, which compiles", [run(command).seconds], "s", at_most=30)
    yield Figure("the second run", [run(command).seconds], "s")


def clustering(bench: Workbench) -> Iterator[Figure]:
    """All of `train`, on so few transactions that the map is nearly all of the work."""
    history = bench.scratch / "few.parquet"
    few = simulate(Scenario(5000, locations=500)).transactions
    few.with_columns(pl.col("location").rank("dense")).write_parquet(history)

    def train(locations: int) -> Usage:
        settings = ("--clusterer", "mst", "--k", 20, "--rounds", 1, "--out", bench.scratch / "map.joblib")
        return run(fraudscore("train", history, "--locations", map_of(bench, locations), *settings))

    full = bench.sized(1_000_000, least=8000)
    start_up = min(train(1000).seconds for _ in range(2))
    quarter, whole = train(full // 4), train(full)
    yield Figure("train with 1,000 locations", [start_up], "s")
    yield Figure(f"train with {full // 4:,} locations", [quarter.seconds], "s")
    yield Figure(f"train with {full:,} locations", [whole.seconds], "s", at_most=20)
    yield Figure(f"train with {full:,} locations", [whole.peak_mb], "MB", at_most=2000)
    growth = (whole.seconds - start_up) / (quarter.seconds - start_up)
    yield Figure(
        "growth less start-up, over that of m log m", [growth / 4 * log(full / 4, full)], "x", at_most=1.25
    )


def measured(*arguments: object) -> Iterator[Figure]:
    usage = run(fraudscore(*arguments))
    yield Figure(str(arguments[0]), [usage.seconds], "s")
    yield Figure(str(arguments[0]), [usage.peak_mb], "MB")


def tenfold(bench: Workbench) -> Iterator[Figure]:
    """Each command with its defaults, on ten times the rows that `simulate` writes by default."""
    rows, folder = bench.sized(10 * Scenario.rows, least=100_000), bench.scratch / "tenfold"
    data, model, registry = folder / "transactions.csv", folder / "model.joblib", folder / "registry"
    history = (data, "--locations", folder / "locations.csv")
    yield from measured("simulate", folder, "--rows", rows)
    yield from measured("train", *history, "--out", model)
    yield from measured("inspect", model)
    yield from measured("evaluate", model, data)
    yield from measured("score", model, data)
    yield from measured("explain", model, pl.read_csv(data)["id"][-1], "--history", data)
    split = ("--train-from", "2026-02-15", "--train-days", 14, "--delay-days", 7, "--test-days", 7)
    yield from measured("backtest", *history, *split)
    yield from measured("retrain", *history, "--registry", registry)
    yield from measured("tune", registry, data, "--alert-rate", 0.01)
    yield from measured("registry", "list", registry)
    yield from _tenfold_on_kafka(bench, data, model, rows)
    yield from measured("cluster", table(bench, rows, "parquet", labels=True), "--k", 8)
    # Its detectors are meant for tables of about 10,000 rows.
    yield from measured("compare", table(bench, rows // 10, "parquet", labels=True))


def _tenfold_on_kafka(bench: Workbench, data: Path, model: Path, rows: int) -> Iterator[Figure]:
    kafka, broker = bench.kafka, ("--broker", bench.kafka.address)
    with kafka.topic(4) as topic, kafka.route(topic) as route:
        yield from measured("send", data, *broker, "--topic", topic)
        with running(WORKER.command(model, route)) as worker:
            commits = follow(kafka, route.group, [worker], rows)
        yield Figure("worker", [commits[-1].at - worker.started], "s")
        yield Figure("worker", [worker.peak_mb], "MB")
        yield from measured(
            "replay", model, *broker, "--input", topic, "--out", data.with_name("out.parquet")
        )
    with kafka.topic(4) as topic, kafka.route(topic) as route:
        letters = kafka.fill(topic, ((b"%d" % i, b"{}") for i in range(rows // 10)))
        with running(WORKER.command(model, route)) as worker:
            follow(kafka, route.group, [worker], letters)
        yield from measured("redrive", *broker, "--dead-letter", route.dead_letter, "--input", topic)
