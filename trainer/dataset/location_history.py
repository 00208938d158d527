"""Each location's fraud history as it was known at any given time."""

from dataclasses import dataclass

import numpy as np

from fraudscore.model.arrays import Bools, Codes, Floats, Ints, Keys, kernel
from fraudscore.model.features.cards.retention import DAY
from fraudscore.model.features.transaction.key_index import ABSENT, KeyIndex
from fraudscore.model.features.transaction.known_fraud import (
    AT,
    DATES,
    FIGURES,
    LAST_CLEAN,
    MEMORY,
    NEWEST_LABEL,
    NO_DATE,
    RUN_BEGAN,
    KnownFraud,
    fill_known,
)

RECENT = 7 * DAY
NEVER = np.iinfo(np.int64).max
DAY_BITS = 32


@dataclass(frozen=True)
class Reports:
    """Labels as they arrived: the row that each is about, what it said, and when."""

    rows: Ints
    fraud: Bools
    times: Ints


class LabelLog:
    """The labels of every location that ever had a fraud, and of those in `also`, in order of arrival."""

    def __init__(self, locations: Keys, times: Ints, amounts: Floats, reports: Reports, also: Keys) -> None:
        self._locations = np.union1d(locations[reports.rows[reports.fraud]], also)
        self._index = KeyIndex(self._locations)
        places = self._index.find(locations[reports.rows])
        arrived = np.maximum(reports.times, times[reports.rows])
        kept = np.flatnonzero(places != ABSENT)
        kept = kept[np.argsort(arrived[kept], kind="stable")]
        kept = kept[_grouped(places[kept])]
        rows = reports.rows[kept]
        self._starts = np.searchsorted(places[kept], np.arange(len(self._locations) + 1))
        self._arrived, self._fraud = arrived[kept], reports.fraud[kept]
        self._times, self._amounts = times[rows], amounts[rows]
        # A label stands until the next one about the same row arrives.
        by_row = _grouped(rows)
        again = np.flatnonzero(np.diff(rows[by_row]) == 0)
        self._replaced = np.full(len(rows), NEVER)
        self._replaced[by_row[again]] = self._arrived[by_row[again + 1]]

    def table(self, as_of: int) -> KnownFraud:
        everywhere = np.arange(len(self._locations))
        figures, dates, _ = self._summaries(everywhere, np.full(len(everywhere), as_of))
        hit = figures[:, AT.location_frauds_30d] > 0
        return KnownFraud(as_of, self._locations[hit], figures[hit], dates[hit])

    def daily(self, locations: Keys, times: Ints) -> tuple[Floats, Bools]:
        """KNOWN_FRAUD for each event as of its day's start, and whether its location had any label."""
        places = self._index.find(locations)
        listed = places != ABSENT
        pairs, inverse = np.unique(
            places[listed].astype(np.int64) << DAY_BITS | times[listed] // DAY, return_inverse=True
        )
        pair_places, pair_days = np.divmod(pairs, 1 << DAY_BITS)
        figures, dates, labelled = self._summaries(pair_places, pair_days * DAY)
        found = np.full(len(places), ABSENT, np.int32)
        found[listed] = inverse
        out = np.empty((len(places), len(AT)))
        fill_known(figures, dates, found, times, out, 0)
        return out, np.append(labelled, False)[found]

    def _summaries(self, places: Ints, as_of: Ints) -> tuple[Floats, Ints, Bools]:
        results = (
            np.zeros((len(places), FIGURES)),
            np.zeros((len(places), DATES), np.int64),
            np.zeros(len(places), bool),
        )
        labels = self._arrived, self._replaced, self._fraud, self._times, self._amounts
        _summarise(self._starts[places], self._starts[places + 1], as_of, *labels, *results)
        return results


def _grouped(groups: Ints | Codes) -> Ints:
    """A stable argsort. Sorting the values with their positions packed in is several times as fast."""
    return np.sort(groups.astype(np.int64) << 32 | np.arange(len(groups))) & 0xFFFFFFFF


@kernel
def _summarise(
    starts: Ints,
    stops: Ints,
    as_of: Ints,
    arrived: Ints,
    replaced: Ints,
    fraud: Bools,
    times: Ints,
    amounts: Floats,
    figures: Floats,
    dates: Ints,
    labelled: Bools,
) -> None:
    for query in range(len(starts)):
        now = as_of[query]
        stop, high = starts[query], stops[query]
        while stop < high:
            middle = (stop + high) // 2
            stop, high = (middle + 1, high) if arrived[middle] < now else (stop, middle)
        start = stop
        labels = frauds = recent_labels = recent_frauds = 0
        last_clean = NO_DATE
        while start > starts[query] and arrived[start - 1] >= now - MEMORY:
            start -= 1
            if replaced[start] >= now:
                recent = arrived[start] >= now - RECENT
                labels += 1
                frauds += fraud[start]
                recent_labels += recent
                recent_frauds += recent and fraud[start]
                if not fraud[start]:
                    last_clean = max(last_clean, times[start])
        labelled[query] = labels > 0
        if not frauds:
            continue
        run, began, least = 0, 0, 0.0
        for label in range(start, stop):
            if fraud[label] and replaced[label] >= now:
                dates[query, NEWEST_LABEL] = arrived[label]
                if times[label] > last_clean:
                    began = min(began, times[label]) if run else times[label]
                    least = min(least, amounts[label]) if run else amounts[label]
                    run += 1
        dates[query, RUN_BEGAN], dates[query, LAST_CLEAN] = began, last_clean
        figures[query, AT.location_frauds_30d] = frauds
        figures[query, AT.location_fraud_share_30d] = frauds / labels
        figures[query, AT.location_fraud_share_7d] = recent_frauds / max(recent_labels, 1)
        figures[query, AT.location_fraud_run] = run
        figures[query, AT.location_fraud_run_least_amount] = least
