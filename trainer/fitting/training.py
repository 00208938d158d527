"""From labelled history to a model: pick what the settings leave open on held-out rows, then fit on all."""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from fraudscore.files import latest_time
from fraudscore.model.arrays import Ints
from fraudscore.model.decision.baseline import Baseline
from fraudscore.model.decision.model import Model, Provenance
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.features.kinds import AnyKind
from fraudscore.trainer.clusters.candidates import Clustering
from fraudscore.trainer.clusters.methods import check_clusterer
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.dataset.matrices import FeatureSource, events_at, feature_source
from fraudscore.trainer.dataset.rule_fields import bound_rules
from fraudscore.trainer.fitting.cluster_selection import choose_clustering
from fraudscore.trainer.fitting.column_selection import choose_columns
from fraudscore.trainer.fitting.holdout import evenly_by_weight
from fraudscore.trainer.fitting.learners import learner_for
from fraudscore.trainer.fitting.samples import Sample, TrainingData
from fraudscore.trainer.fitting.team_terms import for_new_model
from fraudscore.trainer.fitting.thresholds import choose_policy, wants_held_out_scores
from fraudscore.trainer.fitting.trials import Table, Trial
from fraudscore.trainer.metrics.chance import no_better_than_chance
from fraudscore.trainer.metrics.figures import Evaluation
from fraudscore.trainer.metrics.ranking import Ranking
from fraudscore.trainer.settings import Settings

__all__ = ["Settings", "Trained", "check_settings", "train", "train_and_judge"]

log = logging.getLogger(__name__)

FITTED_ROWS = 1_000_000
# How many rows the fitted model scores: for its spread, and where a rate is read from them.
SPREAD_ROWS = 40_000
RATE_ROWS = 200_000


@dataclass(frozen=True)
class Trained:
    model: Model
    held_out: Evaluation | None  # each row is scored by a fit that didn't see it
    objection: str | None  # why it should not be used

    def approved(self) -> Model:
        if self.objection:
            raise FraudscoreError(self.objection)
        return self.model


def check_settings(settings: Settings) -> None:
    """Raise now what would otherwise be found only after the data has been read."""
    learner_for(settings)
    if settings.clusterer:
        check_clusterer(settings.clusterer)


def train(
    history: History,
    settings: Settings | None = None,
    rows: Ints | None = None,
    features: FeatureSource | None = None,
) -> Model:
    """Learn from `rows`, by default all. The other rows still give cards their history.

    Several trainings on one history can share its `features`. Raises if the model is no better than chance.
    """
    return train_and_judge(history, settings or Settings(), rows, features).approved()


def train_and_judge(
    history: History, settings: Settings, rows: Ints | None = None, features: FeatureSource | None = None
) -> Trained:
    learner, rules = learner_for(settings), settings.read_rules()
    data = TrainingData.of(history, settings, learner, features or feature_source(history), rows)
    tries = learner.needs_trial or wants_held_out_scores(settings, learner)
    sample = data.sample(len(data.rows) if settings.boosts and not tries else FITTED_ROWS)
    if len(sample.rows) < len(data.rows):
        log.info("fitting on a sample of %s of the %s rows", f"{len(sample.rows):,}", f"{len(data.rows):,}")
    data = replace(data, columns=choose_columns(data))
    clustering = choose_clustering(data, len(sample.rows))
    kind, table = data.table(clustering, sample)
    rules = bound_rules(rules, kind, history)
    trial = data.trial(table, sample) if tries else None
    detector = trial.fit() if trial else learner.fit(table)

    by_rate = not trial and (settings.alert_rate or settings.block_rate or settings.in_team_terms)
    typical = _typical_rows(sample, kind, RATE_ROWS if by_rate else SPREAD_ROWS)
    matrix = table.matrix[typical]
    scores = detector.score(matrix)
    if trial:
        ranking = Ranking.of(trial.scores, table.labels[trial.rows] == 1, table.weights[trial.rows])
    else:
        ranking = Ranking.of(scores, table.labels[typical] == 1)
    amounts = kind.amounts(events_at(history, np.unique(sample.rows[typical])), history.money)
    wanted = settings
    if settings.in_team_terms:
        judged = (trial.rows, trial.scores, table.weights[trial.rows]) if trial else (typical, scores, None)
        wanted = for_new_model(settings, history, kind, sample.rows[judged[0]], *judged[1:])
    model = Model(
        kind=kind,
        detector=detector,
        policy=choose_policy(wanted, learner, ranking, trial is not None, rules),
        money=history.money,
        fields=dict(history.fields),
        minor_units=history.minor_units,
        spread=Baseline.of(matrix, scores, amounts),
    )
    held_out = _judge(model, history, table, sample, trial) if trial else None
    objection = no_better_than_chance(held_out) if held_out and learner.needs_labels else None
    provenance = _provenance(history, data.rows, settings, clustering, held_out)
    return Trained(structs.replace(model, provenance=provenance), held_out, objection)


def _typical_rows(sample: Sample, kind: AnyKind, most: int) -> Ints:
    """Places in the sample that stand, unweighted, for the events that the model will meet."""
    weights = sample.weights
    if kind.keeps_cards:
        # Cards have little history in the older rows, which would later look like drift.
        weights = np.where(np.arange(len(weights)) >= len(weights) // 2, weights, 0)
    return evenly_by_weight(weights, most)


def _judge(model: Model, history: History, table: Table, sample: Sample, trial: Trial) -> Evaluation:
    order = np.argsort(trial.rows)
    held, rows = table.take(trial.rows[order]), sample.rows[trial.rows[order]]
    events = events_at(history, rows)
    verdicts = Scorer(model).apply_rules(events, held.matrix, trial.scores[order])
    return Evaluation(verdicts, rows, held.labels == 1, held.weights)


def _provenance(
    history: History,
    rows: Ints,
    settings: Settings,
    clustering: Clustering | None,
    held_out: Evaluation | None,
) -> Provenance:
    times = None if history.times is None else history.times[rows]
    used = {"algorithm": settings.algorithm} if settings.boosts else {}
    used |= {"clusterer": clustering.method} if clustering else {}
    return Provenance(
        trained_at=time.time_ns() // 1_000_000,
        data_hash=history.data_hash,
        rows=len(rows),
        frauds=int(np.count_nonzero(history.labels[rows] == 1)),
        first_time=None if times is None else int(times.min()),
        last_time=None if times is None else latest_time(times),
        settings=used | settings.given(),
        figures=held_out.figures if held_out else {},
    )
