"""Scoring a file of any size, a batch at a time."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fraudscore.files import BadRows, Source, name_of, read_events
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.events.batch import Events
from fraudscore.model.features.cards.state import CardState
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
    backwards: int = 0
    """Rows dated before the row above them."""


def score_file(scorer: Scorer, source: Source, write: Callable[[bytes], object]) -> Tally:
    """Write a JSON line for each row that can be scored, in the input's order, and log each of the others."""
    kind, tally, bad, progress = scorer.model.kind, Tally(), BadRows(None), Progress("scoring rows")
    cards = CardState() if kind.keeps_cards else None
    if source.warm:
        if cards is None:
            raise UsageError(f"--warm gives cards their history, and a {kind.name} model keeps none")
        tally.bad = _warm(cards, scorer, source)
    batches = read_events(source, scorer, bad)
    # A thread that waits on a pipe would keep an interrupted command from ending.
    on_disk = isinstance(source.data, Path) and (source.data.is_file() or source.data.is_dir())
    for events in _ahead(batches) if on_disk else batches:
        verdicts = scorer.score(events, None if cards is None else cards.admit(events))
        write(verdicts.json_lines())
        tally.scored += len(verdicts)
        tally.flagged += int(verdicts.fraud.sum())
        tally.older += kind.older_rows(events)
        tally.backwards += _backwards(events)
        progress.advance(len(events))
    if not progress.done:
        raise FraudscoreError(f"{name_of(source.data)} has no rows")
    tally.bad += bad.count
    _summarise(tally, scorer)
    return tally


def _warm(cards: CardState, scorer: Scorer, source: Source) -> int:
    """Add `source.warm` to the cards, and count its bad rows."""
    bad, progress = BadRows(), Progress("warming cards")
    for events in read_events(source, scorer, bad, warm=True):
        cards.admit(events)
        progress.advance(len(events))
    log.info("warmed the cards with %s rows", f"{progress.done - bad.count:,}")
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


def _backwards(events: Events) -> int:
    if events.transactions is None:
        return 0
    return int(np.count_nonzero(np.diff(events.transactions.times[events.good]) < 0))


def _summarise(tally: Tally, scorer: Scorer) -> None:
    kind = scorer.model.kind
    if tally.older and kind.known_as_of is not None:
        log.warning(
            "%s rows are older than the model's table of location history (%s), which may already hold "
            "their own frauds; `evaluate` and `backtest` judge such rows fairly",
            f"{tally.older:,}",
            iso_time(kind.known_as_of),
        )
    if tally.backwards > tally.scored / 4:
        log.warning(
            "the rows aren't in time order, and each sees only its card's earlier rows above it; "
            "sort the file with the oldest first"
        )
    unread = f"; {tally.bad:,} bad rows were left out" if tally.bad else ""
    log.info("scored %s rows, and flagged %s as fraud%s", f"{tally.scored:,}", f"{tally.flagged:,}", unread)
