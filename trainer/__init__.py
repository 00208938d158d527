"""From labelled history to a model, and the figures that judge it.

These names are the Python API. They load on first use, so only those who fit wait for scikit-learn.
"""

lazy from fraudscore.trainer.boosting.estimator import BoostedStumps
lazy from fraudscore.trainer.evaluation import evaluate
lazy from fraudscore.trainer.history import read_history
lazy from fraudscore.trainer.reading.source import Source
lazy from fraudscore.trainer.settings import Settings
lazy from fraudscore.trainer.training import train

__all__ = ["BoostedStumps", "Settings", "Source", "evaluate", "read_history", "train"]
