"""Time zones as a column names them: abbreviations, offsets and IANA names."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
lazy from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from fraudscore.model.arrays import Bools, Floats

MINUTE_MS, DAY_MS = 60_000, 86_400_000

# Hours east. CST is America's, as in RFC 5322. IST is left out: India, Ireland and Israel all use it.
ABBREVIATIONS = frozendict(
    Z=0, UTC=0, GMT=0, WET=0, WEST=1, BST=1, CET=1, CEST=2, EET=2, EEST=3, MSK=3, WAT=1, CAT=2, SAST=2, EAT=3,
    PKT=5, ICT=7, WIB=7, HKT=8, SGT=8, PHT=8, AWST=8, JST=9, KST=9, ACST=9.5, ACDT=10.5, AEST=10, AEDT=11,
    NZST=12, NZDT=13, HST=-10, AKST=-9, AKDT=-8, PST=-8, PDT=-7, MST=-7, MDT=-6, CST=-6, CDT=-5, EST=-5,
    EDT=-4, ADT=-3, NST=-3.5, NDT=-2.5, BRT=-3, ART=-3,
)  # fmt: skip
_REGIONS = frozendict(
    PT="America/Los_Angeles", MT="America/Denver", CT="America/Chicago", ET="America/New_York"
)
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+]?)(?:(\d\d?):([0-5]\d)(?::00)?|(\d{1,5}(?:\.\d+)?))")
_FURTHEST_MINUTES = 14 * 60
_LAST_DAY = 2_932_890  # Short of the year 10000 in any zone.


@lru_cache(maxsize=4096)
def zone_of(text: str) -> tzinfo | None:
    name = text.strip().upper().replace("\u2212", "-")
    minutes = ABBREVIATIONS[name] * 60 if name in ABBREVIATIONS else _offset_minutes(name)
    if minutes is not None:
        return timezone(timedelta(minutes=minutes))
    key = _REGIONS.get(name) or _iana_names().get(name.replace(" ", "_"))
    return ZoneInfo(key) if key else None


def fixed_minutes(text: str) -> float:
    """Minutes east of an offset or abbreviation, and NaN for anything else."""
    offset = zone.utcoffset(None) if (zone := zone_of(text)) else None
    return np.nan if offset is None else offset.total_seconds() / 60


def _offset_minutes(text: str) -> float | None:
    """From +05:30 or +0530, or a number of hours, minutes or seconds, which its size tells apart."""
    if not (match := _OFFSET.fullmatch(text)):
        return None
    sign, hours, minutes, number = match.groups()
    if not hours and len(number) == 4 and number.isdigit() and int(number) <= 1400:
        hours, minutes = number[:2], number[2:]
    if hours:
        east = int(hours) * 60.0 + int(minutes)
    else:
        size = float(number)
        east = size * 60 if size <= 14 else size if size <= _FURTHEST_MINUTES else size / 60
    is_real = east < 24 * 60 if hours else east <= _FURTHEST_MINUTES and not east % 15
    return (-east if sign == "-" else east) if is_real else None


@cache
def _iana_names() -> dict[str, str]:
    # The machine's own zone would make a verdict depend on where it is worked out.
    return {name.upper(): name for name in available_timezones() - {"localtime"}}


def minutes_east(zone: tzinfo, times: Floats, on_the_wall: Bools) -> Floats:
    """The zone's offset at each time, which is in UTC or else as the zone's own clocks show it."""
    if (fixed := zone.utcoffset(None)) is not None:
        return np.full(len(times), fixed.total_seconds() / 60)
    days, day_of = np.unique(np.clip(times // DAY_MS, 0, _LAST_DAY), return_inverse=True)
    around = np.array([[_east(zone, (day + by) * 1440, False) for by in (-1, 2)] for day in days.tolist()])
    east, later = around.reshape(-1, 2)[day_of].T.copy()
    # Only near a change of the clocks does the time of day matter.
    for wall in False, True:
        rows = np.flatnonzero((east != later) & (on_the_wall == wall))
        minutes, minute_of = np.unique(times[rows] // MINUTE_MS, return_inverse=True)
        east[rows] = np.array([_east(zone, minute, wall) for minute in minutes.tolist()])[minute_of]
    return east


@lru_cache(maxsize=1 << 16)
def _east(zone: tzinfo, minute: float, on_the_wall: bool) -> float:
    """An hour that the clocks show twice is taken as the first."""
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    offset = (moment.replace(tzinfo=zone) if on_the_wall else moment.astimezone(zone)).utcoffset()
    return (offset or timedelta()) // timedelta(minutes=1)
