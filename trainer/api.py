"""Training as Python programs call it."""

from fraudscore.model.api import Model
from fraudscore.model.arrays import Ints
from fraudscore.trainer.dataset.history import History
from fraudscore.trainer.fitting import training
from fraudscore.trainer.settings import Settings


def train(history: History, settings: Settings | None = None, rows: Ints | None = None) -> Model:
    """Learn from `rows`, by default all. The other rows still give cards their history."""
    return Model.of(training.train(history, settings, rows))
