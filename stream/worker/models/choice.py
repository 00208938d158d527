"""Whether a promoted model may replace the live one, and which one a worker that starts should run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from fraudscore.model.decision.fit import misfit
from fraudscore.model.decision.model import Model
from fraudscore.model.decision.scorer import Scorer
from fraudscore.model.errors import FraudscoreError, ModelError, UsageError
from fraudscore.model.features.cards.state import CardState
from fraudscore.model.storage.registry import Entry, Registry
from fraudscore.stream.monitoring.logs import describe
from fraudscore.stream.worker.models.preflight import GroupHistory

type Sample = Sequence[bytes | None]

SAMPLE_EVENTS = 500
_ENTRIES_SEARCHED = 10  # For one that reads the stream. Each must be loaded, and there may be years of them.


def last_good(
    registry: Registry, scorer_for: Callable[[Model], Scorer], look_back: Callable[[], GroupHistory]
) -> tuple[Entry, Scorer, Sample]:
    """What a worker that had never stopped would be running, and the recent events that it can score.

    That is the latest promoted model that may replace the one which the group last ran.
    """
    failures: list[FraudscoreError] = []
    entry_of: dict[Scorer, Entry] = {}

    @cache
    def opened(entry: Entry) -> Scorer | None:
        try:
            entry_of[scorer := scorer_for(registry.ruled(entry.load(), rules))] = entry
        except (ModelError, UsageError) as error:
            failures.append(error)
            return None
        return scorer

    try:
        registry.required(pointer := registry.pointer())
        promoted = registry.promoted(pointer)[::-1]
        versions = [pointer.rules, *(each.rules for each in reversed(pointer.served))]
    except ModelError as error:
        failures.append(error)
        promoted, versions = [], [*range(registry.newest_rules() or 0, 0, -1)]
    rules = _last_readable(registry, versions)
    entries = registry.entries() if promoted or (registry.folder / "models").is_dir() else []
    history = look_back() if entries and entries != promoted[:1] else GroupHistory()
    ran = [entry for entry in entries if entry.hash == history.model]
    live = next(filter(None, map(opened, ran)), None)
    if (events := history.latest_events) and not (ran and promoted and promoted[0] in ran):
        # The group's word may be missing, or the producers may have changed along with the model.
        # What was promoted after the group's model may have been refused, so it comes last.
        others = sorted(promoted[:_ENTRIES_SEARCHED], key=lambda it: bool(ran) and it.number > ran[-1].number)
        known = filter(None, map(opened, [*ran, *others]))
        live = next((each for each in known if len(_scorable(each, events)) > len(events) / 2), live)
    sample = _scorable(live, events)[-SAMPLE_EVENTS:] if live else []
    for scorer in filter(None, map(opened, promoted)):
        if live is None or scorer is live or not objection(live, scorer, sample):
            return entry_of[scorer], scorer, sample
    if live is None:
        raise failures[0]
    return entry_of[live], live, sample


def _last_readable(registry: Registry, versions: Sequence[int | None]) -> int | None:
    """Of these versions of the rules, newest first. None stands for the model's own."""
    for version in dict.fromkeys(versions):
        with suppress(ModelError):
            if version is not None:
                registry.rules_at(version)
            return version
    return None


def _scorable(scorer: Scorer, events: Sample) -> Sample:
    return [events[row] for row in np.flatnonzero(scorer.decode(events).good).tolist()]


def objection(live: Scorer, new: Scorer, sample: Sample) -> str | None:
    """Why `new` may not replace `live`, which has scored the sample."""
    try:
        if fault := mismatch(live, new, sample):
            return f"doesn't match the stream: {fault}"
        # This also compiles what the model needs, while the old one still scores.
        events = new.decode(sample)
        new.score(events, CardState().admit(events) if new.model.kind.keeps_cards else None).json_lines()
    except Exception as error:  # Whatever is wrong with the new model, the old one must go on.
        return f"fails on recent events: {describe(error)}"
    return None


def mismatch(live: Scorer, new: Scorer, sample: Sample) -> str | None:
    old_kind, kind = live.model.kind, new.model.kind
    if conflict := kind.conflict_with(old_kind):
        return conflict
    if new.minor_units != live.minor_units:
        return "it was trained in other units; say which the stream has with --minor-units or --major-units"
    if not sample:
        unproven = kind.needs_more_than(old_kind) or new.model.fields.get("card") != live.model.fields.get(
            "card"
        )
        return "it needs other fields or locations, and no event has come to show them" if unproven else None
    before, after = live.decode(sample), new.decode(sample)
    for problem in after.problems.values():
        return f"it would refuse recent events ({problem})"
    if (fault := misfit(new, after)) and not misfit(live, before):
        return fault
    if before.transactions and after.transactions:
        same = np.array_equal(before.transactions.cards, after.transactions.cards)
        return None if same else "it reads the card from another field"
    return None
