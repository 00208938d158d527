"""From labelled rows to a `Stumps` detector."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from fraudscore.model.arrays import Floats
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.errors import UsageError
from fraudscore.model.progress import Progress
from fraudscore.trainer.fitting.boosting import real, voting
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.records import Examples, Stump


@dataclass(frozen=True)
class Booster:
    """An algorithm and its settings."""

    algorithm: str = "real"
    seed: int = 0
    shrinkage: real.Shrinkage = real.Shrinkage()  # noqa: RUF009 (it is frozen)

    @classmethod
    def from_params(cls, algorithm: str, seed: int, params: Mapping[str, str]) -> Booster:
        known = [field.name for field in fields(real.Shrinkage)] if algorithm == "real" else []
        values = {}
        for name, text in params.items():
            if name not in known:
                takes = ", ".join(known) or "none"
                raise UsageError(f"--param {name} is not a setting of {algorithm} stumps, which take {takes}")
            try:
                values[name] = float(text)
            except ValueError:
                raise UsageError(f"--param {name} must be a number, not {text!r}") from None
        return cls(algorithm, seed, real.Shrinkage(**values))

    @property
    def counts_votes(self) -> bool:
        """Whether the score is a share of votes, and so can't be calibrated."""
        return self.algorithm == "classic"

    def rounds(self, examples: Examples) -> Iterator[Stump]:
        """One stump after another, for as long as they are asked for."""
        if self.algorithm == "real":
            return real.real(examples, self.shrinkage, self.seed)
        return {"adaboost": voting.adaboost, "classic": voting.classic}[self.algorithm](examples)

    def fit(self, examples: Examples, rounds: int, calibration: Calibration | None = None) -> Stumps:
        found = take(self.rounds(examples), rounds, Progress("rounds boosted", rounds))
        stumps = centred(found, examples.ordinary())
        if self.counts_votes:
            return replace(stumps, link="votes")
        return calibration.fold_into(stumps) if calibration else stumps


def fit_stumps(
    matrix: Floats, labels: ArrayLike, algorithm: str = "real", rounds: int = 300, seed: int = 0
) -> Stumps:
    """Boost on a numeric matrix and labels of 0 and 1, holding nothing out."""
    fraud = np.asarray(labels) == 1
    return Booster(algorithm, seed).fit(Examples(matrix, fraud, np.ones(len(fraud))), rounds)


def take(rounds: Iterator[Stump], count: int, progress: Progress) -> list[Stump]:
    found = []
    for stump in islice(rounds, count):
        found.append(stump)
        progress.advance()
    return found


def centred(found: Sequence[Stump], ordinary: Floats) -> Stumps:
    """The stumps, shifted so that each feature's contribution averages zero over the `ordinary` rows.

    A reason then says how far a value is from ordinary. A feature that was never missing in training
    contributes nothing when it is.
    """
    feature, threshold, below, above, missing, categories = map(list, zip(*found, strict=True))
    unseen = np.isnan(missing)
    stumps = Stumps(
        feature_count=ordinary.shape[1],
        feature=np.array(feature, np.int64),
        threshold=np.array(threshold),
        below=np.array(below),
        above=np.array(above),
        missing=np.where(unseen, 0, missing),
        sets={index: codes for index, codes in enumerate(categories) if codes is not None},
    )
    # Rounded to binary fractions, so that sums of whole votes stay exact and a tie stays a tie.
    means = np.round(stumps.contributions(ordinary).mean(axis=0) * 2**20) / 2**20
    shift = np.zeros(len(found))
    used, first = np.unique(stumps.feature, return_index=True)
    shift[first] = means[used]
    return replace(
        stumps,
        below=stumps.below - shift,
        above=stumps.above - shift,
        missing=np.where(unseen, 0, stumps.missing - shift),
        base=math.fsum(shift),
    )


def raw_scores(stumps: Stumps, matrix: Floats) -> Floats:
    return stumps.base + stumps.contributions(matrix).sum(axis=1)
