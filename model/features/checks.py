"""The checks that every event passes before it is scored or trained on, whatever it was read from."""

from dataclasses import replace

import numpy as np

from fraudscore.model.arrays import Floats
from fraudscore.model.events.batch import Cause, Events, Problems, Texts, Transactions, reject
from fraudscore.model.events.money import MAX_AMOUNT, Money, currency_code
from fraudscore.model.features.columns import Columns

_AMOUNT_RANGE = f"an amount must be a finite number of at most {MAX_AMOUNT:.0e}"


def accept(events: Events, columns: Columns, money: Money, minor_units: bool, geographic: bool) -> Events:
    """The events with amounts in major units, and with the problem of each that can't be scored."""
    problems = dict(events.problems)
    events = replace(events, problems=problems)
    if events.currencies:
        _check_rates(events.currencies, money, problems)
    if minor_units:
        events = _in_major_units(events, columns, money.minor_units_of(events.currencies, len(events)))
    if columns.numeric and np.isinf(events.numbers).any():
        for name, column in zip(columns.numeric, events.numbers.T, strict=True):
            reject(
                problems, np.flatnonzero(np.isinf(column)), Cause.INVALID_FIELD, f"`{name}` must be finite"
            )
    if events.spend:
        rows, amounts = events.spend.rows, events.spend.amounts
        if not 0 <= amounts.min(initial=0) <= amounts.max(initial=0) <= MAX_AMOUNT:
            reject(problems, rows[amounts < 0], Cause.INVALID_AMOUNT, "a summary's amount can't be negative")
            reject(problems, rows[~(amounts <= MAX_AMOUNT)], Cause.INVALID_AMOUNT, _AMOUNT_RANGE)
    if events.transactions:
        events = replace(events, transactions=_checked(events.transactions, geographic, problems))
    return events


def _check_rates(currencies: Texts, money: Money, problems: Problems) -> None:
    unknown = np.flatnonzero(np.isnan(money.rates_of(currencies, len(currencies.codes))))
    for row in unknown.tolist():
        code = currency_code(currencies.at(row) or "")
        # Only what looks like a currency code is quoted: a wrongly mapped field could hold anything.
        name = code if len(code) == 3 and code.isascii() and code.isalpha() else "the event's currency"
        advice = "" if money.base else "; it was trained without currencies"
        reject(problems, [row], Cause.NO_RATE, f"the model has no rate for {name}{advice}")


def reject_unknown_exponents(events: Events, money: Money) -> Events:
    """For amounts in minor units. A wrong guess at a unit's size would be off by a factor of a hundred."""
    named = events.currencies or Texts(np.full(len(events), -1, np.int32), [])
    problems = dict(events.problems)
    for index, name in enumerate([money.base, *named.values], start=-1):
        if name and money.needs_exponent(name) and not np.isnan(money.rate(name)):
            detail = (
                f"processors differ on the minor unit of {currency_code(name)}: "
                "train with a --rates file that gives its `exponent`"
            )
            reject(problems, np.flatnonzero(named.codes == index), Cause.NO_RATE, detail)
    return replace(events, problems=problems)


def _in_major_units(events: Events, columns: Columns, minor: Floats) -> Events:
    if events.spend:
        return replace(
            events, spend=replace(events.spend, amounts=events.spend.amounts / minor[events.spend.rows])
        )
    if events.transactions:
        amounts = events.transactions.amounts / minor
        return replace(events, transactions=replace(events.transactions, amounts=amounts))
    if columns.amount:
        events = replace(events, numbers=events.numbers.copy())
        events.numbers[:, columns.numeric.index(columns.amount)] /= minor
    return events


def _checked(transactions: Transactions, geographic: bool, problems: Problems) -> Transactions:
    out_of_range = ~(np.abs(transactions.amounts) <= MAX_AMOUNT)
    reject(problems, np.flatnonzero(out_of_range), Cause.INVALID_AMOUNT, _AMOUNT_RANGE)
    first, second = np.abs(transactions.coordinates.T)
    limits = (90, 360) if geographic else (1e15, 1e15)
    off_the_map = np.flatnonzero((first > limits[0]) | (second > limits[1]))
    reject(problems, off_the_map, Cause.INVALID_FIELD, "the coordinates are out of range")
    halves = np.isnan(first) != np.isnan(second)
    if not halves.any():
        return transactions
    return replace(transactions, coordinates=np.where(halves[:, None], np.nan, transactions.coordinates))
