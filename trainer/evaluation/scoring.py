"""Scoring a file of any size, a batch at a time."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from fraudscore.files import Arrivals, BadRows, Source, arrivals, is_live, name_of, read_events, watched
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.decision.verdicts import Verdicts
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.entities.state import EntityState
from fraudscore.model.progress import Progress
from fraudscore.model.wording import iso_time

log = logging.getLogger(__name__)

BATCHES_AHEAD = 4


@dataclass
class Tally:
    scored: int = 0
    flagged: int = 0
    bad: int = 0
    older: int = 0
    """Rows from before the model's table of location history was known."""


def score_file(
    scorer: Scorer, source: Source, write: Callable[[bytes], object], sort: bool | None = None
) -> Tally:
    """Write a JSON line for each row that can be scored, in the input's order, and log each of the others."""
    tally, bad, progress = Tally(), BadRows(None), Progress("scoring rows")
    for verdicts in score_batches(scorer, source, bad, sort):
        write(verdicts.json_lines())
        tally.scored += len(verdicts)
        tally.flagged += int(verdicts.fraud.sum())
        tally.older += scorer.model.kind.older_rows(verdicts.events)
        progress.advance(len(verdicts.events))
    if not progress.done:
        raise FraudscoreError(f"{name_of(source.data)} has no rows")
    tally.bad = bad.count
    _summarise(tally, scorer)
    return tally


def score_batches(
    scorer: Scorer, source: Source, bad: BadRows, sort: bool | None = None
) -> Iterator[Verdicts]:
    """Verdicts in the input's order, with the bad rows still among their events.

    `sort` says whether cards meet the rows in order of time or as they come. By default the rows show which.
    """
    kind, data = scorer.model.kind, source.data
    cards = CardState() if kind.keeps_cards else None
    if source.warm:
        if cards is None:
            raise UsageError(f"--warm gives cards their history, and a {kind.name} model keeps none")
        bad.count += _warm(cards, scorer, source, sort)
    # A thread that waits on a pipe would keep an interrupted command from ending.
    live = is_live(data)
    batches = read_events(source, scorer, bad)
    if isinstance(data, Path) and not live:
        batches = _ahead(batches)
    if cards is None:
        yield from map(scorer.score, batches)
    elif (ordered := arrivals(batches, name_of(data), sort, live)).places is not None:
        yield from _as_written(scorer, cards, ordered)
    else:
        batches = ordered.batches if sort is False else watched(ordered.batches, name_of(data), live)
        if kind.columns.entities and cards.entities is not None and not live:
            batches = _with_stragglers(batches, cards.entities)
        yield from (scorer.score(events, cards.admit(events)) for events in batches)


def _with_stragglers(batches: Iterator[Events], entities: EntityState) -> Iterator[Events]:
    """Entities go by dates alone, so a batch also sees those rows of the next that are older than its own."""
    for events, following in pairwise(chain(batches, [None])):
        assert events is not None and events.transactions is not None
        if following is not None and following.transactions is not None:
            older = following.transactions.times < events.transactions.times.max(initial=0)
            entities.observe(following.take(np.flatnonzero(older)))
        yield events


def _as_written(scorer: Scorer, cards: CardState, ordered: Arrivals) -> Iterator[Verdicts]:
    """Work out the features in order of time, and then judge the rows in the file's order."""
    assert ordered.places is not None
    kind, money = scorer.model.kind, scorer.model.money
    rows = np.flatnonzero(np.concatenate([events.good for events in ordered.written]))[ordered.places]
    matrix = np.zeros((sum(map(len, ordered.written)), len(kind.names)))
    for events in ordered.batches:
        matrix[rows[: len(events)]] = kind.matrix(events, money, cards.admit(events))
        rows = rows[len(events) :]
    for events in ordered.written:
        yield scorer.decide(events, matrix[: len(events)])
        matrix = matrix[len(events) :]


def _warm(cards: CardState, scorer: Scorer, source: Source, sort: bool | None) -> int:
    """Add `source.warm` to the cards, and count its bad rows."""
    bad, progress, name = BadRows(), Progress("warming cards"), "the --warm history"
    batches = arrivals(read_events(source, scorer, bad, warm=True), name, sort).batches
    for events in batches if sort is False else watched(batches, name):
        cards.admit(events)
        progress.advance(len(events) - len(events.problems))
    log.info("warmed the cards with %s rows", f"{progress.done:,}")
    return bad.count


def _ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Read on another thread while earlier items are used: Polars and the kernels free the GIL."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(BATCHES_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def _summarise(tally: Tally, scorer: Scorer) -> None:
    kind = scorer.model.kind
    if tally.older and kind.known_as_of is not None:
        log.warning(
            "%s rows are older than the model's table of location history (%s), which may already hold "
            "their own frauds; `evaluate` and `backtest` judge such rows fairly",
            f"{tally.older:,}",
            iso_time(kind.known_as_of),
        )
    unread = f"; {tally.bad:,} bad rows could not be scored" if tally.bad else ""
    log.info("scored %s rows, and flagged %s as fraud%s", f"{tally.scored:,}", f"{tally.flagged:,}", unread)
