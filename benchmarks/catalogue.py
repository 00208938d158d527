"""Every benchmark by name, in the order in which they run."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.figures import Figure
from benchmarks.inputs.summaries import Summaries
from benchmarks.suites import (
    accuracy,
    attacks,
    commands,
    entities,
    latency,
    lists,
    scoring,
    summaries,
    training,
    transactions,
)
from benchmarks.workbench import Workbench

Benchmark = Callable[[Workbench], Iterator[Figure]]


def _variation(shape: Summaries, events: int = 3_000_000, partitions: int = 4) -> Benchmark:
    return partial(summaries.variation, shape=shape, events=events, partitions=partitions)


BENCHMARKS: dict[str, Benchmark] = {
    "summaries": summaries.summaries,
    "latency": latency.latency,
    "training-200k": partial(training.simulated, rows=200_000, columns=32, peer_repeats=3),
    "cards-handbook": transactions.handbook,
    "cards-million": transactions.million_cards,
    "cards-features": transactions.handbook_features,
    "retrain": transactions.retrain,
    "cards-simulated": transactions.simulated,
    "cards-sparkov": transactions.sparkov,
    "entities": entities.entities,
    "two-workers": summaries.two_workers,
    "replay-and-send": summaries.replay_and_send,
    "training-ulb": training.ulb,
    "accuracy-sparkov": accuracy.sparkov,
    "accuracy-ulb": accuracy.ulb,
    "attacks": attacks.attacks,
    "classic": training.classic,
    "array-500": partial(scoring.array, stumps=500, rows=500_000),
    "array-small": partial(scoring.array, stumps=500, rows=2000),
    "one-event": scoring.one_event,
    "file-csv": partial(scoring.file, suffix="csv"),
    "file-parquet": partial(scoring.file, suffix="parquet"),
    "start-up": commands.start_up,
    "million-list": lists.million,
    "clustering": commands.clustering,
    "varied-decimal-5000-stumps": _variation(Summaries(decimal=True, stumps=5000), 2_500_000),
    "varied-1-partition-50-stumps": _variation(Summaries(stumps=50), partitions=1),
    "varied-64-partitions": _variation(Summaries(), partitions=64),
    "varied-bad-events": _variation(Summaries(bad_share=0.05)),
    "varied-300-dense": _variation(Summaries(locations=300, decimal=True), 800_000),
    "varied-300-sparse": _variation(Summaries(locations=300, sparse=True, decimal=True)),
    "demo": commands.demo,
    "training-2m": partial(training.simulated, rows=2_000_000, columns=64, peer_repeats=1),
    "tenfold": commands.tenfold,
}
