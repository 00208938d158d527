"""The options of every command that trains a model."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from fraudscore.model.errors import UsageError
lazy from fraudscore.trainer.settings import Settings

PICKED = "[default: picked on held-out rows]"


@dataclass(frozen=True)
class PolicyOptions:
    """What turns a score into a verdict."""

    rules: Annotated[Path | None, Option(metavar="FILE", help="TOML rules that force a verdict.")] = None
    threshold: Annotated[float | None, Option(metavar="SCORE", help="A score above this is fraud.")] = None
    alert_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Set the threshold to flag this share of events.")
    ] = None
    precision: Annotated[
        float | None, Option(metavar="SHARE", help="Set the threshold so that this share of alerts is fraud.")
    ] = None
    block_threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Block above this score, and review the other alerts.")
    ] = None
    block_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Set the block threshold to block this share of events.")
    ] = None
    reviews_per_day: Annotated[
        float | None, Option(metavar="N", help="Set the threshold for this many unblocked alerts a day.")
    ] = None
    review_cost: Annotated[
        float | None,
        Option(metavar="PRICE", help="Set the threshold that costs least, at this for a review."),
    ] = None
    false_block_cost: Annotated[
        float | None, Option(metavar="PRICE", help="Likewise the block threshold, at this for a false block.")
    ] = None

    def settings(self) -> Settings:
        return Settings(**dataclasses.asdict(self))


@dataclass(frozen=True)
class TrainingOptions(PolicyOptions):
    k: Annotated[int | None, Option(metavar="N", help=f"Clusters of locations. {PICKED}")] = None
    rounds: Annotated[int | None, Option(metavar="N", help=f"Rounds of boosting. {PICKED}")] = None
    depth: Annotated[
        str,
        Option(metavar="N|auto", help="Of trees on top of the stumps: 1 is none, auto is where they help."),
    ] = "auto"
    seed: Annotated[int, Option(metavar="N", help="Seeds all sampling.")] = 0
    algorithm: Annotated[str, Option(metavar="NAME", help="How to boost: real, adaboost or classic.")] = (
        "real"
    )
    clusterer: Annotated[
        str | None,
        Option(metavar="NAME", help="mst, kmeans, average, kmedoids or gmm. [default: picked with k]"),
    ] = None
    detector: Annotated[str, Option(metavar="NAME", help="stumps, or a challenger such as knn or pca.")] = (
        "stumps"
    )
    param: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="One of the detector's own settings. Repeatable.")
    ] = None
    standardise: Annotated[bool, Option(help="Give a challenger features of mean 0 and variance 1.")] = True
    log: Annotated[bool, Option("--log", help="Give a challenger log(1 + x) of each feature.")] = False
    undersample: Annotated[
        float | None, Option(metavar="RATIO", help="Fit on this many clean rows for each fraud.")
    ] = None
    propagate_labels: Annotated[
        bool,
        Option("--propagate-labels", help="Label the unlabelled rows from their neighbours, then boost."),
    ] = False

    def settings(self) -> Settings:
        values = dataclasses.asdict(self)
        params = {}
        for text in values.pop("param") or []:
            name, _, value = (part.strip() for part in text.partition("="))
            if not (name and value):
                raise UsageError(f"--param takes NAME=VALUE, not {text!r}")
            params[name] = value
        if self.depth.isdecimal():
            values["depth"] = int(self.depth)
        return Settings(params=params, **values)
