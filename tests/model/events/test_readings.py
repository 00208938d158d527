import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from fraudscore.model.events.readings.zones import fixed_minutes, minutes_east, zone_of


@pytest.mark.parametrize("text", ["PST", "pst", "-08:00", "-0800", "UTC-8", "-8", "-480", "-28800"])
def test_spellings_of_one_offset(text):
    assert fixed_minutes(text) == -480


@pytest.mark.parametrize("text", ["IST", "", "+25:00", "17", "localtime", "Mars/Olympus"])
def test_what_is_no_zone(text):
    assert zone_of(text) is None


@pytest.mark.parametrize("name", ["America/New_York", "Europe/London", "Australia/Lord_Howe"])
@pytest.mark.parametrize("on_the_wall", [False, True])
def test_offsets_are_those_of_the_zone_database(name, on_the_wall):
    zone, pick, start = ZoneInfo(name), random.Random(0).randrange, datetime(2026, 3, 1, tzinfo=UTC)
    times = [start + timedelta(minutes=pick(250 * 1440)) for _ in range(5000)]
    local = (time.replace(tzinfo=zone) if on_the_wall else time.astimezone(zone) for time in times)
    milliseconds = np.array([time.timestamp() * 1000 for time in times])
    found = minutes_east(zone_of(name.lower()), milliseconds, np.full(len(times), on_the_wall))
    assert found.tolist() == [time.utcoffset() / timedelta(minutes=1) for time in local]
