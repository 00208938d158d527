"""Checking that a partition holds all of a card's events, since its history is kept there."""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np
from xxhash import xxh3_64_intdigest

from fraudscore.model.arrays import Bools, Ints, Keys
from fraudscore.model.events.batch import Events, Problem
from fraudscore.stream.kafka.avro.framing import KEY_HEADER
from fraudscore.stream.kafka.avro.keys import TEXT, key_of, readings
from fraudscore.stream.kafka.records.columns import Blobs, Records
from fraudscore.stream.kafka.records.headers import NO_HEADERS, select_headers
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
_MIXED_KEYS = Problem(
    "mixed_keys", f"the key has another format or schema id than the topic's earlier keys, {_REMEDY}"
)
_MISPLACED = Problem(
    "wrong_partition",
    f"the key doesn't hash to this partition (a custom partitioner, or a changed partition count), {_REMEDY}",
)


class Placement:
    """`partitioner` is None until an event fits only one of the two. From then on all must fit that one.

    So too with `key_form`. A key's bytes choose its partition, so a card in another form goes elsewhere.
    """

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
        forms = _forms(records, events.transactions.cards, np.flatnonzero(good & ~keyed))
        plain = good & keyed
        keyed[list(forms)] = True
        found = dict.fromkeys(np.flatnonzero(good & ~keyed).tolist(), _NOT_CARD)
        good &= keyed
        if self.partitions > 1:
            if strays := self._in_other_forms(plain, forms):
                found |= dict.fromkeys(strays, _MIXED_KEYS)
                good[strays] = False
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
        """Each card's partition, under each partitioner that is still possible.

        If no event has shown the keys' form yet, it is text from now on: another would miss this history.
        """
        form = self.key_form = self.key_form or TEXT
        if form != TEXT:
            keys = Blobs.of([key_of(card, form) for card in keys.filled()])
        names = [self.partitioner] if self.partitioner else list(PARTITIONERS)
        return [PARTITIONERS[name](keys, self.partitions) for name in names]

    def _in_other_forms(self, plain: Bools, forms: dict[int, str]) -> list[int]:
        if self.key_form is None and (seen := Counter({TEXT: int(plain.sum())}) + Counter(forms.values())):
            self.key_form = seen.most_common(1)[0][0]
        strays = [row for row, form in forms.items() if form != self.key_form]
        return strays if self.key_form == TEXT else strays + np.flatnonzero(plain).tolist()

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


def _forms(records: Records, cards: Keys, rows: Ints) -> dict[int, str]:
    """The form of each of these rows' keys, where it holds the row's card."""
    if not len(rows):
        return {}
    in_header = select_headers(records.headers.take(rows), (KEY_HEADER,)).sizes > len(NO_HEADERS)
    columns = rows.tolist(), records.keys.take(rows).filled(), in_header.tolist(), cards[rows].tolist()
    forms: dict[int, str] = {}
    for row, key, id_in_header, card in zip(*columns, strict=True):
        for form, text in readings(key, id_in_header):
            if xxh3_64_intdigest(text) == card:
                forms[row] = form
                break
    return forms
