"""What a model is and how it scores: events, features, detectors, verdicts, and the files that keep them.

These names are the Python API. They load on first use, so the command line starts without NumPy and Numba.
"""

from fraudscore.model.errors import EventError, FraudscoreError, ModelError
lazy from fraudscore.model.cards.state import CardState
lazy from fraudscore.model.file import save
lazy from fraudscore.model.model import Model
lazy from fraudscore.model.registry import open_model as load
lazy from fraudscore.model.scorer import Scorer

__all__ = ["CardState", "EventError", "FraudscoreError", "Model", "ModelError", "Scorer", "load", "save"]
