from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from monitor.domain.windows import Calendar


@pytest.mark.parametrize(("monday", "hours"), [(date(2026, 3, 23), 167), (date(2026, 10, 19), 169)])
def test_daylight_saving_changes_the_length_of_a_week(monday, hours):
    assert Calendar(timezone="Europe/Berlin").window_of(monday).length == timedelta(hours=hours)


def test_monday_midnight_is_in_that_week_and_no_other():
    calendar, midnight = Calendar(), datetime(2026, 1, 5, tzinfo=UTC)
    assert calendar.containing(midnight).start == midnight
    assert calendar.containing(midnight - timedelta.resolution).end == midnight


def test_on_a_wednesday_the_last_closed_week_ended_on_its_first_day():
    wednesday = datetime(2026, 1, 7, 12, tzinfo=UTC)
    assert Calendar().last_closed(wednesday).end == datetime(2026, 1, 5, tzinfo=UTC)
    assert Calendar(starts="sunday").last_closed(wednesday).end == datetime(2026, 1, 4, tzinfo=UTC)


def test_months_have_their_own_lengths():
    calendar = Calendar("month")
    first, last = calendar.window_of(date(2027, 12, 31)), calendar.window_of(date(2028, 4, 1))
    assert [month.length.days for month in calendar.between(first, last)] == [31, 31, 29, 31, 30]


def test_a_day_whose_midnight_is_skipped_starts_at_one():
    calendar = Calendar("day", timezone="America/Santiago")
    window = calendar.window_of(date(2026, 9, 6))
    assert (calendar.local(window.start).hour, window.length) == (1, timedelta(hours=23))


def test_a_window_is_named_by_its_local_date():
    calendar = Calendar(timezone="Pacific/Auckland")
    start = calendar.window_of(date(2026, 3, 25)).start
    assert calendar.describe(start) == "the week of 2026-03-23"


@pytest.mark.parametrize("period", ["day", "week", "month"])
@pytest.mark.parametrize(
    ("zone", "year"),
    [
        ("Europe/Berlin", 2026),
        ("America/Santiago", 2026),  # skips a midnight
        ("America/Havana", 2026),  # repeats a midnight
        ("America/Nuuk", 2026),  # skips the hour before a midnight
        ("Australia/Lord_Howe", 2026),  # moves by half an hour
        ("Pacific/Apia", 2011),  # skipped 30 December
    ],
)
def test_windows_tile_a_year_in_both_directions(period, zone, year):
    calendar = Calendar(period, "sunday", zone)
    first, last = calendar.window_of(date(year, 1, 1)), calendar.window_of(date(year + 1, 1, 1))
    windows = list(calendar.between(first, last))

    assert (windows[0], windows[-1]) == (first, last)
    for earlier, later in pairwise(windows):
        assert earlier.start < earlier.end == later.start
        assert calendar.shift(later, -1) == earlier
        assert calendar.containing(earlier.start + earlier.length / 2) == earlier
