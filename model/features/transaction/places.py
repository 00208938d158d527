"""Where a card spends: the cluster of each location, and the features from clusters and distances."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from fraudscore.model.arrays import Codes, Floats, Ints, kernel
from fraudscore.model.events.batch import fingerprints
from fraudscore.model.events.locations import Locations
from fraudscore.model.features.cards.retention import DAY, HOUR, LONGEST_SPAN, Records
from fraudscore.model.features.transaction.declarations import CLUSTERS, TRAVEL_ON_EARTH, positions
from fraudscore.model.features.transaction.key_index import ABSENT, KeyIndex
from fraudscore.model.features.transaction.totals import PARTS, WEEK, Valued, over_views

AT = positions((*TRAVEL_ON_EARTH, *CLUSTERS))
DEGREES_AN_HOUR = 15
EARTH_RADIUS_KM = 6371.0088
# Times are often cut to the minute, and two purchases in one minute shouldn't make a speed infinite.
SHORTEST_JOURNEY = 60_000
FARTHEST = float(np.finfo(np.float32).max)
NOWHERE = -1
UNSEEN = -2
# More than a history has entries, so that an age and a place in the history fit in one number.
PLACES = 1 << 31

Singles = NDArray[np.float32]


class Places:
    """Locations with coordinates, arranged for look-up by fingerprint."""

    def __init__(self, locations: Locations, clusters: Ints) -> None:
        keys = fingerprints(locations.ids)
        order = np.argsort(keys)
        self._index = KeyIndex(keys[order])
        # Cut to the precision that state keeps, so that it doesn't matter who supplies a place's coordinates.
        self._coordinates = locations.coordinates[order].clip(-FARTHEST, FARTHEST).astype(np.float32)
        self._clusters = clusters[order].astype(np.int32)
        self._geographic = locations.geographic

    def fill(self, entries: Records, valued: Valued, out: Floats, column: int) -> Floats:
        """Write the travel and cluster features into the last columns of `out`, and give the local hours."""
        found, clusters = self._index.find(valued.locations), np.empty(len(entries), np.int32)
        if _cluster(entries, found, self._clusters, clusters):
            unseen = np.flatnonzero(clusters == UNSEEN)
            clusters[unseen] = self._nearest_clusters(
                np.column_stack([entries[axis][unseen] for axis in "xy"])
            )
        hours = np.zeros(len(out))
        when = valued.rows, valued.views, valued.times, valued.parts
        where = entries, found, clusters, self._coordinates, self._geographic
        _place_features(*when, *where, hours, out, column)
        return hours

    def _nearest_clusters(self, coordinates: Singles) -> Codes:
        # A card's history repeats its few places, and a search costs far more than this sort.
        pairs, inverse = np.unique(coordinates.view(np.uint64).ravel(), return_inverse=True)
        _, nearest = self._tree.query(self._points(pairs.view(np.float32).reshape(-1, 2)))
        return self._clusters[nearest][inverse]

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self._points(self._coordinates))

    def _points(self, coordinates: Singles) -> Floats:
        wide = coordinates.astype(np.float64)
        return unit_vectors(wide) if self._geographic else wide


def unit_vectors(degrees: Floats) -> Floats:
    """Points on a sphere, whose straight-line distances are in the order of their great-circle distances."""
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


@kernel
def _cluster(entries: Records, found: Codes, known: Codes, clusters: Codes) -> int:
    """Find each entry's cluster. Gives the number that are UNSEEN."""
    unseen = 0
    for index in range(len(entries)):
        if found[index] != ABSENT:
            clusters[index] = known[found[index]]
        elif math.isfinite(entries[index]["x"]) and math.isfinite(entries[index]["y"]):
            clusters[index] = UNSEEN
            unseen += 1
        else:
            clusters[index] = NOWHERE
    return unseen


@kernel
def _position(entries: Records, found: Codes, coordinates: Singles, index: int) -> tuple[float, float]:
    """An event's own coordinates come before its location's."""
    entry = entries[index]
    if math.isfinite(entry["x"]) and math.isfinite(entry["y"]):
        return np.float64(entry["x"]), np.float64(entry["y"])
    place = found[index]
    return np.float64(coordinates[place, 0]), np.float64(coordinates[place, 1])


@over_views
def _place_features(
    rows: Ints,
    views: Ints,
    times: Ints,
    parts: Ints,
    entries: Records,
    found: Codes,
    clusters: Codes,
    coordinates: Singles,
    geographic: bool,
    hours: Floats,
    out: Floats,
    column: int,
) -> None:
    # One event's sums: NOWHERE's, then each cluster's.
    sums = np.zeros(out.shape[1] - column - AT.online_spend_7d, np.int64)
    for view, row in enumerate(rows):
        start, stop, own = np.uint64(views[view, 0]), np.uint64(views[view, 1]), views[view, 2]
        now, here = times[own], clusters[own]
        bought = bought_here = 0
        week_start = stop
        # The age and the place in the history as one number, whose least is the latest event with a position.
        latest = LONGEST_SPAN * PLACES
        for index in range(start, stop):
            age = now - times[index]
            seen = (age >= 0) & (age < LONGEST_SPAN)
            week_start = min(week_start, np.uint64(index) if age < WEEK else stop)
            purchase = max(parts[index], 0) if seen else 0
            bought += purchase
            bought_here += purchase if clusters[index] == here else 0
            age = age if seen & (clusters[index] != NOWHERE) else LONGEST_SPAN
            latest = min(latest, age * PLACES + int(np.int64(stop - index)) - 1)
        sums[here + 1] += parts[own]
        for index in range(week_start, stop):
            if 0 <= now - times[index] < WEEK:
                sums[clusters[index] + 1] += parts[index]
        for place in range(len(sums)):
            out[row, column + AT.online_spend_7d + place] = sums[place] / PARTS
            sums[place] = 0
        gap, last = latest // PLACES, views[view, 1] - 1 - latest % PLACES
        distance = hours[row] = math.nan
        if here != NOWHERE or gap < LONGEST_SPAN:
            _, longitude = _position(entries, found, coordinates, last if here == NOWHERE else own)
            hours[row] = (now % DAY // HOUR + np.rint(longitude / DEGREES_AN_HOUR)) % 24
        if gap < LONGEST_SPAN and here != NOWHERE:
            x, y = _position(entries, found, coordinates, own)
            last_x, last_y = _position(entries, found, coordinates, last)
            if geographic:
                north, east = math.sin(math.radians(x - last_x) / 2), math.sin(math.radians(y - last_y) / 2)
                half = (
                    north * north + math.cos(math.radians(x)) * math.cos(math.radians(last_x)) * east * east
                )
                distance = 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(half, 1.0)))
            else:
                distance = math.sqrt((x - last_x) ** 2 + (y - last_y) ** 2)
        out[row, column + AT.km_from_last] = distance
        out[row, column + AT.km_per_hour] = distance * HOUR / max(gap, SHORTEST_JOURNEY)
        out[row, column + AT.card_share_in_this_cluster_30d] = (
            bought_here / bought if bought > 0 else math.nan
        )
