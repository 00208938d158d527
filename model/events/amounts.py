"""Reading a summary's amounts: a list with one for each location, or an object by location id."""

from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.events.batch import Cause, Problem, Problems, Spend, pick, reject
from fraudscore.model.events.encoded import Values, listed, packed
from fraudscore.model.events.fields import FieldReader, Fields, Paths
from fraudscore.model.events.json_fields import Parsed
from fraudscore.model.events.locations import Locations
from fraudscore.model.events.plain_amounts import PlainAmounts

_decode = msgspec.json.Decoder(list[float] | dict[str, float], strict=False).decode
_MISSING = Problem(Cause.MISSING_FIELD, "`amounts` is missing")
_NOT_NUMBERS = Problem(Cause.INVALID_AMOUNT, "`amounts` must be a list or object of finite numbers")


class SummaryReader(FieldReader):
    """Plain amounts at the top of an event take a fast path, and msgspec reads all the others."""

    def __init__(self, paths: Paths, locations: Locations) -> None:
        super().__init__(paths, raw=paths["amounts"])
        key, *below = paths["amounts"][0]
        shared = any(path[0] == key for name in paths if name != "amounts" for path in paths[name])
        self._key = None if below or shared else key
        self._locations = locations

    @cached_property
    def _plain(self) -> PlainAmounts:
        # No key of a valid event is a zero byte.
        return PlainAmounts(msgspec.json.encode(self._key) if self._key else b"\0", self._locations.ids)

    def read(self, texts: Values) -> Fields:
        problems: Problems = {}
        parsed, spend = self._parse(texts, problems)
        return Fields(texts, self._json, self._paths, parsed, problems, spend)

    def _parse(self, values: Values, problems: Problems) -> tuple[Parsed, Spend]:
        spend, plain, rests = self._plain.lift(*packed(values))
        others = np.flatnonzero(~plain)
        texts: list[Any] = rests
        for row, text in zip(others.tolist(), listed(values, others), strict=True):
            texts[row] = text
        parsed = self._json.parse(texts, problems)
        if shortened := [row for row in problems if plain[row]]:
            # An error's place must count the amounts' bytes too.
            again: Problems = {}
            self._json.parse(listed(values, np.array(shortened)), again)
            problems.update({shortened[index]: problem for index, problem in again.items()})
        others = np.setdiff1d(others, list(problems), assume_unique=True) if problems else others
        if not len(others):
            return parsed, spend
        amounts = self._json.column({(): pick(parsed[()], others)}, self._paths["amounts"])
        rest = _read_others(dict(zip(others.tolist(), amounts, strict=True)), self._locations, problems)
        return parsed, _joined(spend, rest) if len(rest.rows) else spend


def _read_others(texts: dict[int, Any], locations: Locations, problems: Problems) -> Spend:
    lists: dict[int, list[float]] = {}
    objects: dict[int, dict[str, float]] = {}
    for row, text in texts.items():
        try:
            amounts = _decode(text or b"null")
        except msgspec.DecodeError, UnicodeDecodeError:
            reject(problems, [row], *(_MISSING if bytes(text or b"null") == b"null" else _NOT_NUMBERS))
            continue
        if isinstance(amounts, dict):
            objects[row] = amounts
        elif len(amounts) == len(locations):
            lists[row] = amounts
        else:
            detail = f"`amounts` has {len(amounts)} values, and the model has {len(locations)} locations"
            reject(problems, [row], Cause.WRONG_LENGTH, detail)
    dense = np.fromiter(chain.from_iterable(lists.values()), np.float64, len(lists) * len(locations))
    in_lists = Spend.from_dense(dense.reshape(len(lists), len(locations)))
    in_lists = replace(in_lists, rows=np.array(list(lists), np.int32)[in_lists.rows])
    return _joined(in_lists, _flatten(objects, locations, problems))


def _joined(first: Spend, second: Spend) -> Spend:
    return Spend(**{name: np.r_[column, getattr(second, name)] for name, column in vars(first).items()})


def _flatten(objects: dict[int, dict[str, float]], locations: Locations, problems: Problems) -> Spend:
    rows = np.repeat(np.array(list(objects), np.int32), list(map(len, objects.values())))
    names = chain.from_iterable(objects.values())
    places = np.fromiter(map(locations.index.get, names, repeat(-1)), np.int32, len(rows))
    amounts = np.fromiter(chain.from_iterable(map(dict.values, objects.values())), np.float64, len(rows))
    detail = "`amounts` names a location that the model doesn't have"
    reject(problems, rows[places < 0], Cause.UNKNOWN_LOCATION, detail)
    order = np.argsort(rows.astype(np.int64) * (len(locations) + 1) + places, kind="stable")
    order = order[places[order] >= 0]
    return Spend(rows[order], places[order], amounts[order])
