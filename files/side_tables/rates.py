"""The table of exchange rates that a model carries."""

from collections.abc import Collection

import polars as pl

from fraudscore.files.cells.numbers import read_numbers
from fraudscore.files.cells.text import read_text
from fraudscore.files.columns.roles import KNOWN_NAMES, find_roles
from fraudscore.files.names import Header
from fraudscore.files.side_tables.whole import read_whole
from fraudscore.files.source import Source
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.money import MAX_AMOUNT, Money, currency_code

_NAMES = {
    "currency": KNOWN_NAMES["currency"] + " | code",
    "rate": "exchange_rate fx_rate rate_to_base | value",
    "exponent": "decimals decimal_places minor_unit minor_units",
}


def read_money(source: Source, used: Collection[str]) -> Money:
    """The rates in `source.rates`. Without that file, the currencies `used` in the data must all be one."""
    money = _money(source, used)
    codes = {*map(currency_code, used)} & {*money.rates} | ({money.base} if money.base else set())
    if source.minor_units and (unsure := sorted(filter(money.needs_exponent, codes))):
        raise UsageError(
            f"the minor unit of {', '.join(code[:3] for code in unsure)} differs between payment systems; "
            "give its decimal places in a column `exponent` of --rates FILE"
        )
    return money


def _money(source: Source, used: Collection[str]) -> Money:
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
    rates, exponents = _read_rates(source)
    if base is None:
        ones = [code for code, rate in rates.items() if rate == 1]
        if len(ones) != 1:
            raise UsageError(
                f"{source.rates} doesn't show which currency its rates are in; pass --base-currency"
            )
        base = ones[0]
    unit = rates.get(base, 1.0)
    return Money(base, {code: rate / unit for code, rate in sorted(rates.items())}, exponents)


def _read_rates(source: Source) -> tuple[dict[str, float], dict[str, int]]:
    assert source.rates is not None
    chunk = read_whole(source.rates, source.spelling)
    header = Header(chunk.frame.columns)
    roles = find_roles(header, _NAMES, chunk.origin.name, [source.fields], _NAMES)
    if not {"currency", "rate"} <= roles.keys():
        raise FraudscoreError(
            f"{chunk.origin.name} needs the columns currency and rate, the worth of one unit in the base "
            f"currency. Its columns are {header}"
        )
    names, rates = read_text(chunk, roles["currency"]), read_numbers(chunk, roles["rate"])
    chunk.reject(names.is_null(), "is empty")
    chunk.reject(~rates.is_between(0, MAX_AMOUNT, closed="none").fill_null(False), "is not a positive number")
    codes = pl.Series(names.name, [currency_code(name or "") for name in names])
    places = read_numbers(chunk, roles.get("exponent", "exponent"))
    chunk.reject(
        ~places.is_in([float(count) for count in range(19)]),
        "is not a number of decimal places, from 0 to 18",
    )
    pairs = pl.DataFrame([codes, rates, places]).select(pl.struct(pl.all()).is_first_distinct()).to_series()
    chunk.reject(~codes.is_first_distinct() & pairs, "repeats a currency, with another rate or exponent")
    chunk.require_clean()
    exponents = {code: int(count) for code, count in zip(codes, places, strict=True) if count is not None}
    return dict(zip(codes, rates, strict=True)), dict(sorted(exponents.items()))
