"""What a card remembers, and for how long. Times are event times, in milliseconds.

Compiled loops in other modules hold these values, and stored state relies on the layout of `ENTRY`.
"""

import numpy as np

from fraudscore.model.features.basics import DAY as DAY
from fraudscore.model.features.basics import HOUR as HOUR
from fraudscore.model.features.basics import Records as Records

LONGEST_SPAN = 30 * DAY
# An event this far behind its card's, or its partition's, newest events still finds all its history.
# A longer step between two dates is a jump, and may be a mistake.
LATENESS = 7 * DAY
RETENTION = LONGEST_SPAN + LATENESS
# Two events of a card with one id, dated at most this far apart, are one event.
REPEAT_HORIZON = 7 * DAY
# A card forgets an event only when this many of its own in a row are dated past its retention.
WITNESSES = 3

# An event sees at most this many earlier ones. Those dated too far ahead of it take up none of the places.
MOST_EVENTS = 256
AHEAD = DAY
# A card that comes to hold MOST_KEPT is thinned to its NEWEST, and a RESERVE that no flood can push out.
MOST_KEPT = 1280
NEWEST = 384
RESERVE = 512

# The low bits of `tag` are from the currency's fingerprint (0 for none), and the rest from the id's.
CURRENCY_BITS = 24
CURRENCY_MASK = np.uint64((1 << CURRENCY_BITS) - 1)
# `categories` has a tag for each of an event's first category columns, in order of name, or else 0.
MOST_CATEGORIES = 3
CATEGORY_BITS = 20

ENTRY = np.dtype(
    [
        ("time", "<i8"),
        ("amount", "<f8"),
        ("location", "<u8"),
        ("tag", "<u8"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("categories", "<u8"),
    ],
    align=True,
)
# A change to one card: keep its `keep` latest entries, and append `add` more. `day` is the stream's clock.
UPDATE = np.dtype([("card", "<u8"), ("day", "<i4"), ("keep", "<i2"), ("add", "<i2")], align=True)
