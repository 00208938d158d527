"""Bringing the current model's tables of known fraud up to date, with no training."""

from fraudscore.model.errors import FraudscoreError, UsageError
from fraudscore.model.storage.registry import Entry, Registry
from fraudscore.trainer.dataset.history import Source, read_history
from fraudscore.trainer.dataset.transactions import unfit_for_tables, with_fresh_table
from fraudscore.trainer.lifecycle.tuning import noted


def refresh(registry: Registry, source: Source) -> tuple[Entry, bool]:
    """The entry that is current afterwards, and whether it is new. The data is read outside the lock."""
    reader = registry.required().load()
    if reader.kind.known_as_of is None:
        raise UsageError(f"a {reader.kind.name} model has no tables of known fraud: use `retrain`")
    history = read_history(source, reader)
    with registry.locked() as writer:
        before = writer.required()
        current = writer.in_force()
        if (current.kind.columns.entities, current.money.base) != (
            reader.kind.columns.entities,
            reader.money.base,
        ):
            raise FraudscoreError(f"the current model of {registry.folder} changed meanwhile: run this again")
        if objection := unfit_for_tables(current, history):
            raise FraudscoreError(objection)
        refreshed = with_fresh_table(current, history)
        if refreshed.hash == current.hash:
            return before, False
        after = writer.add(noted(refreshed, f"entry {before.number}, fresh tables"))
        writer.promote(after)
        return after, True
