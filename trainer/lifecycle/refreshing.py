"""Bringing the current model's tables of known fraud up to date, with no training."""

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.features.transaction.known_fraud import MEMORY
from fraudscore.model.storage.registry import Entry, Registry
from fraudscore.model.wording import iso_time
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.dataset.transactions import with_fresh_table
from fraudscore.trainer.lifecycle.tuning import noted


def refresh(registry: Registry, source: Source) -> tuple[Entry, bool]:
    """The entry that is current afterwards, and whether it is new. The data is read outside the lock."""
    reader = registry.required().load()
    if reader.kind.known_as_of is None:
        raise UsageError(f"a {reader.kind.name} model has no tables of known fraud: use `retrain`")
    history = read_history(source, reader)
    if not (history.outcomes == 1).any():
        raise FraudscoreError(
            "no row of the data is known to be fraud, which would empty the tables: check --labels"
        )
    assert history.now is not None and history.times is not None
    if (first := int(history.times.min())) > max(history.now - MEMORY, reader.provenance.first_time or 0):
        raise FraudscoreError(
            f"the data begins at {iso_time(first)}, and the tables would lose the fraud before that: "
            "give at least the last 30 days"
        )
    with registry.locked() as writer:
        before = writer.required()
        current = writer.in_force()
        if (current.kind.columns.entities, current.money.base) != (
            reader.kind.columns.entities,
            reader.money.base,
        ):
            raise FraudscoreError(f"the current model of {registry.folder} changed meanwhile: run this again")
        assert current.kind.known_as_of is not None
        if history.now + 1 < current.kind.known_as_of:
            raise FraudscoreError(
                f"the data ends at {iso_time(history.now)}, and the tables of {before} are newer: "
                f"they are as of {iso_time(current.kind.known_as_of)}"
            )
        refreshed = with_fresh_table(current, history)
        if refreshed.hash == current.hash:
            return before, False
        after = writer.add(noted(refreshed, f"entry {before.number}, fresh tables"))
        writer.promote(after)
        return after, True
