"""The transaction kind of model, and the features that it computes from a card's and a location's past."""

from fraudscore.model.features.transaction.kind import TransactionKind

__all__ = ["TransactionKind"]
