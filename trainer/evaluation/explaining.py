"""One event's verdict, with every feature's value and contribution."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np

from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import EventError
from fraudscore.model.events.batch import Events, as_list, fingerprints
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.features.entities.recalling import related

Past = Callable[[], Iterable[Events]]
"""Starts a pass over earlier events, in the order in which they arrived."""


def decode_event(scorer: Scorer, text: bytes) -> Events:
    event = scorer.decode([text])
    if event.problems:
        raise EventError(f"the event can't be scored: {event.problems[0]}")
    return event


def find_event(id: str, past: Past) -> Events:
    """The first event with this id."""
    for events in past():
        for row in np.flatnonzero(fingerprints(as_list(events.ids)) == fingerprints([id])).tolist():
            if row not in events.problems:
                return events.take(np.array([row]))
    raise EventError("the history holds no event with that id that can be scored")


def explain(scorer: Scorer, event: Events, past: Past) -> dict[str, Any]:
    """The verdict, and under `features` each one's value and contribution, largest first."""
    model, history = scorer.model, None
    facts: dict[str, float] = {}
    if event.transactions:
        known = list(related(event, past())) if event.entities else []
        cards, earlier = CardState(), _card_before(event, known if event.entities else past())
        for events in earlier:
            cards.admit(events)
        history, facts = cards.admit(event), {"earlier_events": sum(map(len, earlier))}
        for events in known:
            assert history.entities is not None
            history.entities.observe(events)
    verdicts = scorer.score(event, history)
    reasons = sorted(verdicts.explanation(0), key=lambda reason: -reason.contribution)
    if (base := model.detector.raw_base) is not None:
        facts |= {"base": base, "raw_score": base + sum(reason.contribution for reason in reasons)}
    features = msgspec.json.decode(msgspec.json.encode(reasons))
    verdict = msgspec.json.decode(verdicts.json_lines())
    return verdict | {"threshold": model.policy.threshold} | facts | {"features": features}


def _card_before(event: Events, past: Iterable[Events]) -> list[Events]:
    """The card's events that arrived before this one or, if it isn't among them, are dated no later."""
    assert event.transactions is not None
    card, time = event.transactions.cards[0], event.transactions.times[0]
    id = fingerprints(as_list(event.ids))
    arrived: list[Events] = []
    dated: list[Events] = []
    for events in past:
        assert events.transactions is not None
        rows = np.flatnonzero(events.good & (events.transactions.cards == card))
        if len(rows):
            own, times = events.take(rows), events.transactions.times[rows]
            same = np.flatnonzero((fingerprints(as_list(own.ids)) == id) & (times == time))
            if len(same):
                return [*arrived, own.take(np.arange(same[0]))]
            arrived.append(own)
            dated.append(own.take(np.flatnonzero(times <= time)))
    return dated
