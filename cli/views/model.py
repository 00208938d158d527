"""A model and its figures, as built-in values for JSON and as lines for a person."""

import textwrap
from collections.abc import Mapping
from typing import Any

import msgspec

from fraudscore.model.decision.model import Model
from fraudscore.model.wording import cell, heading, iso_time, printable

LINE_WIDTH = 100
# Text for a person lists this many features or cluster sizes; JSON has them all.
LONGEST_LIST = 60
SILENT_WHEN_ZERO = ("minor_units", "holds_training_rows")


def describe(model: Model) -> dict[str, Any]:
    policy, provenance = model.policy, model.provenance
    return {
        "model": model.hash,
        **model.kind.describe(),
        **model.detector.describe(),
        "threshold": policy.threshold,
        "block_threshold": policy.block_threshold,
        "rules": [rule.name for rule in policy.rules],
        "fields": model.fields,
        "currency": model.money.base,
        "rates": model.money.rates,
        "minor_units": model.minor_units,
        "trained_at": _iso(provenance.trained_at or None),
        "data_hash": provenance.data_hash,
        "rows": provenance.rows,
        "frauds": provenance.frauds,
        "first_time": _iso(provenance.first_time),
        "last_time": _iso(provenance.last_time),
        "settings": provenance.settings,
        "figures": provenance.figures,
    }


def as_json(facts: Mapping[str, Any]) -> str:
    return msgspec.json.encode(facts).decode()


def as_lines(facts: Mapping[str, Any]) -> str:
    """A line for each fact that has something to say."""
    shown = {
        heading(name): _text(value)
        for name, value in facts.items()
        if value not in (None, "", [], {}) and (value or name not in SILENT_WHEN_ZERO)
    }
    margin = max(map(len, shown)) + 2
    return "\n".join(
        textwrap.fill(
            name.ljust(margin) + text, LINE_WIDTH, subsequent_indent=" " * margin, break_on_hyphens=False
        )
        for name, text in shown.items()
    )


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return _text(
            [f"{printable(name)} {_text(inner)}" for name, inner in value.items() if inner is not None]
        )
    if isinstance(value, list):
        more = f", and {len(value) - LONGEST_LIST:,} more" if len(value) > LONGEST_LIST else ""
        return ", ".join(map(_text, value[:LONGEST_LIST])) + more
    return f"{value:.5g}" if isinstance(value, float) and abs(value) < 1000 else cell(value)


def _iso(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else iso_time(milliseconds)
