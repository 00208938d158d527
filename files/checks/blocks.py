"""Payments that were blocked. No chargeback can follow one, so its silence doesn't show that it was clean."""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from fraudscore.files.cells.text import CLEAN, FRAUD, as_text, read_labels
from fraudscore.files.chunks import Chunk
from fraudscore.files.columns.roles import words_in

_BLOCKED = "block|blocked|decline|declined|deny|denied|reject|rejected|refuse|refused"
_APPROVED = "approved|accepted|allowed|authorised|authorized"
_DECISION = "status|state|decision|action|outcome|result|response|disposition|verdict|record"
# Any other word, as in `avs_result` or `card_blocked`, makes the column one about something else.
_FILLER = re.compile(
    "is|was|by|us|our|flag|type|code|final|payment|transaction|tx|txn|trans|charge|order|auth"
    "|authori[sz]ation|risk|fraud|rules?|engine|model|system|review|fraudscore"
)
_WHO = "auto|hard|soft|issuer|bank|gateway|processor|risk|fraud|rule"
_SAYS_BLOCKED = rf"(?i)^(({_WHO}).?)?({_BLOCKED}|failed)($|[^a-z]|by)"


def blocked_rows(chunk: Chunk, names: Iterable[str]) -> dict[str, pl.Series]:
    """For each of these columns that says that some of the payments were blocked, which they are."""
    found = {}
    for name in names:
        subject = _subject(name)
        if re.fullmatch(_DECISION, subject):
            values = chunk[name].unique()
            blocks = values.filter(as_text(values).str.contains(_SAYS_BLOCKED))
            found[name] = chunk[name].is_in(blocks.implode()).fill_null(False) if len(blocks) else None
        elif re.fullmatch(f"{_BLOCKED}|{_APPROVED}", subject) and chunk[name].n_unique() <= 3:
            # Yes and no are spelled as labels are.
            answer = FRAUD if re.fullmatch(_BLOCKED, subject) else CLEAN
            found[name] = read_labels(chunk.on_trial(), name) == answer
    return {name: rows for name, rows in found.items() if rows is not None and rows.any()}


def any_blocked(chunk: Chunk, found: dict[str, pl.Series]) -> pl.Series:
    if not found:
        return pl.repeat(False, len(chunk), eager=True)
    return pl.DataFrame(found).select(pl.any_horizontal(pl.all())).to_series()


@lru_cache(maxsize=1 << 16)
def _subject(name: str) -> str:
    return " ".join(word for word in words_in(name) if not _FILLER.fullmatch(word))
