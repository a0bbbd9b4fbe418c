"""Finds a window's rows, whatever form the time column has, with ranges that can use its index."""

from bisect import bisect_right
from calendar import monthrange
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from monitor.domain.windows import Calendar, Window
from monitor.errors import InputError
from monitor.source.relation import Expression, Kind, Relation
from monitor.source.times import (
    EPOCH_RANGE,
    EPOCH_SCALES,
    epoch_scale,
    is_compact_date,
    read_time,
    unreadable_time,
)

Bound = Callable[[datetime], Expression]
"""Writes an instant in one form that the column uses."""

_DAY = timedelta(days=1)
_TIME_KINDS = (Kind.INSTANT, Kind.LOCAL_TIME, Kind.DATE)


@dataclass
class Timeline:
    """A time column.

    SQL can cut dates, timestamps and numbers exactly. Text may carry any offset, so there SQL
    only narrows the rows to about the right days, and `place` decides each one.
    """

    relation: Relation
    name: str
    zone: ZoneInfo
    """The zone of times that have none."""
    calendar: Calendar
    bounds: list[Bound] = field(default_factory=list)
    """Empty if the column mixes text with numbers, so that every row must be looked at."""
    exact: bool = True
    iso_text: bool = False
    _checked_years: set[int] = field(default_factory=set)

    @property
    def column(self) -> Expression:
        return self.relation.column(self.name)

    def survey(self, connection: sa.Connection) -> bool:
        """Learns the column's form, from its type or else its two ends. False if it has no rows."""
        if self.bounds or not self.exact:
            return True
        kind = self.relation.kinds[self.name]
        # MySQL's time columns can hold 0000-00-00.
        if kind not in _TIME_KINDS or self.relation.dialect == "mysql":
            if (low := self._end(connection, self.column)) is None:
                return False
            read_time(low)
            if not isinstance(low, date):
                self._learn(connection, low, self._end(connection, self.column.desc()))
                return True
            if kind not in _TIME_KINDS:
                kind = _kind_of(low)
        self.bounds = [partial(self._time_bound, kind)]
        return True

    def first(self, connection: sa.Connection) -> datetime | None:
        """The earliest row's time, in UTC."""
        if (low := self._end(connection, self.column)) is None:
            return None
        self.survey(connection)
        candidates = self.relation.select(self.column).distinct()
        values: Iterable[Any]
        if self.iso_text:
            # An offset can make a time that sorts a little later the earliest.
            after = date.fromisoformat(low[:10]) + 3 * _DAY
            values = connection.scalars(candidates.where(self.column < str(after)))
        elif not self.bounds:
            values = connection.scalars(candidates)
        else:
            floor = datetime.fromtimestamp(EPOCH_RANGE[0], UTC)
            finer_units = (self.column >= bound(floor) for bound in self.bounds[1:])
            values = [low, *(self._end(connection, self.column, unit) for unit in finer_units)]
        return min(self._instant(value) for value in values if not _is_blank(value))

    def between(self, start: datetime, end: datetime) -> Expression:
        """Holds for every row of these instants and, if `exact`, for no other."""
        if self.iso_text:
            start, end = start - _DAY, end + 2 * _DAY - timedelta.resolution
        if not self.bounds:
            return self.column.is_not(None)
        return self._in_any((bound(start), bound(end)) for bound in self.bounds)

    def surely_within(self, window: Window) -> Expression:
        """Holds for no row outside the window, and for most rows inside it."""
        if self.iso_text:
            return self.between(window.start + 3 * _DAY, window.end - 3 * _DAY)
        return self.between(window.start, window.end) if self.bounds else sa.false()

    def day(self, window: Window) -> Expression:
        """A row's local day within the window, from 0. Only for an `exact` column."""
        edges = self.calendar.midnights(window)

        def among(first: int, after: int) -> Expression:
            if after - first == 1:
                return _integer(first)
            middle = (first + after) // 2
            is_earlier = self.between(edges[first], edges[middle])
            return sa.case((is_earlier, among(first, middle)), else_=among(middle, after))

        return among(0, len(edges) - 1)

    def sieve(self, window: Window) -> tuple[Expression, Expression]:
        """Lets SQLite spare `place` most text times. It reads them as UTC, or not at all.

        Gives a condition that drops rows plainly outside the window, and the column with NULL for
        rows plainly inside it.
        """
        if not (self.iso_text and self.relation.dialect == "sqlite"):
            return sa.true(), self.column
        zones = (self.zone, ZoneInfo(self.calendar.timezone))
        around = (window.start - _DAY, window.start + _DAY, window.end - _DAY, window.end + _DAY)
        offsets = [
            at.astimezone(zone).utcoffset() or timedelta() for zone in zones for at in around
        ]
        doubt = max(map(abs, offsets)) + timedelta(seconds=1)

        def within(start: datetime, end: datetime) -> Expression:
            first, last = (sa.func.julianday(edge.isoformat()) for edge in (start, end))
            return sa.func.julianday(self.column).between(first, last)

        near = sa.func.coalesce(within(window.start - doubt, window.end + doubt), sa.true())
        inside = within(window.start + doubt, window.end - doubt)
        return near, sa.case((inside, sa.null()), else_=self.column)

    def place(self, values: Sequence[Any], edges: list[datetime]) -> NDArray[np.int64]:
        """How many of the edges are at or before each time. A blank one is before them all."""
        walls = [edge.astimezone(self.zone).replace(tzinfo=None) for edge in edges]
        if self.iso_text:
            # The NULLs here come from `sieve`, and stand for any time inside the window.
            if not any(values):
                return np.ones(len(values), np.int64)
            inside = edges[0].isoformat()
            values = [value or inside for value in values]
            try:
                if min(map(len, values)) > len("2026-01-05"):
                    times = map(datetime.fromisoformat, values)
                    places = [bisect_right(edges if t.tzinfo else walls, t) for t in times]
                    return np.array(places, np.int64)
            except (ValueError, TypeError):
                pass
        place_of = {
            value: 0 if _is_blank(value) else bisect_right(edges, self._instant(value))
            for value in set(values)
        }
        return np.fromiter(map(place_of.__getitem__, values), np.int64, len(values))

    def check(self, connection: sa.Connection, window: Window) -> None:
        """Refuses text such as 2026/01/05 or 2026-1-5, which sorts between the real dates."""
        years = set(range(window.start.year, window.end.year + 1)) - self._checked_years
        if self.iso_text and years:
            months = {(year, month) for year in years for month in range(1, 13)}
            self._refuse_any(connection, map(_month_gap, sorted({(min(years) - 1, 12), *months})))
            self._checked_years |= years

    def _learn(self, connection: sa.Connection, low: Any, high: Any) -> None:
        read_time(high)
        ends = (low, high)
        self.exact = not any(isinstance(value, str) for value in ends)
        if not self.exact:
            texts = [value for value in ends if isinstance(value, str)]
            if sum(text[4] == "-" for text in texts) == 2:
                self.iso_text = True
                self.bounds = [lambda at: sa.literal(str(at.date()))]
            elif sum(text[0] == "1" and len(text) >= 10 for text in texts) == 2:
                # As text, an epoch sorts by its first ten digits: its seconds, in any unit.
                self.bounds = [_epoch_text]
        elif is_compact_date(high):
            self.bounds = [lambda at: _integer(int(f"{self.calendar.local(at):%Y%m%d}"))]
        else:
            scales = [s for s in EPOCH_SCALES if epoch_scale(low) <= s <= epoch_scale(high)]
            self.bounds = [partial(_epoch_number, scale) for scale in scales]
            if len(scales) > 1:
                first, last = EPOCH_RANGE
                gaps = [(_integer(last * a), _integer(first * b)) for a, b in pairwise(scales)]
                self._refuse_any(connection, gaps)

    def _time_bound(self, kind: Kind, instant: datetime) -> Expression:
        if kind is Kind.DATE:
            return sa.literal(self.calendar.local(instant).date())
        if kind is Kind.LOCAL_TIME:
            return sa.literal(instant.astimezone(self.zone).replace(tzinfo=None))
        # MySQL takes no offset, and reads a TIMESTAMP in the session's zone, which is UTC.
        mysql = self.relation.dialect == "mysql"
        return sa.literal(instant.replace(tzinfo=None) if mysql else instant)

    def _instant(self, value: Any) -> datetime:
        read = read_time(value)
        if not isinstance(read, datetime):
            read = datetime.combine(read, time(), ZoneInfo(self.calendar.timezone))
        zone = UTC if self.relation.kinds[self.name] is Kind.INSTANT else self.zone
        try:
            return read.replace(tzinfo=read.tzinfo or zone).astimezone(UTC)
        except OverflowError:
            raise unreadable_time(value) from None

    def _end(self, connection: sa.Connection, order: Expression, *conditions: Expression) -> Any:
        """The first value in this order. Unlike min(), this can use an index through a join."""
        filled = [self.column.is_not(None), *conditions]
        ordered = self.relation.select(self.column).order_by(order).limit(1)
        value = connection.scalar(ordered.where(*filled))
        if value == "":
            value = connection.scalar(ordered.where(*filled, self.column != ""))
        if value is None and connection.scalar(self.relation.select(_integer(1)).limit(1)):
            raise InputError(f"columns.time: {self.name!r} is empty in every row.")
        return value

    def _in_any(self, ranges: Iterable[tuple[Any, Any]]) -> Expression:
        return sa.or_(*((self.column >= low) & (self.column < high) for low, high in ranges))

    def _refuse_any(self, connection: sa.Connection, gaps: Iterable[tuple[Any, Any]]) -> None:
        stray = self.relation.select(self.column).where(self._in_any(gaps)).limit(1)
        if (value := connection.scalar(stray)) is not None:
            raise unreadable_time(value)


def _kind_of(value: date) -> Kind:
    if not isinstance(value, datetime):
        return Kind.DATE
    return Kind.INSTANT if value.tzinfo else Kind.LOCAL_TIME


def _is_blank(value: Any) -> bool:
    return value is None or value == ""


def _integer(value: int) -> Expression:
    return sa.literal_column(str(value))


def _epoch_seconds(instant: datetime) -> int:
    return min(max(int(instant.timestamp()), EPOCH_RANGE[0]), EPOCH_RANGE[1])


def _epoch_number(scale: int, instant: datetime) -> Expression:
    return _integer(_epoch_seconds(instant) * scale)


def _epoch_text(instant: datetime) -> Expression:
    return sa.literal(f"{_epoch_seconds(instant):010d}")


def _month_gap(year_and_month: tuple[int, int]) -> tuple[str, str]:
    """The range of text after a month's last day and before the next month."""
    year, month = year_and_month
    days = monthrange(year, month)[1]
    return f"{year}-{month:02d}-{days + 1}", str(date(year, month, days) + _DAY)
