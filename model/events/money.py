"""Currencies: the rates that a model carries, and amounts in minor units."""

import math
from functools import cache

import numpy as np
lazy from iso4217 import Currency

from fraudscore.model.arrays import Floats
from fraudscore.model.events.batch import Texts
from fraudscore.model.stored import Stored, require

# Far above any real payment, and low enough that no sum of amounts overflows.
MAX_AMOUNT = 1e13
# Stripe or Adyen counts these in other minor units than ISO 4217 does.
DISPUTED = frozenset({"CLP", "CVE", "IDR", "ISK", "MGA", "UGX"})


class Money(Stored, frozen=True):
    """An event that names no currency is in `base`. A model without a base has a rate for no currency."""

    base: str | None = None
    rates: dict[str, float] = {}  # one unit's worth in the base currency
    exponents: dict[str, int] = {}  # the decimal places of a minor unit, where the user gave them

    def __post_init__(self) -> None:
        require(self.base or not self.rates, "rates need a base currency")
        require(
            all(0 < rate < MAX_AMOUNT for rate in self.rates.values()), "a rate must be a positive number"
        )
        codes = [self.base or "", *self.rates, *self.exponents]
        require(all(code == currency_code(code) for code in codes), "currency codes must be in capitals")
        require(self.rates.get(self.base or "", 1) == 1, "the base currency's rate must be 1")
        require(all(0 <= places <= 18 for places in self.exponents.values()), "an exponent must be 0 to 18")

    def rate(self, currency: str) -> float:
        """NaN for a currency with no rate."""
        code = currency_code(currency)
        return 1.0 if code == self.base else self.rates.get(code, math.nan)

    def rates_of(self, currencies: Texts | None, count: int) -> Floats:
        """Each of `count` events' rate."""
        if currencies is None:
            return np.ones(count)
        return currencies.spread([self.rate(name) for name in currencies.values], 1.0)

    def minor_units_of(self, currencies: Texts | None, count: int) -> Floats:
        """For each of `count` events, how many minor units make one unit of its currency."""
        in_base = self._minor_units(self.base or "")
        if currencies is None:
            return np.full(count, in_base)
        return currencies.spread(
            [self._minor_units(currency_code(name)) for name in currencies.values], in_base
        )

    def needs_exponent(self, currency: str) -> bool:
        """Whether the size of this currency's minor unit would be a guess."""
        code = currency_code(currency)
        return code not in self.exponents and (code in DISPUTED or code not in _exponents())

    def _minor_units(self, code: str) -> float:
        return 10.0 ** self.exponents.get(code, _exponents().get(code, 2))


def currency_code(name: str) -> str:
    """One spelling for a currency: "usd", " USD" and ISO 4217's "840" are all "USD"."""
    code = name.strip().upper()
    return _letter_codes().get(code.zfill(3), code) if code.isdigit() else code


@cache
def _exponents() -> dict[str, int]:
    return {currency.code: currency.exponent for currency in Currency if currency.exponent is not None}


@cache
def _letter_codes() -> dict[str, str]:
    return {f"{currency.number:03}": currency.code for currency in Currency}
