"""A file of any size as batches of events, ready for a model to score."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from fraudscore.files.chunks import BadRows
from fraudscore.files.columns.needs import Needs
from fraudscore.files.events.checking import report, require_fit
from fraudscore.files.events.parsing import parse_events
from fraudscore.files.events.parts import WARM_IDS, open_data, open_warm, read_parts
from fraudscore.files.names import listed
from fraudscore.files.source import Source
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import Events


def read_events(
    source: Source, scorer: Scorer, bad: BadRows | None = None, warm: bool = False
) -> Iterator[Events]:
    """The events of `source.data` in order, or with `warm` those of `source.warm`.

    Bad rows stay among them, and are reported to `bad`.
    """
    tables, last = open_warm(source, scorer.model) if warm else open_data(source, scorer.model)[1], None
    for part in read_parts(tables, Needs.of_model(source, scorer), WARM_IDS if warm else 0):
        origin, missing = part.chunk.origin, [name for name in scorer.copy if name not in part.plan.extras]
        if missing and not (warm or origin.sparse):
            raise FraudscoreError(f"--copy: {origin.name} has no column {listed(missing)}")
        events = parse_events(part)
        events = scorer.accept(
            replace(events, ids=events.ids.to_list()) if isinstance(events.ids, pl.Series) else events
        )
        if last is not (last := origin):
            require_fit(scorer, part.chunk, events)
        if bad:
            report(bad, part.chunk, events)
        yield events
