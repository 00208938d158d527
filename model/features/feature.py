"""A feature's declaration: its name, its meaning, and how a reason says it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from fraudscore.model.wording import money, short_number


@dataclass(frozen=True)
class Feature:
    """In `sentence`, `{value}` is the feature as `show` writes it, and `{amount}` is the event's amount."""

    name: str
    meaning: str
    sentence: str
    if_missing: str = ""
    show: Callable[[float], str] = short_number
    calendar: bool = False  # It follows the clock, so the last few hours never resemble whole weeks.

    @classmethod
    def of_column(cls, name: str, show: Callable[[float], str] = short_number) -> Self:
        """One of the user's own fields. Its name stays text, whatever braces it holds."""
        literal = name.replace("{", "{{").replace("}", "}}")
        return cls(name, f"The event's `{name}`", f"{literal} is {{value}}", show=show)

    @cached_property
    def quotes_amount(self) -> bool:
        return "{amount}" in self.sentence

    def say(self, value: float | str | None, amount: float) -> str:
        if value is None or value != value:
            return self.if_missing or f"{self.name} has no value"
        shown = value if isinstance(value, str) else self.show(value)
        return self.sentence.format(value=shown, amount=money(amount) if self.quotes_amount else "")
