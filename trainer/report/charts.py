"""The geometry of the report's charts, in the pixels of their SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.wording import short_number

LEFT, RIGHT, TOP, BOTTOM = 48, 18, 10, 38


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    title: str = ""

    @classmethod
    def spanning(cls, low: float, high: float, title: str = "") -> Axis:
        """With ticks at round numbers."""
        high = high if high > low else low + max(1, abs(low))
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * times for times in (1, 2, 5, 10) if (high - low) / (power * times) <= 5)
        places = np.arange(math.ceil(low / step), math.floor(high / step + 1e-9) + 1) * step
        return cls(low, high, [(place, short_number(round(place, 12))) for place in places.tolist()], title)

    def share(self, values: Any) -> Floats:
        return np.clip((np.asarray(values, np.float64) - self.low) / (self.high - self.low), 0, 1)


@dataclass(frozen=True)
class Chart:
    """`marks` holds each SVG path with its style's name. `labels` holds text with its place."""

    title: str
    x: Axis
    y: Axis
    width: int = 340
    height: int = 290
    caption: str = ""
    marks: list[tuple[str, str]] = field(default_factory=list)
    labels: list[tuple[float, float, str]] = field(default_factory=list)

    @property
    def frame(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the plot."""
        return LEFT, TOP, self.width - RIGHT, self.height - BOTTOM

    def across(self, values: Any) -> Any:
        return np.round(LEFT + self.x.share(values) * (self.width - LEFT - RIGHT), 1).tolist()

    def down(self, values: Any) -> Any:
        return np.round(
            self.height - BOTTOM - self.y.share(values) * (self.height - TOP - BOTTOM), 1
        ).tolist()

    def line(self, x: Any, y: Any, style: str = "line") -> None:
        self.marks.append(("M" + "L".join(self._points(x, y)), style))

    def dots(self, x: Any, y: Any, style: str = "dot") -> None:
        self.marks.append(("".join(f"M{point}h0" for point in self._points(x, y)), style))

    def label(self, x: float, y: float, text: str) -> None:
        self.labels.append((self.across(x), self.down(y), text))

    def _points(self, x: Any, y: Any) -> list[str]:
        return list(dict.fromkeys(f"{a} {b}" for a, b in zip(self.across(x), self.down(y), strict=True)))


@dataclass(frozen=True)
class Bars:
    """A bar beside each name. They are laid out as text, so that a long name wraps and is never cut."""

    title: str
    axis: Axis
    values: list[tuple[str, float]]
    caption: str = ""

    def extent(self, value: float) -> tuple[float, float]:
        """Where a bar starts and how long it is, in percent."""
        start, end = sorted((100 * self.axis.share([0, value])).tolist())
        return round(start, 1), round(end - start, 1)
