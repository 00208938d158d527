"""Checking that a partition holds all of a card's events, since its history is kept there."""

import logging
from collections.abc import Callable

import numpy as np
from xxhash import xxh3_64_intdigest

from fraudscore.model.arrays import Bools, Ints
from fraudscore.model.events.batch import Events, Problem
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.partitioners import java_partitions, librdkafka_partitions

log = logging.getLogger(__name__)

PARTITIONERS: dict[str, Callable[[Blobs, int], Ints]] = {
    "java": java_partitions,
    "librdkafka": librdkafka_partitions,
}
_REMEDY = "so the card's history may be on another partition. --repartition serves such a topic"
_NOT_CARD = Problem("key_not_card", f"the record's key is not the event's card, {_REMEDY}")
_MIXED = Problem(
    "mixed_partitioners",
    f"Java and librdkafka producers both write to the topic, {_REMEDY}; --partitioner says which is right",
)
_MISPLACED = Problem(
    "wrong_partition",
    f"the key doesn't hash to this partition (a custom partitioner, or a changed partition count), {_REMEDY}",
)


class Placement:
    """`partitioner` is None until an event fits only one of the two. From then on all must fit that one."""

    def __init__(self, partitions: int, partitioner: str | None = None) -> None:
        self.partitions = partitions
        self.partitioner = partitioner
        self.key_form: str | None = None
        self._reported: set[str] = set()

    def problems(self, records: Records, events: Events) -> dict[int, Problem]:
        assert events.transactions is not None
        good = events.good
        hashes = np.fromiter(map(xxh3_64_intdigest, records.keys.filled()), np.uint64, len(records))
        keyed = hashes == events.transactions.cards
        found = dict.fromkeys(np.flatnonzero(good & ~keyed).tolist(), _NOT_CARD)
        good &= keyed
        if self.partitions > 1:
            if self.partitioner is None:
                self._settle(records, good)
            misplaced = good & ~self._fits(records, self.partitioner or "java")
            if misplaced.any():
                other = self._fits(records, "java") | self._fits(records, "librdkafka")
                found |= {
                    row: _MIXED if other[row] else _MISPLACED for row in np.flatnonzero(misplaced).tolist()
                }
        if found:
            self._report(set(found.values()))
        return found

    def could_hold(self, keys: Blobs) -> list[Ints]:
        """Each key's partition, under each partitioner that is still possible."""
        names = [self.partitioner] if self.partitioner else list(PARTITIONERS)
        return [PARTITIONERS[name](keys, self.partitions) for name in names]

    def _fits(self, records: Records, name: str) -> Bools:
        return PARTITIONERS[name](records.keys, self.partitions) == records.partitions

    def _settle(self, records: Records, good: Bools) -> None:
        java, librdkafka = (good & self._fits(records, name) for name in PARTITIONERS)
        if (java != librdkafka).any():
            self.partitioner = "java" if java.sum() >= librdkafka.sum() else "librdkafka"

    def _report(self, problems: set[Problem]) -> None:
        for problem in problems:
            if problem.reason not in self._reported:
                self._reported.add(problem.reason)
                log.error("events are becoming dead letters (%s): %s", problem.reason, problem.detail)
