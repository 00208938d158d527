"""What every detector offers."""

from typing import Any

from fraudscore.model.arrays import Floats
from fraudscore.model.stored import Stored


class Detector(Stored, frozen=True, tag_field="detector"):
    """Matrices are (events, features), with NaN for a missing value. A row's result depends on it alone."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def width(self) -> int:
        """The number of features."""
        raise NotImplementedError

    @property
    def training_rows(self) -> int:
        """How many rows of the training data it holds, which makes its file as sensitive as they are."""
        return 0

    @property
    def raw_base(self) -> float | None:
        """What a row's contributions are added to, to give its raw score. None if they don't add up so."""
        return None

    def curves(self) -> list[tuple[Floats, Floats, float]] | None:
        """Each feature's (edges, values, value when missing), if its contribution depends on it alone."""
        return None

    def describe(self) -> dict[str, Any]:
        """Every detector gives the same names, with None for what it doesn't have."""
        blank = dict.fromkeys(("rounds", "depth", "trees", "params", "fitted_rows"))
        return {"detector": self.name, **blank, "holds_training_rows": self.training_rows}

    def score(self, matrix: Floats) -> Floats:
        """A finite score for each row; higher is more suspicious."""
        raise NotImplementedError

    def contributions(self, matrix: Floats) -> Floats:
        """(events, features): how far each feature pushes each row towards fraud."""
        raise NotImplementedError
