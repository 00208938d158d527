"""The features that describe a card's last few payments, and the hours at which it is used."""

import math

import numpy as np

from fraudscore.model.arrays import Floats, Ints, Keys, kernel
from fraudscore.model.features.cards.retention import DAY, HOUR, LONGEST_SPAN
from fraudscore.model.features.transaction.declarations import SEQUENCE, positions
from fraudscore.model.features.transaction.totals import PARTS, over_views

AT = positions(SEQUENCE)
# Habits are judged on payments at least this old, so that a thief's own spree doesn't become one.
SETTLED = 2 * DAY
SAME_HOUR = 2 * HOUR
QUARTER = 6 * HOUR
NIGHT_BEGINS = 22 * HOUR
BURST = 10 * 60_000


@kernel
def previous(times: Ints, start: int, stop: int, now: int) -> int:
    """The last entry before `stop` that an event dated `now` sees, or one before `start`."""
    index = stop - 1
    while index >= start and not 0 <= now - times[index] < LONGEST_SPAN:
        index -= 1
    return index


def fill_sequence(
    rows: Ints, views: Ints, times: Ints, parts: Ints, locations: Keys, out: Floats, column: int
) -> None:
    """Write SEQUENCE into `out`, from `column` on."""
    _fill(rows, views, times, _times_of_day(times), parts, locations, out, column)


@kernel
def _times_of_day(times: Ints) -> Ints:
    clocks = np.empty_like(times)
    for index in range(len(times)):
        clocks[index] = np.uint64(times[index]) % np.uint64(DAY)
    return clocks


@over_views
def _fill(
    rows: Ints, views: Ints, times: Ints, clocks: Ints, parts: Ints, locations: Keys, out: Floats, column: int
) -> None:
    for view, row in enumerate(rows):
        start, stop, own = views[view, 0], views[view, 1], views[view, 2]
        now, amount, clock, line = times[own], parts[own], clocks[own], out[row, column:]
        earlier = smaller = settled = same_hour = 0
        recent = np.uint64(stop)
        for index in range(np.uint64(start), np.uint64(stop)):
            age, apart = now - times[index], abs(clock - clocks[index])
            seen, old = (age >= 0) & (age < LONGEST_SPAN), (age >= SETTLED) & (age < LONGEST_SPAN)
            earlier += seen
            smaller += seen & (parts[index] < amount)
            settled += old
            same_hour += old & (min(apart, DAY - apart) < SAME_HOUR)
            recent = min(recent, np.uint64(index) if age < SETTLED else np.uint64(stop))
        line[AT.card_share_smaller_30d] = smaller / earlier if earlier else math.nan
        line[AT.card_share_at_this_hour] = same_hour / settled if settled else math.nan

        in_burst, here, largest, smallest = 1, 0, -math.inf, math.inf
        day_sum = recent_sum = amount
        for index in range(recent, np.uint64(stop)):
            age, value = now - times[index], parts[index]
            recent_sum += value if 0 <= age < SETTLED else 0
            if 0 <= age < DAY:
                in_burst += age < BURST
                here += locations[index] == locations[own]
                day_sum += value
                largest, smallest = max(largest, value / PARTS), min(smallest, value / PARTS)
                line[AT.card_count_24h_22_to_04_utc + (clocks[index] - NIGHT_BEGINS) % DAY // QUARTER] += 1
        line[AT.card_count_10m] = in_burst
        line[AT.card_count_here_24h] = here
        line[AT.card_largest_24h] = largest if smallest <= largest else math.nan
        line[AT.card_smallest_24h] = smallest if smallest <= largest else math.nan
        line[AT.card_spend_24h] = day_sum / PARTS
        line[AT.card_mean_48h] = recent_sum / ((earlier - settled + 1) * PARTS)

        first = previous(times, start, stop, now)
        second = previous(times, start, first, now)
        third = previous(times, start, second, now)
        line[AT.previous_amount] = parts[first] / PARTS if first >= start else math.nan
        line[AT.second_previous_amount] = parts[second] / PARTS if second >= start else math.nan
        line[AT.third_previous_amount] = parts[third] / PARTS if third >= start else math.nan
        line[AT.previous_hour_utc] = clocks[first] // HOUR if first >= start else math.nan
        line[AT.seconds_since_second_previous] = (now - times[second]) / 1000 if second >= start else math.nan
