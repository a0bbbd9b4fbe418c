"""Finds the rows that have stopped or fallen, against the same day of earlier weeks."""

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from math import sqrt
from typing import NamedTuple

import numpy as np

from monitor.domain.days import Day
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.windows import Calendar
from monitor.drift.daily.reference import DayInput

_OVERALL_SHARE, _SLICE_SHARE = 0.5, 0.2
"""Of the rows that were expected. Slices' sizes shift all the time, so only a collapse is news."""
_FEWEST_OVERALL, _FEWEST_IN_A_SLICE = 10, 30
_SIGMAS = 3


class Fall(NamedTuple):
    slice: Slice
    expected: list[float]
    """The fewest rows of each day of the week, from Monday, but for the one lowest day."""
    before: Day | None
    """The last earlier day on which rows were expected, if they had fallen on it too."""


def find_falls(inputs: DayInput) -> Iterator[Fall]:
    """Overall first."""
    day, calendar = inputs.day, inputs.monitor.window.calendar
    if inputs.is_expected("daily_rows", day):
        return
    recent = inputs.ordinary("daily_rows")[-14:]
    for slice in _much_smaller(day, recent):
        if not set(slice.columns) <= set(inputs.monitor.slice_by):
            continue
        expected = _expected(calendar, inputs.usual((slice, "daily_rows")), slice)
        if has_fallen(calendar, day, slice, expected):
            opens = (d for d in reversed(recent) if is_open(calendar, d, slice, expected))
            before = next(opens, None)
            is_confirmed = before and has_fallen(calendar, before, slice, expected)
            yield Fall(slice, expected, before if is_confirmed else None)


def _much_smaller(day: Day, recent: Sequence[Day]) -> list[Slice]:
    """The slices that have far fewer rows than on their largest recent day. Most days have none."""
    profiled: dict[Slice, object] = {}
    for each in recent:
        profiled |= each.scores
    slices = [OVERALL, *filter(None, profiled)]
    days = (day, *recent)
    rows = np.array([[d.rows, *map(d.slice_rows.get, slices[1:], repeat(0))] for d in days], float)
    rows *= [[each.weight] for each in days]
    least = rows[1:].max(axis=0, initial=0) * list(map(_share, slices))
    return list(compress(slices, ((rows[0] < least) | (least == 0)).tolist()))


def expected_on(calendar: Calendar, day: Day, expected: Sequence[float]) -> float:
    return expected[calendar.local(day.window.start).weekday()]


def is_open(calendar: Calendar, day: Day, slice: Slice, expected: Sequence[float]) -> bool:
    """Whether that day of the week has enough rows to tell. A closed one has not."""
    fewest = _FEWEST_IN_A_SLICE if slice else _FEWEST_OVERALL
    return expected_on(calendar, day, expected) >= fewest * (day.weight if slice else 1)


def has_fallen(
    calendar: Calendar, day: Day, slice: Slice, expected: Sequence[float], leeway: float = 1
) -> bool:
    wanted, rows = expected_on(calendar, day, expected) / day.weight, day.rows_in(slice)
    is_low = rows < min(wanted * _share(slice) * leeway, wanted - _SIGMAS * sqrt(wanted))
    return is_low and is_open(calendar, day, slice, expected)


def _share(slice: Slice) -> float:
    return _SLICE_SHARE if slice else _OVERALL_SHARE


def _expected(calendar: Calendar, days: Sequence[Day], slice: Slice) -> list[float]:
    by_weekday: list[list[float]] = [[] for _ in range(7)]
    for day in days:
        weekday = calendar.local(day.window.start).weekday()
        by_weekday[weekday].append(day.rows_in(slice) * day.weight)
    # The lowest may be a holiday, or the first day of this very fall.
    return [sorted(rows)[len(rows) > 2] if len(rows) > 1 else 0.0 for rows in by_weekday]
