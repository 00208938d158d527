"""Checks that two programs gave the same verdicts."""

from collections.abc import Iterable
from math import isclose

import msgspec

from benchmarks.figures import agree
from benchmarks.peers.exported import Reason, Verdict

decode_verdict = msgspec.json.Decoder(Verdict).decode
EXACT = 1e-9
# XGBoost keeps features, thresholds and sums in single precision.
SINGLE_PRECISION = 1e-4


def check_verdicts(
    who: str, pairs: Iterable[tuple[Verdict, Verdict | None]], tolerance: float = EXACT
) -> int:
    """Compare all but the ids, and count the pairs.

    In single precision, one row in a thousand may fall on the other side of a threshold.
    """
    count = different = 0
    for found, expected in pairs:
        count += 1
        different += found != expected and not (expected and _same(found, expected, tolerance))
    allowed = 0 if tolerance == EXACT else count // 1000
    agree(count and different <= allowed, f"{who}: {different:,} of {count:,} verdicts differ")
    return count


def _same(a: Verdict, b: Verdict, tolerance: float) -> bool:
    return (
        (a.verdict, a.model, len(a.reasons)) == (b.verdict, b.model, len(b.reasons))
        and isclose(a.score, b.score, rel_tol=tolerance)
        and all(map(_same_reason, a.reasons, b.reasons, strict=False))
    )


def _same_reason(a: Reason, b: Reason) -> bool:
    return (
        a.feature == b.feature
        and bool(a.text) == bool(b.text)  # the peers write numbers in their own way
        and isclose(a.contribution, b.contribution, rel_tol=EXACT, abs_tol=EXACT)
        and _same_value(a.value, b.value)
    )


def _same_value(a: float | str | None, b: float | str | None) -> bool:
    return isclose(a, b, rel_tol=EXACT) if isinstance(a, float) and isinstance(b, float) else a == b
