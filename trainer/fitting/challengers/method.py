"""What a challenger declares about itself, beside the function that fits it.

Its params are what `--param` may set, each with a range and a default. None is worked out from the data.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta, inspect

from fraudscore.model.detectors.base import Detector
from fraudscore.model.errors import UsageError
from fraudscore.trainer.fitting.challengers.sample import Sample

Positive = Annotated[float, Meta(ge=1e-20, le=1e20)]
Count = Annotated[int, Meta(ge=1, le=1_000)]
Share = Annotated[float, Meta(ge=0, le=0.5)]
Components = Count | Literal["search"] | None


class Params(msgspec.Struct, frozen=True, kw_only=True):
    # The most rows to fit on. Each method's own limit is where its fit would need gigabytes or hours.
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 10_000


class NoParams(msgspec.Struct, frozen=True):
    pass


@dataclass(frozen=True)
class Method:
    needs: Literal["labels", "few labels", "no labels"]
    params: type[msgspec.Struct]
    fit: Callable[[Sample, Any], Detector] | None  # None if there is nothing to learn
    threshold: float | None = None  # None leaves it to held-out rows, or to an alert rate
    searched_counts: int = 8  # how many numbers of components a search tries


def parse_params[Parsed: msgspec.Struct](
    kind: type[Parsed], given: Mapping[str, str], detector: str
) -> Parsed:
    known = {field.name: field.type for field in cast(inspect.StructType, inspect.type_info(kind)).fields}
    for name, value in given.items():
        if name not in known:
            raise UsageError(
                f"{detector} has no --param {name!r}; it takes {', '.join(sorted(known)) or 'none'}"
            )
        try:
            msgspec.convert({name: _typed(value)}, kind, strict=False)
        except msgspec.ValidationError:
            raise UsageError(
                f"--param {name} of {detector} must be {_allowed(known[name])}, not {value!r}"
            ) from None
    return msgspec.convert({name: _typed(value) for name, value in given.items()}, kind, strict=False)


def _typed(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _allowed(kind: inspect.Type) -> str:
    match kind:
        case inspect.UnionType(types=options):
            return ", or ".join(filter(None, map(_allowed, options)))
        case inspect.LiteralType(values=words):
            return " or ".join(map(str, words))
        case inspect.IntType(ge=least, le=most):
            return f"a whole number from {least} to {most}"
        case inspect.FloatType(ge=least, le=most):
            return f"a number from {least:g} to {most:g}"
    return ""
