"""Entity state as sealed pieces, each small enough to be a Kafka record."""

from collections.abc import Iterator

import msgspec
import numpy as np

from fraudscore.model.errors import FraudscoreError
from fraudscore.model.events.money import MAX_AMOUNT
from fraudscore.model.events.values import LAST_TIME_MS
from fraudscore.model.features.entities.state import SIGHTING, EntityState
from fraudscore.model.secret import Secret
from fraudscore.model.stored import require

PIECE_SIGHTINGS = 10_000
_LABEL = b"entities/2"


class _Piece(msgspec.Struct, array_like=True):
    entity: str
    currencies: list[str]
    sightings: memoryview


def pieces(state: EntityState, secret: Secret) -> Iterator[bytes]:
    """The state is copied at once, so it may change while the pieces are taken."""
    copies = {name: entity.sightings() for name, entity in state.entities.items()}
    currencies = list(state.currencies)
    return (
        secret.seal(
            msgspec.msgpack.encode(_Piece(name, currencies, seen[at : at + PIECE_SIGHTINGS].data)), _LABEL
        )
        for name, seen in copies.items()
        for at in range(0, len(seen), PIECE_SIGHTINGS)
    )


def restore(state: EntityState, sealed: bytes, secret: Secret) -> None:
    """Add a piece. State is a set, so pieces may come in any order, twice, or from several snapshots."""
    try:
        piece = msgspec.msgpack.decode(secret.unseal(sealed, _LABEL, "the entity state"), type=_Piece)
        seen = np.frombuffer(piece.sightings, SIGHTING).copy()
        require((seen["time"].view(np.uint64) <= LAST_TIME_MS).all() and (seen["tag"] >= 0).all(), "times")
        require((np.abs(seen["amount"]) <= MAX_AMOUNT).all(), "amounts")
        require((seen["currency"].view(np.uint64) < len(piece.currencies)).all(), "currencies")
    except ValueError:
        raise FraudscoreError("a piece of the stored entity state is damaged") from None
    seen["currency"] = np.array(list(map(state.currency_number, piece.currencies)))[seen["currency"]]
    state.entities[piece.entity].add(seen)
