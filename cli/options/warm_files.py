"""Reading --warm files for commands that score a topic."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from fraudscore.cli.options.data import FileOptions
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.batch import as_list
from fraudscore.model.features.decoding import ROLES
from fraudscore.stream.kafka.records.columns import Blobs
from fraudscore.stream.scoring.file_history import FileHistory, HistoryReader
lazy from fraudscore.files import BadRows, join_events, read_events


def history_reader(
    paths: Sequence[Path], options: FileOptions, model: Model, progressed: Callable[[], None] = lambda: None
) -> HistoryReader:
    """The files are read only when a partition has no state yet, but a missing one is reported now."""
    for path in paths:
        path.stat()
    source = options.source(paths[0])
    # The stream's name for a role is only tried first, but its name for a feature would be required.
    roles = {role: name for role, name in source.fields.items() if role in ROLES}
    source = replace(source, warm=tuple(paths), fields=roles)

    def read(model: Model = model) -> FileHistory:
        scorer = Scorer(model, fields=source.fields, minor_units=source.minor_units, copy=["card"])
        # These bring in Polars, which a worker whose state is already in Kafka never needs.

        bad, batches, keys = BadRows(), [], []
        for batch in read_events(source, scorer, bad, warm=True):
            progressed()
            events = batch.take(batch.good.nonzero()[0])
            keys.append(Blobs.of([str(card).encode() for card in as_list(events.extras["card"])]))
            batches.append(replace(events, extras={}))
        if not any(map(len, batches)):
            raise FraudscoreError("the --warm files hold no transaction that can be read")
        return FileHistory(join_events(batches), Blobs.joined(keys))

    return read
