"""What `--param` may set for each method, with its range and default. None is worked out from the data."""

from collections.abc import Mapping
from typing import Annotated, Literal, cast

import msgspec
from msgspec import Meta, inspect

from fraudscore.model.detectors.neighbours import Kernel
from fraudscore.model.errors import UsageError

Positive = Annotated[float, Meta(ge=1e-20, le=1e20)]
Count = Annotated[int, Meta(ge=1, le=1_000)]
Share = Annotated[float, Meta(ge=0, le=0.5)]
Components = Count | Literal["search"] | None


class Params(msgspec.Struct, frozen=True, kw_only=True):
    # The most rows to fit on. Each method's own limit is where its fit would need gigabytes or hours.
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 10_000


class SvmParams(Params, frozen=True):
    gamma: Positive | None = None
    cost: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0
    sample: Annotated[int, Meta(ge=10, le=100_000)] = 10_000


class BoostedSvmParams(SvmParams, frozen=True):
    rounds: Annotated[int, Meta(ge=1, le=200)] = 18
    sample: Annotated[int, Meta(ge=10, le=50_000)] = 5_000


class KnnParams(Params, frozen=True):
    neighbours: Count = 9
    kernel: Kernel = "uniform"
    gamma: Positive | None = None


class WindowParams(Params, frozen=True):
    radius: Positive | None = None
    kernel: Kernel = "uniform"
    gamma: Positive | None = None


class KdeParams(Params, frozen=True):
    kernel: Literal["gaussian", "laplacian"] = "gaussian"
    gamma: Positive | None = None


class HarmonicParams(KnnParams, frozen=True):
    neighbours: Annotated[int, Meta(ge=1, le=100)] = 10
    sample: Annotated[int, Meta(ge=10, le=100_000)] = 10_000


class GmmParams(Params, frozen=True):
    components: Annotated[int, Meta(ge=2, le=100)] = 9
    output: Literal["mixture", "label"] = "mixture"
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 20_000


class PcaParams(Params, frozen=True):
    components: Components = None
    trim: Share = 0.0
    sample: Annotated[int, Meta(ge=10, le=10_000_000)] = 500_000


class KernelPcaParams(PcaParams, frozen=True):
    gamma: Positive | None = None
    trim: Share = 0.01
    sample: Annotated[int, Meta(ge=10, le=8_000)] = 2_000


class DictionaryParams(PcaParams, frozen=True):
    nonzero: Count | None = None
    trim: Share = 0.01
    sample: Annotated[int, Meta(ge=10, le=500_000)] = 10_000


class NoParams(msgspec.Struct, frozen=True):
    pass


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
