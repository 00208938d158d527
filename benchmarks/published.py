"""Known results on public data, reached through the command line. Exits with 1 if one is missed.

    FRAUDSCORE_DATASETS=FOLDER python -m benchmarks.published [PROTOCOL ...]

This file only prepares each protocol's table and reads the product's output.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

SAMPLES = 10


@dataclass(frozen=True)
class Figure:
    name: str
    known: float
    measured: float
    deviation: float | None = None
    exact: bool = False

    @classmethod
    def mean_of(cls, name: str, known: float, values: list[float]) -> Figure:
        return cls(f"{name}, mean of {len(values)}", known, fmean(values), stdev(values))

    @property
    def met(self) -> bool:
        """A share may fall short by 0.01, and a count by a tenth."""
        if self.exact:
            return self.measured == self.known
        return self.measured >= (0.9 * self.known if isinstance(self.known, int) else self.known - 0.01)

    def __str__(self) -> str:
        measured = str(self.measured) if isinstance(self.known, int) else f"{self.measured:.3f}"
        measured += "" if self.deviation is None else f" ± {self.deviation:.3f}"
        return f"{self.name:<74} {self.known:>6} {measured:>14}  {'ok' if self.met else 'MISSED'}"


def fraudscore(arguments: str) -> str:
    """Run a command in the scratch folder, which is the current one."""
    command = [sys.executable, "-m", "fraudscore.cli", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"fraudscore {arguments} failed:\n{done.stderr}")
    return done.stdout


def compared(arguments: str) -> dict[str, dict[str, Any]]:
    results = json.loads(fraudscore(f"compare {arguments} --split random --threshold 0.5 --json"))
    return {result["detector"]: result for result in results["detectors"]}


def standardised(table: pl.DataFrame) -> pl.DataFrame:
    columns = pl.exclude("Class")
    return table.with_columns((columns - columns.mean()) / columns.std(ddof=0))


def read_ulb(datasets: Path) -> pl.DataFrame:
    return pl.read_parquet(datasets / "ulb/creditcard.parquet")


def read_spambase(datasets: Path) -> pl.DataFrame:
    names = [*(f"v{column}" for column in range(57)), "label"]
    path = datasets / "spambase/spambase.data"
    return pl.read_csv(path, has_header=False, new_columns=names, infer_schema_length=None)


def ulb_stumps(datasets: Path) -> Iterator[Figure]:
    table = read_ulb(datasets).drop("Time")
    cut = int(0.7 * len(table))
    table[:cut].write_parquet("train.parquet")
    table[cut:].write_parquet("test.parquet")
    fraudscore("train train.parquet --out model")
    precision = json.loads(fraudscore("evaluate model test.parquet --json"))["average_precision"]
    for peer, known in (("XGBoost stumps", 0.788), ("LightGBM", 0.787), ("logistic regression", 0.705)):
        yield Figure(f"ULB: average precision of the default model, against {peer}", known, precision)


def ulb_reconstruction(datasets: Path) -> Iterator[Figure]:
    table = standardised(read_ulb(datasets))
    labels = table["Class"].to_numpy()
    rows, _ = train_test_split(np.arange(len(table)), test_size=0.33, random_state=2018, stratify=labels)
    table[rows].drop("Class").write_parquet("unlabelled.parquet")
    for detector, components, known in (("pca", 27, 264), ("dictionary", 28, 160), ("kernel-pca", 27, 74)):
        options = f"--detector {detector} --param components={components} --no-standardise"
        fraudscore(f"train unlabelled.parquet --out model {options}")
        verdicts = fraudscore("score model unlabelled.parquet").splitlines()
        scores = np.array([json.loads(verdict)["score"] for verdict in verdicts])
        caught = int(labels[rows][np.argsort(-scores)[:350]].sum())
        yield Figure(f"ULB: frauds in the top 350, {detector}", known, caught, exact=detector == "pca")


def ulb_svm(datasets: Path) -> Iterator[Figure]:
    """Default settings against the reproduced means, and a narrower kernel against the published sample."""
    table = read_ulb(datasets).select("V1", "V2", "Class")
    frauds, clean = table.filter(Class=1), table.filter(Class=0)
    for seed in range(SAMPLES):
        sampled = clean[np.random.default_rng(seed).choice(len(clean), len(frauds), replace=False)]
        pl.concat([frauds, sampled]).write_parquet(f"{seed}.parquet")
    for gamma, alone, boosted in (("", 0.819, 0.827), (" --param gamma=5", 0.817, 0.840)):
        options = f"--detector svm,boosted-svm --param rounds=18 --folds 5{gamma}"
        results = [compared(f"{seed}.parquet {options} --seed {seed}") for seed in range(SAMPLES)]
        for detector, known in (("svm", alone), ("boosted-svm", boosted)):
            accuracies = [result[detector]["accuracy"] for result in results]
            yield Figure.mean_of(f"ULB: accuracy, {detector}{gamma}", known, accuracies)


def spambase_folds(datasets: Path) -> Iterator[Figure]:
    read_spambase(datasets).write_parquet("spam.parquet")
    folds = "spam.parquet --log --folds 10 --param components=9"
    results = compared(f"{folds} --detector knn,window,kde,gmm --param neighbours=9 --param radius=5")
    for detector, known in (("knn", 0.934), ("window", 0.877), ("kde", 0.941)):
        yield Figure(f"Spambase: accuracy, {detector}", known, results[detector]["accuracy"])
    hard = compared(f"{folds} --detector gmm --param output=label")
    yield Figure("Spambase: accuracy, gmm's majority labels", 0.893, hard["gmm"]["accuracy"])
    yield Figure("Spambase: ROC AUC, gmm's mixture score", 0.941, results["gmm"]["roc_auc"])


def spambase_harmonic(datasets: Path) -> Iterator[Figure]:
    table = read_spambase(datasets)
    accuracies = []
    for seed in range(5):
        shown = pl.Series(np.random.default_rng(seed).permutation(len(table)) < len(table) // 10)
        table.with_columns(label=pl.when(shown).then("label")).write_parquet("few.parquet")
        table.filter(~shown).write_parquet("rest.parquet")
        fraudscore("train few.parquet --out model --detector harmonic --log")
        accuracies.append(json.loads(fraudscore("evaluate model rest.parquet --json"))["accuracy"])
    yield Figure.mean_of("Spambase: accuracy, harmonic from 10% of the labels", 0.882, accuracies)


def purity(points: np.ndarray, classes: Any, clusterer: str, k: int) -> float:
    pl.DataFrame(points).with_columns(label=pl.Series(classes)).write_parquet("points.parquet")
    return json.loads(fraudscore(f"cluster points.parquet --clusterer {clusterer} --k {k} --json"))["purity"]


def newsgroups(datasets: Path) -> Iterator[Figure]:
    posts = pl.read_parquet(datasets / "20newsgroups/20news-bydate.parquet").filter(split="train")
    words = TfidfVectorizer(stop_words="english", min_df=5, max_df=0.5, sublinear_tf=True)
    vectors = normalize(TruncatedSVD(100, random_state=0).fit_transform(words.fit_transform(posts["text"])))
    yield Figure("20 Newsgroups: purity, kmeans", 0.49, purity(vectors, posts["group"], "kmeans", 20))


def digits(datasets: Path) -> Iterator[Figure]:
    images, classes = load_digits(return_X_y=True)
    for clusterer, known in (("kmeans", 0.79), ("average", 0.61)):
        yield Figure(f"Digits: purity, {clusterer}", known, purity(images, classes, clusterer, 10))


PROTOCOLS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    run.__name__.replace("_", "-"): run
    for run in (
        ulb_stumps,
        ulb_reconstruction,
        ulb_svm,
        spambase_folds,
        spambase_harmonic,
        newsgroups,
        digits,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Reproduce known results on public data.")
    parser.add_argument("protocols", nargs="*", metavar="PROTOCOL", help=f"any of {', '.join(PROTOCOLS)}")
    names = parser.parse_args().protocols or list(PROTOCOLS)
    if unknown := set(names) - set(PROTOCOLS):
        parser.error(f"there is no protocol {min(unknown)}")
    if not os.environ.get("FRAUDSCORE_DATASETS"):
        parser.error("set FRAUDSCORE_DATASETS to the folder of public data sets")
    datasets = Path(os.environ["FRAUDSCORE_DATASETS"]).resolve()
    missed = 0
    print(f"{'':<74} {'known':>6} {'measured':>14}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in names:
            for figure in PROTOCOLS[name](datasets):
                print(figure, flush=True)
                missed += not figure.met
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
