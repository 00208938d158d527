"""Every kind of model. A new one is a subclass of `Kind`, and a name in `AnyKind`."""

from typing import get_args

from fraudscore.model.features.columns import Columns
from fraudscore.model.features.kind import Kind
from fraudscore.model.features.summary import SummaryKind
from fraudscore.model.features.tabular import FeaturesKind
from fraudscore.model.features.transaction import TransactionKind

__all__ = ["KINDS", "AnyKind", "Columns", "FeaturesKind", "Kind", "SummaryKind", "TransactionKind"]

AnyKind = FeaturesKind | SummaryKind | TransactionKind
KINDS: frozendict[str, type[Kind]] = frozendict({kind.name: kind for kind in get_args(AnyKind)})
