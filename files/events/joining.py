"""Batches of events as one."""

import itertools
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from fraudscore.model.events.batch import Events, Spend, Texts, Transactions
from fraudscore.model.events.values import folded


def join_events(batches: list[Events]) -> Events:
    """The batches, which hold no bad rows, end to end."""
    first, sizes = batches[0], [len(batch) for batch in batches]
    spend = transactions = None
    if first.spend:
        starts = np.cumsum([0, *sizes]).tolist()
        spends = [
            batch.spend.take(np.arange(len(batch)), len(batch)) if _is_shuffled(batch.spend) else batch.spend
            for batch in batches
            if batch.spend
        ]
        spend = Spend(
            np.concatenate([part.rows + start for part, start in zip(spends, starts, strict=False)]),
            np.concatenate([part.locations for part in spends]),
            np.concatenate([part.amounts for part in spends]),
        )
    if first.transactions:
        parts = [vars(batch.transactions) for batch in batches]
        transactions = Transactions(
            **{name: _join_arrays([part.pop(name) for part in parts], sizes) for name in list(parts[0])}
        )
    currencies = (
        _join_texts([batch.currencies for batch in batches], sizes)
        if any(batch.currencies for batch in batches)
        else None
    )
    return Events(
        ids=_join_ids([batch.ids for batch in batches]),
        numbers=np.concatenate([batch.numbers for batch in batches]),
        texts={name: _join_texts([batch.texts[name] for batch in batches], sizes) for name in first.texts},
        entities={
            name: np.concatenate([batch.entities[name] for batch in batches]) for name in first.entities
        },
        currencies=currencies,
        extras={name: [value for batch in batches for value in batch.extras[name]] for name in first.extras},
        spend=spend,
        transactions=transactions,
    )


def _join_arrays(parts: list[Any], sizes: list[int]) -> Any:
    """A column that only some batches have is NaN in the others."""
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, sizes, strict=True)
    return np.concatenate([np.full(size, np.nan) if part is None else part for part, size in pairs])


def _is_shuffled(spend: Spend) -> bool:
    return bool((spend.rows[1:] < spend.rows[:-1]).any())


def _join_texts(parts: list[Texts | None], sizes: list[int]) -> Texts:
    """With the values that occur, sorted, each in its commonest spelling, whatever the batches were."""
    counts: Counter[str] = Counter()
    for part in filter(None, parts):
        counts.update(dict(zip(part.values, np.bincount(part.codes + 1)[1:].tolist(), strict=False)))
    rarest_first = sorted(+counts, key=lambda value: (counts[value], value))
    values = sorted({folded(value): value for value in rarest_first}.values())
    code_of = {folded(value): code for code, value in enumerate(values)}
    codes = [
        part.spread([code_of.get(folded(value), -1) for value in part.values], -1)
        if part
        else np.full(size, -1)
        for part, size in zip(parts, sizes, strict=True)
    ]
    return Texts(np.concatenate(codes, dtype=np.int32), values)


def _join_ids(parts: list[Any]) -> Any:
    """An array of integers, a Series of text, or a list where there are both. Ten million stay small."""
    if all(isinstance(part, range | np.ndarray) for part in parts):
        arrays = [np.arange(part.start, part.stop) if isinstance(part, range) else part for part in parts]
        if np.result_type(*{array.dtype for array in arrays}).kind in "iu":
            return np.concatenate(arrays)
    if all(isinstance(part, pl.Series) and part.dtype == pl.String for part in parts):
        return pl.concat(parts)
    return list(
        itertools.chain.from_iterable(
            part.tolist() if isinstance(part, np.ndarray) else part for part in parts
        )
    )


def ids_as_series(ids: Any) -> pl.Series:
    return pl.Series(list(map(str, ids)), dtype=pl.String) if isinstance(ids, list) else pl.Series(ids)
