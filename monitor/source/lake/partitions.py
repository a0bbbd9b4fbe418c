"""Picks the files that hold a period's rows, and opens as few others as is safe.

A folder's date may be that of the prediction, of its loading, or of something else. So it only says
where to look, and a file's own times decide.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from monitor.domain.windows import Window
from monitor.errors import InputError
from monitor.source.files.file import File

_DAY = timedelta(days=1)
_DATE = re.compile(r"((?:19|20)\d\d)(?:-?(\d\d)(?:-?(\d\d))?)(?:[ T_-]?\d\d.*)?")
_PARTS = ("year|yr|y+", "month|mon|m+", "day|d+", "hour|hr|h+")
# A model is often named after a date, and scores rows for long after it.
_OF_A_MODEL = re.compile(r"model|version|release|train", re.I)
_LONGEST = 31 * _DAY
"""A folder whose rows go on for longer is not named after their dates."""
_PROOFS = 3
"""So many folders, besides the newest, must keep to their dates before any is passed over."""


class Span(NamedTuple):
    """Dates, in a zone that is not known. So each may be a day off."""

    first: date
    last: date

    def touches(self, period: Window) -> bool:
        return self.first <= period.end.date() + _DAY and self.last >= period.start.date() - _DAY


ANY_TIME = Span(date.min, date.max)
SpansOf = Callable[[Sequence[File]], Sequence[Span | InputError | None]]
"""The dates of each file's rows, None if it has no row with a time, or why it cannot be read."""


class Partition(NamedTuple):
    named: Span
    """From its own date to the next one's."""
    files: list[File]

    def bounds(self, span: Span) -> bool:
        """Whether its date foretells the last of these rows."""
        last = span.last - _DAY
        return span is ANY_TIME or (last <= self.named.last and last - self.named.first <= _LONGEST)


class Partitions:
    def __init__(self, files: Sequence[File], spans_of: SpansOf) -> None:
        self._spans_of = spans_of
        series: dict[object, dict[date | None, list[File]]] = defaultdict(lambda: defaultdict(list))
        dates: dict[File, date] = {}
        for file in files:
            day, others = _date_and_others(file)
            series[others if day else None][day].append(file)
            dates[file] = day or date.min
        self._series = [list(_in_order(each)) for each in series.values()]
        self.newest_first = sorted(files, key=lambda file: (dates[file], file.modified))[::-1]

    def holding(self, period: Window) -> dict[File, Span]:
        return dict(found for each in self._series for found in self._holding(each, period))

    def earliest(self) -> list[File] | date:
        """The files among which the first row is, or the date of a broken first partition."""
        spans: dict[File, Span] = {}
        for series in self._series:
            for named, files in series:
                try:
                    found = self._spans(files, is_needed=True)
                except InputError:
                    if named is ANY_TIME:
                        raise
                    # The fault is reported when that date is read, which it may never be.
                    return named.first
                spans |= found
                if found:
                    break
        if not spans:
            return self.newest_first[:1]
        first = min((span.first for span in spans.values() if span != ANY_TIME), default=date.min)
        return [file for file, span in spans.items() if span.first <= first + 2 * _DAY]

    def _holding(self, series: Sequence[Partition], period: Window) -> Iterator[tuple[File, Span]]:
        """From the newest back, since a row that came late is filed under a later date."""
        keeps_to_dates, proofs = True, 0
        for partition in reversed(series):
            is_near = partition.named.touches(period)
            is_earlier = not is_near and partition.named.first < period.start.date()
            if is_earlier and keeps_to_dates and proofs >= _PROOFS:
                return
            spans = self._spans(partition.files, is_near or (is_earlier and not keeps_to_dates))
            proofs += bool(spans) and partition is not series[-1]
            for file, span in spans.items():
                keeps_to_dates &= partition.bounds(span)
                if span.touches(period):
                    yield file, span

    def _spans(self, files: Sequence[File], is_needed: bool) -> dict[File, Span]:
        spans = dict(zip(files, self._spans_of(files), strict=True))
        for fault in spans.values():
            if is_needed and isinstance(fault, InputError):
                raise fault
        return {file: span for file, span in spans.items() if isinstance(span, Span)}


def _in_order(by_date: dict[date | None, list[File]]) -> Iterator[Partition]:
    if None in by_date:
        yield Partition(ANY_TIME, by_date[None])
    dates = sorted(filter(None, by_date))
    for first, following in zip(dates, [*dates[1:], None], strict=False):
        yield Partition(Span(first, following - _DAY if following else date.max), by_date[first])


def _date_and_others(file: File) -> tuple[date | None, tuple[object, ...]]:
    """The first date that its folders give, and their values that are no part of a time."""
    parts: dict[int, int] = {}
    day, others = None, []
    for key, value in file.partition:
        word = re.split(r"[\W_]", key.lower())[-1]
        part = next((at for at, names in enumerate(_PARTS) if re.fullmatch(names, word)), None)
        if not day and not _OF_A_MODEL.search(key) and (whole := _DATE.fullmatch(value or "")):
            day = _date(*(int(each or 1) for each in whole.groups()))
        elif part is not None and (value or "").isdecimal():
            parts[part] = int(value or "")
        else:
            others.append((key, value))
    if not day and parts.get(0, 0) >= 1900:
        day = _date(parts[0], parts.get(1, 1), parts.get(2, 1) if 1 in parts else 1)
    return day, tuple(others)


def _date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError, OverflowError):
        return date(year, month, day)
    return None
