"""Cells as numbers, with decimal commas, thousands marks and currency signs."""

import math

import polars as pl

from fraudscore.files.cells import as_text
from fraudscore.files.chunks import Chunk
from fraudscore.model.errors import FraudscoreError

MISSING_WORDS = ["", "?", "na", "n/a", "#n/a", "nan", "null", "none"]

_SAMPLE = 1000
_SIGN = r"[A-Z]{0,2}\p{Sc}|^[A-Z]{3} | [A-Z]{3}$"
_GROUPS = r"[1-9]\d{0,2}(,\d{3})+|[1-9]\d{0,2}([ '’]\d{3})+|[1-9]\d?(,\d\d)+,\d{3}"  # noqa: RUF001
_NUMBER = rf"^[-+]?({_GROUPS}|\d*)(\.\d*)?([eE][-+]?\d+)?$"


def read_numbers(chunk: Chunk, name: str, mixed_signs: bool = False) -> pl.Series:
    """A column as floats, with None where it is empty. `mixed_signs` allows several currency signs."""
    if chunk.frame[name].dtype.is_integer():
        return chunk.frame[name].cast(pl.Float64)
    numbers, wrong = try_numbers(chunk, name)
    chunk.reject(wrong, "is not a number")
    chunk.reject(numbers.is_infinite(), "is not finite")
    if chunk.frame[name].dtype == pl.String and not mixed_signs:
        _require_one_currency(chunk, chunk.frame[name])
    return numbers


def try_numbers(chunk: Chunk, name: str) -> tuple[pl.Series, pl.Series]:
    """A column as floats, and where it holds something else."""
    column = chunk.frame[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        # By way of text, a decimal becomes the float that the same digits give in JSON.
        numbers = (column.cast(pl.String) if column.dtype.is_decimal() else column).cast(pl.Float64)
        return numbers.fill_nan(None), pl.Series(name, [], pl.Boolean)
    text = column if column.dtype == pl.String else as_text(column)
    if _has_decimal_comma(chunk, text):
        text = _swap_marks(text)
    numbers = text.cast(pl.Float64, strict=False)
    wrong = numbers.is_null() & text.is_not_null()
    if wrong.any():
        rows = wrong.arg_true()
        rest = text.gather(rows)
        distinct = rest.unique()
        missing = distinct.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS)
        parsed = rest.replace_strict(
            distinct, _parse(distinct).set(missing, math.nan), return_dtype=pl.Float64
        )
        numbers.scatter(rows, parsed)
        wrong.scatter(rows, parsed.is_null())
    return numbers.fill_nan(None), wrong


def _swap_marks(text: pl.Series) -> pl.Series:
    return text.str.replace_many([".", ","], [",", "."])


def _parse(text: pl.Series) -> pl.Series:
    """Numbers written with a decimal point and any decoration, or None."""
    bare = (
        pl.first()
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace("\u2212", "-", literal=True)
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


def _has_decimal_comma(chunk: Chunk, text: pl.Series) -> bool:
    origin = chunk.origin
    known = origin.decimal_comma.get(text.name, origin.spelling.decimal_comma)
    if known is not None:
        return known
    if origin.trusts_point and not text.str.contains(",", literal=True).any():
        return False
    votes, doubtful = _votes(text)
    if not votes and len(doubtful):
        votes = sum(_column_votes(column) for column in chunk.frame)
        if not votes:
            row = text.index_of(doubtful[0]) or 0
            raise FraudscoreError(
                f"{chunk.place(row)}: in column {text.name!r}, does {doubtful[0].strip()!r} have a decimal "
                "mark or a thousands mark? Name the decimal mark with --decimal point or --decimal comma"
            )
    if votes:
        origin.decimal_comma[text.name] = votes > 0
    return votes > 0


def _column_votes(column: pl.Series) -> int:
    if column.dtype == pl.String:
        return _votes(column)[0]
    return -int(column.dtype.is_float() and (column != column.floor()).any())


def _require_one_currency(chunk: Chunk, text: pl.Series) -> None:
    signed = text.str.contains(_SIGN)
    if signed.any():
        signs = text.str.extract(_SIGN, 0).str.strip_chars()
        usual = chunk.origin.currency_sign.setdefault(text.name, signs.drop_nulls().mode().sort()[0])
        chunk.reject(
            signs != usual, f"is in another currency than {usual}; add a currency column and --rates"
        )
