"""The places where money is spent."""

from functools import cached_property

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.stored import Stored, require


class Locations(Stored, frozen=True):
    ids: tuple[str, ...]
    coordinates: Floats  # (m, 2): latitude and longitude in degrees, or x and y; NaN for a place with none
    geographic: bool = False

    def __post_init__(self) -> None:
        require(self.coordinates.shape == (len(self.ids), 2), "each location needs a pair of coordinates")
        require(len(set(self.ids)) == len(self.ids), "a location's id is repeated")
        require(not np.isinf(self.coordinates).any(), "a coordinate is infinite")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}
