"""Cells as text, as keys and as labels."""

import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.model.events.values import EXACT_FLOATS, MISSING_WORDS

FRAUD, CLEAN, UNKNOWN, UNLABELLED = 1, 0, -1, -2
"""UNKNOWN is marked as having no outcome, as a blocked payment is. UNLABELLED has no mark at all."""

LABEL_WORDS = {
    **dict.fromkeys(MISSING_WORDS, UNLABELLED),
    **dict.fromkeys(["1", "true", "t", "yes", "y", "fraud", "fraudulent", "chargeback"], FRAUD),
    **dict.fromkeys(["confirmedfraud", "fraudconfirmed", "truepositive"], FRAUD),
    **dict.fromkeys(["0", "false", "f", "no", "n", "clean", "notfraud", "nonfraud", "nofraud"], CLEAN),
    **dict.fromkeys(["legit", "legitimate", "genuine", "falsepositive"], CLEAN),
    **dict.fromkeys(["unknown", "outcomeunknown", "blocked", "declined", "pending", "?"], UNKNOWN),
}

_PLAIN_KEY = r"^[0-9A-Za-z_-]+$"


def as_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, with None for an empty one, and whole numbers without a point."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = (column == column.floor()) & (column.abs() < EXACT_FLOATS)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole.fill_null(True), column.cast(pl.String))
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return pl.Series(column.name, [None if cell is None else "[...]" for cell in column], pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    text = column.cast(pl.String).str.strip_chars()
    return text.set(text == "", None) if (text == "").any() else text


def read_text(chunk: Chunk, name: str) -> pl.Series:
    text = as_text(chunk[name])
    chunk.reject(text.str.contains("\ufffd", literal=True), "is not UTF-8 text; save the file as UTF-8")
    return text


def read_keys(chunk: Chunk, name: str) -> pl.Series:
    """A column of ids, cards or locations, as integers if the file stores them so, else as text."""
    column = chunk[name]
    if column.dtype.is_integer() or (column.dtype == pl.String and column.str.contains(_PLAIN_KEY).all()):
        return column
    text = read_text(chunk, name)
    chunk.reject(text.is_in(["true", "false"] if column.dtype == pl.Boolean else ["[...]"]), "is not a key")
    rounded = text.str.contains(r"^\d[.,]\d+[eE]\+\d+$")
    if column.dtype.is_float():
        rounded |= column.abs().fill_nan(None) >= (EXACT_FLOATS if chunk.origin.typed else 1e15)
    chunk.reject(rounded, "was saved as a rounded number, and has lost digits; export it as text")
    # Tools that hold ids as floats write 7 as 7.0.
    return text if chunk.origin.typed else text.str.replace(r"^(-?\d+)[.,]0$", "$1")


def read_labels(chunk: Chunk, name: str) -> pl.Series:
    """A column of labels, as FRAUD, CLEAN, UNKNOWN or UNLABELLED."""
    column = chunk[name]
    if len(column) == 0 or column.dtype == pl.Null:
        return pl.repeat(UNLABELLED, len(column), dtype=pl.Int8, eager=True).alias(name)
    spellings = column.unique()
    texts = as_text(spellings).fill_null("")
    words = texts.str.to_lowercase().str.replace_all(r"""[\s_'"-]|[.,]0*$""", "")
    # Some sets write clean as -1 and others unknown, so it is neither.
    meanings = [
        None if text.startswith("-") else LABEL_WORDS.get(word)
        for text, word in zip(texts, words, strict=True)
    ]
    labels = column.replace_strict(spellings, pl.Series(meanings, dtype=pl.Int8), return_dtype=pl.Int8)
    chunk.reject(
        labels.is_null(), "is not a label: use 1 or 0, true or false, yes or no, fraud or clean, or unknown"
    )
    return labels.fill_null(UNLABELLED)
