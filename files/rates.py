"""The table of exchange rates that a model carries."""

from collections.abc import Collection

import polars as pl

from fraudscore.files.cells import read_text
from fraudscore.files.headers import Header
from fraudscore.files.numbers import read_numbers
from fraudscore.files.roles import KNOWN_NAMES, find_roles
from fraudscore.files.source import Source
from fraudscore.files.tables import read_whole
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.money import MAX_AMOUNT, Money, currency_code

_NAMES = {
    "currency": KNOWN_NAMES["currency"] + " | code",
    "rate": "exchange_rate fx_rate rate_to_base | value",
}


def read_money(source: Source, used: Collection[str]) -> Money:
    """The rates in `source.rates`. Without that file, the currencies `used` in the data must all be one."""
    base = currency_code(source.base_currency) if source.base_currency else None
    if source.rates is None:
        earlier = source.predecessor.money if source.predecessor else Money()
        base = base or earlier.base
        codes = sorted({*map(currency_code, used), *([base] if base else [])})
        if base == earlier.base and {*codes} <= {base, *earlier.rates}:
            return earlier
        if len(codes) > 1:
            shown = ", ".join(code for code in codes[:8] if len(code) <= 3)
            raise UsageError(
                f"the amounts are in {len(codes)} currencies ({shown}); pass --rates FILE, with the columns "
                "currency and rate"
            )
        return Money(codes[0] if codes else None)
    rates = _read_rates(source)
    if base is None:
        ones = [code for code, rate in rates.items() if rate == 1]
        if len(ones) != 1:
            raise UsageError(
                f"{source.rates} doesn't show which currency its rates are in; pass --base-currency"
            )
        base = ones[0]
    unit = rates.get(base, 1.0)
    return Money(base, {code: rate / unit for code, rate in sorted(rates.items())})


def _read_rates(source: Source) -> dict[str, float]:
    assert source.rates is not None
    chunk = read_whole(source.rates, source.spelling)
    header = Header(chunk.frame.columns)
    roles = find_roles(header, _NAMES, chunk.origin.name, [source.fields], _NAMES)
    if len(roles) < 2:
        raise FraudscoreError(
            f"{chunk.origin.name} needs the columns currency and rate, the worth of one unit in the base "
            f"currency. Its columns are {header}"
        )
    names, rates = read_text(chunk, roles["currency"]), read_numbers(chunk, roles["rate"])
    chunk.reject(names.is_null(), "is empty")
    chunk.reject(~rates.is_between(0, MAX_AMOUNT, closed="none").fill_null(False), "is not a positive number")
    codes = pl.Series(names.name, [currency_code(name or "") for name in names])
    pairs = pl.DataFrame([codes, rates]).select(pl.struct(pl.all()).is_first_distinct()).to_series()
    chunk.reject(~codes.is_first_distinct() & pairs, "repeats a currency, with another rate")
    chunk.require_clean()
    return dict(zip(codes, rates, strict=True))
