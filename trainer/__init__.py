"""From labelled history to a model, and the figures that judge it.

These names are the Python API. They load on first use, so only those who fit wait for scikit-learn.
"""

lazy from fraudscore.files import Source
lazy from fraudscore.trainer.api import train
lazy from fraudscore.trainer.dataset.history import read_history
lazy from fraudscore.trainer.fitting.boosting.estimator import BoostedStumps
lazy from fraudscore.trainer.metrics.figures import evaluate
lazy from fraudscore.trainer.settings import Settings

__all__ = ["BoostedStumps", "Settings", "Source", "evaluate", "read_history", "train"]
