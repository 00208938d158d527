"""Cells as numbers, with decimal commas, thousands marks and currency signs."""

import math

import polars as pl

from fraudscore.files.cells.text import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events import values
from fraudscore.model.events.batch import Problems

NUMERIC_SHARE = 0.9
"""A column holds numbers if this share of its filled cells do. Its other cells are then mistakes."""

_SAMPLE = 1000
_SIGN = r"[A-Z]{0,2}\p{Sc}|^[A-Z]{3} | [A-Z]{3}$"
_GROUPS = r"[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,2}([ '’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}"  # noqa: RUF001
_NUMBER = rf"^[-+]?({_GROUPS}|\d*)(\.\d*)?([eE][-+]?\d+)?$"


def read_numbers(chunk: Chunk, name: str, mixed_signs: bool = False) -> pl.Series:
    """A column as floats, with None where it is empty. `mixed_signs` allows several currency signs."""
    if (column := chunk[name]).dtype.is_integer():
        return column.cast(pl.Float64)
    numbers, wrong = try_numbers(chunk, name)
    chunk.reject(wrong, "is not a number")
    chunk.reject(numbers.is_infinite(), "is not finite")
    if column.dtype == pl.String and not mixed_signs:
        _require_one_currency(chunk, column)
    return numbers


def try_numbers(chunk: Chunk, name: str) -> tuple[pl.Series, pl.Series]:
    """A column as floats, and where it holds something else."""
    column = chunk[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        # By way of text, a decimal becomes the float that the same digits give in JSON.
        numbers = (column.cast(pl.String) if column.dtype.is_decimal() else column).cast(pl.Float64)
        return numbers.fill_nan(None), pl.Series(name, [], pl.Boolean)
    text = column if column.dtype == pl.String else as_text(column)
    if chunk.literal:
        problems: Problems = {}
        numbers = pl.Series(name, values.numbers(text.to_list(), name, problems), nan_to_null=True)
        return numbers, pl.repeat(False, len(text), eager=True).alias(name).scatter(sorted(problems), True)
    if cell := decimal_doubt(chunk, text):
        raise FraudscoreError(
            f"{chunk.place(text.index_of(cell) or 0)}: in column {name!r}, does {cell.strip()!r} have "
            "a decimal mark or a thousands mark? Name the decimal mark with --decimal point or "
            "--decimal comma"
        )
    if chunk.origin.habits.decimal_comma.get(name, chunk.origin.spelling.decimal_comma):
        text = _swap_marks(text)
    numbers = text.cast(pl.Float64, strict=False)
    wrong = numbers.is_null() & text.is_not_null()
    if wrong.any():
        rows = wrong.arg_true()
        rest = text.gather(rows)
        distinct = rest.unique()
        missing = as_text(distinct).fill_null("").str.to_lowercase().is_in(values.MISSING_WORDS)
        parsed = rest.replace_strict(
            distinct, _parse(distinct).set(missing, math.nan), return_dtype=pl.Float64
        )
        numbers.scatter(rows, parsed)
        wrong.scatter(rows, parsed.is_null())
    return numbers.fill_nan(None), wrong


def holds_numbers(chunks: list[Chunk], name: str) -> bool:
    """Whether a column holds numbers, judged on all its rows unless the file gives its type."""
    numeric = other = 0
    filled = sum(chunk[name].count() for chunk in chunks)
    for chunk in chunks:
        column = chunk[name]
        if column.dtype == pl.Boolean or other > max(1, (1 - NUMERIC_SHARE) * filled):
            return False
        numbers, wrong = (column, None) if column.dtype.is_numeric() else try_numbers(chunk, name)
        numeric, other = numeric + numbers.count(), other + (0 if wrong is None else int(wrong.sum()))
    return numeric >= NUMERIC_SHARE * (numeric + other) or (other == 1 and numeric > 1)


def _swap_marks(text: pl.Series) -> pl.Series:
    return text.str.replace_many([".", ","], [",", "."])


def _parse(text: pl.Series) -> pl.Series:
    """Numbers written with a decimal point and any decoration, or None."""
    bare = (
        pl.first()
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace(values.QUOTED, "$1$2$3")
        .str.replace("[\u2212\u2013]", "-")
        .str.replace(r"(?i)^(.*\d) ?CR\.?$", "-$1")
        .str.replace(r"(?i)(\d) ?D[RB]\.?$", "$1")
        .str.replace(rf"\s*({_SIGN})\s*", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    )
    number = pl.first().str.replace_all(r"[^-+.\deE]", "").cast(pl.Float64, strict=False)
    return (
        text.to_frame()
        .select(bare)
        .select(pl.when(pl.first().str.contains(_NUMBER)).then(number))
        .to_series()
    )


def _votes(text: pl.Series) -> tuple[int, pl.Series]:
    """How many more cells need a decimal comma than a point, and the cells that could be either."""
    marked = text.head(_SAMPLE).filter(text.head(_SAMPLE).str.contains("[.,]"))
    if len(marked) < _SAMPLE // 10:
        marked = text.filter(text.str.contains("[.,]")).head(_SAMPLE)
    point, comma = _parse(marked).is_not_null(), _parse(_swap_marks(marked)).is_not_null()
    return int(comma.sum()) - int(point.sum()), marked.filter(point & comma)


def decimal_doubt(chunk: Chunk, text: pl.Series) -> str | None:
    """Note the column's decimal mark where the chunk shows it. Gives a cell that stays in doubt, if any."""
    origin, commas = chunk.origin, chunk.origin.habits.decimal_comma
    if commas.get(text.name, origin.spelling.decimal_comma) is not None:
        return None
    if not text.str.contains("," if origin.trusts_point else "[.,]").any():
        return None
    votes, doubtful = _votes(text)
    if votes:
        commas[text.name] = votes > 0
    elif len(doubtful):
        learn_decimal_mark(chunk)
        if None not in commas:
            return str(doubtful[0])
        commas[text.name] = commas[None]
    return None


def learn_decimal_mark(chunk: Chunk) -> None:
    """Note the mark that the chunk's columns use as a whole, if they show it."""
    commas = chunk.origin.habits.decimal_comma
    if None not in commas and (votes := sum(map(_column_votes, chunk.frame))):
        commas[None] = votes > 0


def _column_votes(column: pl.Series) -> int:
    if column.dtype == pl.String:
        return _votes(column)[0]
    return -int(column.dtype.is_float() and (column != column.floor()).any())


def _require_one_currency(chunk: Chunk, text: pl.Series) -> None:
    signed = text.str.contains(_SIGN)
    if signed.any():
        signs = text.str.extract(_SIGN, 0).str.strip_chars()
        usual = chunk.origin.habits.currency_sign.setdefault(text.name, signs.drop_nulls().mode().sort()[0])
        chunk.reject(
            signs != usual, f"is in another currency than {usual}; add a currency column and --rates"
        )
