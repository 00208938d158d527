"""Columns that were filled in after the outcome. They make a perfect model that catches nothing live.

An honest feature may be very strong, but its values are spread over clean rows too. One that was filled in
later rests at one value, or none, and leaves it for hardly any rows but the frauds.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from fraudscore.files import Header, Labelled, Source, listed, name_of, note, words_in
from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events
from fraudscore.model.features.columns import Columns
from fraudscore.model.wording import printable
from fraudscore.trainer.dataset.labels import Marks

SAMPLE_ROWS = 10_000
"""Of each class. Only a column that the sample accuses is judged on all the rows."""
LEAST_FRAUDS, LEAST_COVER = 5, 0.05

# How much likelier a fraud must be than a clean row to have the sign, and the share of frauds among its rows.
ANY_VALUE, PRESENCE, WORDED = (50, 0.98), (50, 0.8), (5, 0.15)

_AFTERWARDS = re.compile(
    r"\b(disput|charge ?back|charged back|cb\b|refund|revers|recover|write ?off|written off|loss|claim|case\b"
    r"|resol(ved|ution)|investigat|review|reported|reimburs|representment|analyst|confirmed|fraud)"
)
_BEFOREHAND = re.compile(r"\b(prior|prev|previous|past|last|since|history|lifetime|rate|ratio|score|[dhm])\b")


def honest_columns(data: Labelled, labels: Marks, source: Source) -> Columns:
    """The columns that are known at the time of payment. One that the user named stays, with a warning."""
    columns, header = data.inputs.columns, Header(data.inputs.columns.names)
    named = {header.find(name.removeprefix("features.")) for name in (*source.numeric, *source.categories)}
    leaks = find_leaks(data.rows.events, columns.numeric, labels)
    leaks.pop(columns.amount or "", None)
    reasons = dict.fromkeys(filter(None, map(header.find, data.decisions)), "says what was blocked")
    reasons |= dict.fromkeys(leaks, "filled in after the outcome")
    left_out = {name: reason for name, reason in reasons.items() if name not in named}
    kept = structs.replace(
        columns,
        numeric=tuple(name for name in columns.numeric if name not in left_out),
        categories={name: values for name, values in columns.categories.items() if name not in left_out},
        required=tuple(name for name in columns.required if name not in left_out),
    )
    data.note_choices(kept, left_out)
    for name, evidence in leaks.items():
        option = "--ignore" if name in named else "--numeric" if name in columns.numeric else "--category"
        fate = "used as asked; if it isn't" if name in named else "left out; if it is"
        advice = f"It is {fate} known at the time of payment, pass {option} {shlex.quote(printable(name))}"
        note("leak", f"{listed([name])} seems to be filled in after the outcome: {evidence}. {advice}", True)
    if data.chooser.needs.kind.only_columns and not kept.names:
        raise FraudscoreError(f"{name_of(source.data)} has no column left to learn from")
    return kept


def find_leaks(events: Events, numeric: Sequence[str], labels: Marks) -> dict[str, str]:
    """Each column that gives the label away, with the evidence."""
    classes = [np.flatnonzero(labels == label) for label in (1, 0)]
    if min(map(len, classes)) < LEAST_FRAUDS:
        return {}
    samples = [rows[:: 1 + len(rows) // SAMPLE_ROWS] for rows in classes]
    weights = [len(rows) / len(sample) for rows, sample in zip(classes, samples, strict=True)]
    columns: dict[str, Any] = {name: (events.numbers[:, at], None) for at, name in enumerate(numeric)}
    columns |= {name: (texts.codes, texts.values) for name, texts in events.texts.items()}
    return {
        name: evidence
        for name, (column, values) in columns.items()
        if _evidence(name, column, values, samples, weights)
        and (evidence := _evidence(name, column, values, classes, [1, 1]))
    }


def _evidence(
    name: str, column: Any, values: Sequence[str] | None, classes: list[Ints], weights: Sequence[float]
) -> str | None:
    fraud, clean = (column[rows] for rows in classes)
    signs = _number_signs(name, fraud, clean) if values is None else _text_signs(name, fraud, clean, values)
    for sign, in_fraud, in_clean, (lift, purity) in signs:
        frauds, others = np.count_nonzero(in_fraud), np.count_nonzero(in_clean)
        if (
            frauds >= max(LEAST_FRAUDS, LEAST_COVER * len(fraud))
            and frauds / len(fraud) >= lift * (others + 0.5) / len(clean)
            and frauds * weights[0] >= purity * (frauds * weights[0] + others * weights[1])
        ):
            among = f"{frauds:,} of {len(fraud):,} frauds and {others:,} of {len(clean):,} clean rows"
            return f"it {sign} in {among}"
    return None


type Sign = tuple[str, Bools, Bools, tuple[float, float]]
"""What some rows show, which frauds and which clean rows those are, and how telling it must be."""


def _number_signs(name: str, fraud: Any, clean: Any) -> Iterator[Sign]:
    """A number's size is never a sign: a good risk score may part the classes entirely."""
    yield from _presence(name, np.isnan(fraud), np.isnan(clean))
    usual = np.median(np.nan_to_num(clean))
    unusual = (np.nan_to_num(column) != usual for column in (fraud, clean))
    yield "leaves its usual value", next(unusual), next(unusual), WORDED if _is_worded(name) else ANY_VALUE
    if np.mean(fraud == 0) >= 0.5:
        yield "is 0", fraud == 0, clean == 0, ANY_VALUE


def _text_signs(name: str, fraud: Ints, clean: Ints, values: Sequence[str]) -> Iterator[Sign]:
    yield from _presence(name, fraud < 0, clean < 0)
    fraud, clean = fraud + 1, clean + 1
    frauds, others = (np.bincount(codes, minlength=len(values) + 1) for codes in (fraud, clean))
    if _is_worded(name):
        yield "leaves its usual value", fraud != others.argmax(), clean != others.argmax(), WORDED
    # Refunds and the like are known at once, and only a value that goes with fraud is suspect.
    worded = np.array([False, *map(_is_worded, values)]) & (frauds > others / 2)
    yield "names an outcome", worded[fraud], worded[clean], WORDED
    # Among many values that are all in use, a few may honestly have seen only fraud.
    pure = (frauds > 1) & (frauds >= ANY_VALUE[1] * (frauds + others))
    if np.sort(others)[-3:].sum() >= 0.99 * len(clean) or frauds[pure].sum() >= 0.9 * len(fraud):
        yield "has certain values", pure[fraud], pure[clean], ANY_VALUE


def _presence(name: str, fraud_empty: Bools, clean_empty: Bools) -> Iterator[Sign]:
    yield "is filled", ~fraud_empty, ~clean_empty, WORDED if _is_worded(name) else PRESENCE
    yield "is empty", fraud_empty, clean_empty, PRESENCE


def _is_worded(text: str) -> bool:
    """Whether a name or value speaks of what follows a payment, and not of the card's earlier payments."""
    words = " ".join(words_in(text))
    return bool(_AFTERWARDS.search(words)) and not _BEFOREHAND.search(words)
