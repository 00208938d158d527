"""Cells as text, as keys and as labels."""

import polars as pl

from fraudscore.files.chunks import Chunk
from fraudscore.model.events.batch import Texts
from fraudscore.model.events.values import EXACT_FLOATS, MISSING_WORDS, NULLS, QUOTED, text_of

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
_NOT_BARE = rf"^(?:['=]|(?:{'|'.join(map(pl.escape_regex, NULLS))}|)$)"


def as_text(column: pl.Series) -> pl.Series:
    """Cells as bare text, with None for an empty one, and whole numbers without a point."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = (column == column.floor()) & (column.abs() < EXACT_FLOATS)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole.fill_null(True), column.cast(pl.String))
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return pl.Series(column.name, [None if cell is None else "[...]" for cell in column], pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    text = (
        column.dt.to_string("%T%.f") if column.dtype == pl.Time else column.cast(pl.String)
    ).str.strip_chars()
    if not text.str.contains(_NOT_BARE).any():
        return text
    text = text.str.replace(QUOTED, "$1$2$3").str.strip_chars()
    return text.set(text.is_in(["", *NULLS]), None)


def coded(text: pl.Series) -> Texts:
    """A column of categories, each spelled as the event decoder spells it."""
    written = text.drop_nulls().unique()
    spelled = Texts.of(list(map(text_of, written.to_list())))
    codes = text.replace_strict(written, pl.Series(spelled.codes), default=-1, return_dtype=pl.Int32)
    return Texts(codes.to_numpy(writable=True), spelled.values)


def read_text(chunk: Chunk, name: str) -> pl.Series:
    return as_text(chunk[name])


def read_keys(chunk: Chunk, name: str) -> pl.Series:
    """A column of ids, cards or locations, as integers if the file stores them so, else as text."""
    column = chunk[name]
    is_plain = column.dtype == pl.String and column.str.contains(_PLAIN_KEY).all()
    if column.dtype.is_integer() or (is_plain and not column.is_in(NULLS).any()):
        return column
    text = as_text(column)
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
