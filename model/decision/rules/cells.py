"""One field of a batch, in each form that a condition may need. A form is made when first asked for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.arrays import Bools, Floats, Keys
from fraudscore.model.decision.rules.addresses import Addresses
from fraudscore.model.events.batch import Texts, as_list, fingerprints
from fraudscore.model.events.values import folded, text_of

_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$", re.MULTILINE)


def folded_texts(values: Sequence[Any]) -> list[str]:
    """`folded(text_of(value))` of each, and "" for None. Plain text is done for the whole column at once."""
    with suppress(TypeError):  # Usually they are all text, and spelled so already.
        joined = " ".join([*values, ""])
        bare = joined.isascii() and joined.isprintable() and joined.count(" ") == len(values)
        if bare and ".0 " not in joined and joined == joined.lower():
            return as_list(values)
    try:
        texts = list(map(str.strip, map({None: ""}.get, values, values, strict=True)))  # type: ignore[arg-type]
    except TypeError:
        whole = set(map(type, values)) == {int}
        texts = list(map(str, values)) if whole else [text_of(value) or "" for value in values]
    joined = "\n".join([*texts, ""])
    if not joined.isascii() or joined.count("\n") != len(texts):
        spelled = {text: folded(text_of(text)) for text in set(texts)}
        return list(map(spelled.__getitem__, texts))
    plain = (_WHOLE_FLOAT.sub(r"\1", joined) if ".0\n" in joined else joined).lower()
    return texts if plain == joined else plain.split("\n")[:-1]


def numbers_in(texts: Sequence[str]) -> Floats:
    """NaN for text that is no number."""
    numbers = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        with suppress(ValueError):
            numbers[index] = float(text)
    return numbers


class Cells:
    """Values as an event holds them."""

    exact = False  # whether `keys` heed letter case

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    @cached_property
    def texts(self) -> list[str]:
        return folded_texts(self._values)

    @cached_property
    def present(self) -> Bools:
        if all(self.texts):
            return np.ones(len(self.texts), np.bool_)
        return np.fromiter(map(bool, self.texts), np.bool_, len(self.texts))

    @cached_property
    def numbers(self) -> Floats:
        with suppress(msgspec.ValidationError):
            return np.array(msgspec.convert(self._values, list[float | None]), np.float64)
        distinct = Texts.of(self.texts)
        return distinct.spread(numbers_in(distinct.values).tolist(), np.nan)

    @cached_property
    def keys(self) -> Keys:
        return fingerprints(self.texts)

    @cached_property
    def addresses(self) -> Addresses:
        return Addresses(self.texts)

    def among(self, members: Members) -> Bools:
        return np.fromiter(map(members.folded.__contains__, self.texts), np.bool_, len(self.texts))


class CategoryCells(Cells):
    def __init__(self, column: Texts) -> None:
        self._column = column

    @cached_property
    def texts(self) -> list[str]:
        return np.array([*folded_texts(self._column.values), ""], object)[self._column.codes].tolist()

    @cached_property
    def present(self) -> Bools:
        return self._column.codes >= 0

    @cached_property
    def numbers(self) -> Floats:
        return self._column.spread(numbers_in(self._column.values).tolist(), np.nan)

    def among(self, members: Members) -> Bools:
        return self._column.spread(Cells(self._column.values).among(members).tolist(), False)


class NumberCells(Cells):
    def __init__(self, numbers: Floats) -> None:
        self.numbers, self.present = numbers, ~np.isnan(numbers)

    @cached_property
    def texts(self) -> list[str]:
        distinct, codes = np.unique(self.numbers, return_inverse=True)
        spelled = [text_of(number) if number == number else "" for number in distinct.tolist()]
        return np.array(spelled, object)[codes].tolist()

    def among(self, members: Members) -> Bools:
        return np.isin(self.numbers, members.numbers)


class KeyCells(Cells):
    """Cards or locations. `values` are there only if some condition needs their text."""

    exact = True

    def __init__(self, keys: Keys, values: Sequence[Any]) -> None:
        super().__init__(values)
        self.keys, self.present = keys, np.ones(len(keys), np.bool_)

    def among(self, members: Members) -> Bools:
        return np.searchsorted(members.keys, self.keys, "right") > np.searchsorted(members.keys, self.keys)


class Members:
    """What `in` or `not_in` lists, ready for each kind of cell."""

    def __init__(self, members: Sequence[Any]) -> None:
        self.texts: list[str] = list(map(text_of, members))
        self.folded = frozenset(map(folded, self.texts))

    @cached_property
    def numbers(self) -> Floats:
        return numbers_in(self.texts)

    @cached_property
    def keys(self) -> Keys:
        return np.sort(fingerprints(self.texts))
