"""Picking, among numeric columns that the user didn't name, those that help on held-out rows."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from fraudscore.model.arrays import Floats
from fraudscore.model.detectors.stumps import Stumps
from fraudscore.model.features.columns import Columns
from fraudscore.model.wording import printable
from fraudscore.trainer.fitting.boosted import BoostedLearner
from fraudscore.trainer.fitting.boosting.calibration import Calibration
from fraudscore.trainer.fitting.boosting.fit import raw_scores
from fraudscore.trainer.fitting.holdout import Fold
from fraudscore.trainer.fitting.samples import TrainingData
from fraudscore.trainer.fitting.trials import Table, clearly_less, held_rows

log = logging.getLogger(__name__)

SEARCHED_ROWS = 40_000
# Every event will have to carry a column that is taken, so together they must clearly earn that.
STANDARD_ERRORS = 2
# Each alone need only look useful, as columns that say the same thing cover for each other.
OWN_STANDARD_ERRORS, OWN_GAIN = 1, 0.002


def choose_columns(data: TrainingData) -> Columns:
    """The history's columns, less the optional ones that don't help."""
    offered, columns = data.history.optional, data.history.columns
    if not offered:
        return columns
    sample = data.sample(SEARCHED_ROWS)
    taken: list[str] = []
    if data.settings.boosts_log_odds and (holdout := data.hold_out(sample, quick=True)):
        learner = BoostedLearner(data.settings)
        taken = _helpful(learner, data.table(None, sample)[1], holdout.folds, offered, data.settings.seed)
    dropped = [name for name in offered if name not in taken]
    for names, outcome in ((taken, "taken, as they help"), (dropped, "left out, with no clear gain")):
        if names:
            log.info("numbers %s on held-out rows: %s", outcome, ", ".join(map(printable, names)))
    numeric, required = (
        tuple(name for name in names if name not in dropped) for names in (columns.numeric, columns.required)
    )
    return structs.replace(columns, numeric=numeric, required=required)


def _helpful(
    learner: BoostedLearner, table: Table, folds: Sequence[Fold], offered: Sequence[str], seed: int
) -> list[str]:
    """Those that a fit misses when they are shuffled, if a fit with just them beats one with none."""
    rows = held_rows(folds)
    fraud, weights = table.labels[rows] == 1, table.weights[rows]

    def sketches(blanked: Collection[str]) -> list[Stumps]:
        shown = replace(table, matrix=np.where(np.isin(table.names, list(blanked)), np.nan, table.matrix))
        return [learner.sketch(shown.take(fold.fitted)) for fold in folds]

    def losses(fits: list[Stumps], matrices: list[Floats]) -> Floats:
        raw = np.concatenate(list(map(raw_scores, fits, matrices, strict=True)))
        return Calibration.fit(raw, fraud, weights).losses(raw, fraud) * weights

    held, fits = [table.matrix[fold.held] for fold in folds], sketches(())
    whole = losses(fits, held)
    missed = [
        name
        for name in _shuffling(held, table.names, offered, np.random.default_rng(seed))
        if clearly_less(whole, losses(fits, held), OWN_STANDARD_ERRORS, OWN_GAIN)
    ]
    if not missed:
        return []
    with_them = losses(sketches(set(offered) - set(missed)), held) if len(missed) < len(offered) else whole
    return missed if clearly_less(with_them, losses(sketches(offered), held), STANDARD_ERRORS) else []


def _shuffling(
    matrices: list[Floats], names: Sequence[str], offered: Sequence[str], random: np.random.Generator
) -> Iterator[str]:
    """Each offered name, while its column is shuffled in the matrices."""
    for name in offered:
        columns = [matrix[:, names.index(name)] for matrix in matrices]
        kept = [column.copy() for column in columns]
        for column in columns:
            random.shuffle(column)
        yield name
        for column, values in zip(columns, kept, strict=True):
            column[:] = values
