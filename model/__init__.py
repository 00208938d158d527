"""What a model is and how it scores: events, features, detectors, verdicts, and the files that keep them.

These names are the Python API. They load on first use, so the command line starts without NumPy and Numba.
"""

from fraudscore.model.errors import EventError, FraudscoreError, ModelError
lazy from fraudscore.model.api import Model, load
lazy from fraudscore.model.decision.scorer import Scorer
lazy from fraudscore.model.features.cards.state import CardState
lazy from fraudscore.model.storage.model_file import save

__all__ = ["CardState", "EventError", "FraudscoreError", "Model", "ModelError", "Scorer", "load", "save"]
