"""Rows of figures as a plain table."""

from collections.abc import Mapping, Sequence
from typing import Any

from fraudscore.model.wording import cell, heading


def as_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Text is set to the left and numbers to the right. Nothing is cut or wrapped, so it suits a pipe too."""
    columns = []
    for name in rows[0]:
        cells = [heading(name), *(cell(row.get(name)) for row in rows)]
        align = str.ljust if any(isinstance(row.get(name), str) for row in rows) else str.rjust
        width = max(map(len, cells))
        columns.append([align(text, width) for text in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
