"""Finds a window's rows, whatever form the time column has, with ranges that can use its index."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from monitor.domain.windows import Calendar, Window
from monitor.errors import InputError
from monitor.source.sql.relation import Relation
from monitor.source.sql.terms import Expression, Kind, constant
from monitor.source.sql.time_forms import (
    TimeLiteral,
    date_order,
    epoch_number,
    epoch_text,
    is_free_text,
    kind_of,
    month_gap,
    packed_number,
)
from monitor.source.time_text import Order
from monitor.source.times import (
    COMPACT_DATES,
    EPOCH_RANGE,
    EPOCH_SCALES,
    is_compact_date,
    is_number,
    iso_time,
    read_any_time,
    read_time,
    unpack,
    unreadable_time,
)
from monitor.source.values import name_of

_DAY = timedelta(days=1)
_TIME_KINDS = (Kind.INSTANT, Kind.LOCAL_TIME, Kind.DATE)
# Times outside it, such as the years 1 and 9999, are what programs write when they have none.
_PLAUSIBLE = Window(datetime(1900, 1, 2, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC))
# The newest row is usually near a period's end, where few rows need be looked at.
_TAILS = (timedelta(hours=1), 2 * _DAY)
_FEW_STRAYS = 10
_LARGE_PART = 10
"""One row in this many."""
_MOST_STRAY_VALUES = 1_000
_STRAYS_SHOWN = 5


@dataclass
class TimeColumn:
    """A time column.

    SQL can cut dates, timestamps and numbers exactly. Text may carry any offset, so there SQL
    only narrows the rows to about the right days, and `place` decides each one.

    A stray is a value that is no time. Its row is in no window.
    """

    relation: Relation
    name: str
    zone: ZoneInfo
    """The zone of times that have none."""
    calendar: Calendar
    bounds: list[TimeLiteral] = field(default_factory=list)
    """Empty if the values do not sort as their times do, so that every row must be looked at."""
    exact: bool = True
    iso_text: bool = False
    met: Counter[Any] = field(default_factory=Counter)
    """The strays that `place` has met since this was last cleared, with their rows."""
    _is_free_text: bool = False
    _order: Order | None = None
    _may_be_packed: bool = True
    _lowest: Any = None
    _strays: dict[Any, int] = field(default_factory=dict)
    _placeholders: dict[Any, int] | None = None
    _strays_by_year: dict[int, dict[Any, int]] = field(default_factory=dict)

    @property
    def column(self) -> Expression:
        return self.relation.column(self.name)

    def survey(self, connection: sa.Connection) -> bool:
        """Learns the column's form, from its type or else its two ends. False if it has no rows."""
        if self.bounds or not self.exact:
            return True
        kind = self.relation.kinds[self.name]
        if kind not in _TIME_KINDS or self.relation.dialect.has_invalid_dates:
            if kind not in _TIME_KINDS and is_free_text(connection, self.relation, self.column):
                self._order = date_order(connection, self.relation, self.column)
                self._is_free_text = True
            low = self._lowest = self._end(connection, self.column, self._strays)
            if low is None:
                self._require_no_rows(connection)
                return False
            if not isinstance(low, date):
                self._learn(
                    connection, low, self._end(connection, self.column.desc(), self._strays)
                )
                return True
            if kind not in _TIME_KINDS:
                kind = kind_of(low)
        self.bounds = [partial(self._time_bound, kind)]
        return True

    def first(self, connection: sa.Connection) -> datetime | None:
        """The earliest row's time, in UTC."""
        if not self.survey(connection):
            return None
        low = self._lowest or self._end(connection, self.column, {}, self._is_plausible)
        if low is None:
            self._require_no_rows(connection)
            return None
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
            values = [low, *(self._end(connection, self.column, {}, unit) for unit in finer_units)]
        return min(filter(None, map(self._instant, values)))

    def last(self, connection: sa.Connection, period: Window) -> datetime | None:
        """The time of the period's newest row, in UTC. A date stands for its last instant."""
        if not self.survey(connection):
            return None
        if self.exact:
            ranges = ([(bound(period.start), bound(period.end))] for bound in self.bounds)
            ends = (self._end(connection, self.column.desc(), {}, self._in_any(r)) for r in ranges)
            return max(filter(None, map(self._last_instant, ends)), default=None)
        starts = [period.end - tail for tail in _TAILS if self.bounds and tail < period.length]
        for start in [*starts, period.start]:
            near = self.sieve(Window(start, period.end))[0]
            is_date = sa.func.char_length(self.column) == constant(len("2026-01-05"))
            # Epochs as text are cut at whole seconds.
            rows = self.between(start, period.end + timedelta(seconds=1)) & (near | is_date)
            values = connection.scalars(self.relation.select(self.column).distinct().where(rows))
            instants = filter(None, map(self._last_instant, values))
            if newest := max((at for at in instants if start <= at < period.end), default=None):
                return newest
        return None

    def between(self, start: datetime, end: datetime) -> Expression:
        """Holds for every row of these instants and, if `exact`, for no other."""
        return self._in_any(self.ranges(start, end)) if self.bounds else self.column.is_not(None)

    def ranges(self, start: datetime, end: datetime) -> list[tuple[Expression, Expression]]:
        """The ranges of the column that make up `between`, one for each form that it uses."""
        if self.iso_text:
            start, end = start - _DAY, end + 2 * _DAY - timedelta.resolution
        return [(bound(start), bound(end)) for bound in self.bounds]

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
                return constant(first)
            middle = (first + after) // 2
            is_earlier = self.between(edges[first], edges[middle])
            return sa.case((is_earlier, among(first, middle)), else_=among(middle, after))

        return among(0, len(edges) - 1)

    def sieve(self, window: Window) -> tuple[Expression, Expression]:
        """Spares `place` most text times, if the database can read them as UTC.

        Gives a condition that drops rows plainly outside the window, and the column with NULL for
        rows plainly inside it.
        """
        if not self.iso_text:
            return sa.true(), self.column
        zones = (self.zone, ZoneInfo(self.calendar.timezone))
        around = (window.start - _DAY, window.start + _DAY, window.end - _DAY, window.end + _DAY)
        offsets = [
            at.astimezone(zone).utcoffset() or timedelta() for zone in zones for at in around
        ]
        doubt = max(map(abs, offsets)) + timedelta(seconds=1)
        within = partial(self.relation.dialect.text_time_between, self.column)
        near = within(window.start - doubt, window.end + doubt)
        inside = within(window.start + doubt, window.end - doubt)
        if near is None or inside is None:
            return sa.true(), self.column
        # Comparing text is far cheaper than reading it as a time, and keeps few rows too many.
        first, after = map(self.bounds[0], (window.start + _DAY - timedelta.resolution, window.end))
        is_dated_within = self._in_any([(first, after)])
        near = is_dated_within | sa.func.coalesce(near, sa.true())
        return near, sa.case((inside, sa.null()), else_=self.column)

    def place(self, values: Sequence[Any], edges: list[datetime]) -> NDArray[np.int64]:
        """How many of the edges are at or before each time. A blank or stray precedes them all."""
        walls = [edge.astimezone(self.zone).replace(tzinfo=None) for edge in edges]
        if self.iso_text:
            # The NULLs here come from `sieve`, and stand for any time inside the window.
            if not any(values):
                return np.ones(len(values), np.int64)
            inside = edges[0].isoformat()
            values = [value or inside for value in values]
            try:
                if min(map(len, values)) > len("2026-01-05"):
                    times = map(iso_time, values)
                    places = [bisect_right(edges if t.tzinfo else walls, t) for t in times]
                    return np.array(places, np.int64)
            except (ValueError, TypeError):
                pass
        instants = {value: self._instant(value) for value in set(values)}
        if strays := {value for value, at in instants.items() if not (at or _is_blank(value))}:
            self.met.update(value for value in values if value in strays)
        place_of = {value: bisect_right(edges, at) if at else 0 for value, at in instants.items()}
        return np.fromiter(map(place_of.__getitem__, values), np.int64, len(values))

    def strays(self, connection: sa.Connection, window: Window, is_empty: bool) -> tuple[str, ...]:
        """The commonest strays, once a window is read. Refuses a column that has too many."""
        strays = self._strays | self.met
        if self.iso_text:
            for year in range(window.start.year, window.end.year + 1):
                strays |= self._strays_between_dates(connection, year)
        elif is_empty and self.relation.kinds[self.name] in _TIME_KINDS:
            # This may take a scan, so it is spent only on a window that needs explaining.
            strays = self._implausible(connection)
        commonest = sorted(strays, key=lambda value: (-strays[value], str(value)))
        if strays and self._are_many(connection, strays, window if is_empty else None):
            raise unreadable_time(commonest[0])
        return tuple(dict.fromkeys((name_of(v) or str(v))[:60] for v in commonest[:_STRAYS_SHOWN]))

    def _are_many(
        self, connection: sa.Connection, strays: dict[Any, int], empty: Window | None
    ) -> bool:
        rows = sum(strays.values())
        # Any fewer rows in all, and the strays are a large part of them.
        enough = rows * (_LARGE_PART if rows > _FEW_STRAYS else 2)
        is_varied = len(strays) > _MOST_STRAY_VALUES
        if is_varied or self.relation.count_up_to(connection, enough) < enough:
            return True
        # If the times stop here, the strays may well be this window's rows in a new format.
        later = empty and rows > _FEW_STRAYS and Window(empty.end, _PLAUSIBLE.end)
        return bool(later and not self.last(connection, later))

    def _strays_between_dates(self, connection: sa.Connection, year: int) -> dict[Any, int]:
        """Text such as 2026/01/05 or 2026-1-5, which sorts between the real dates."""
        if year not in self._strays_by_year:
            months = [(year - 1, 12), *((year, month) for month in range(1, 13))]
            gaps = self._in_any(map(month_gap, months))
            self._strays_by_year[year] = self._tally(connection, self.column, gaps)
        return self._strays_by_year[year]

    def _implausible(self, connection: sa.Connection) -> dict[Any, int]:
        if self._placeholders is None:
            # As text, since a driver may have no value for the year 10000 or for infinity.
            text = sa.cast(self.column, sa.String)
            self._placeholders = self._tally(connection, text, ~self._is_plausible)
        return self._placeholders

    @property
    def _is_plausible(self) -> Expression:
        return self.between(_PLAUSIBLE.start, _PLAUSIBLE.end)

    def _require_no_rows(self, connection: sa.Connection) -> None:
        """For a column in which no time was found."""
        if strays := self._strays or (self.bounds and self._implausible(connection)):
            raise unreadable_time(next(iter(strays)))
        if self.relation.count_up_to(connection, 1):
            raise InputError(f"columns.time: {self.name!r} is empty in every row.")

    def _learn(self, connection: sa.Connection, low: Any, high: Any) -> None:
        ends = (low, high)
        self.exact = not any(isinstance(value, str) for value in ends)
        if self._is_free_text:
            return
        if is_number(low) and not is_compact_date(float(low)):
            self._may_be_packed = bool(unpack(Decimal(low)))
        if not self.exact:
            texts = [value for value in ends if isinstance(value, str)]
            if sum(text[4] == "-" for text in texts) == 2:
                self.iso_text = True
                self.bounds = [lambda at: sa.literal(str(at.date()))]
            elif sum(text[0] == "1" and len(text) >= 10 for text in texts) == 2:
                # As text, an epoch sorts by its first ten digits: its seconds, in any unit.
                self.bounds = [epoch_text]
            return
        if self._may_be_packed and (unpack(low) or unpack(high)):
            self.bounds = [packed_number(low, high, self.zone)]
            return
        ranges: list[tuple[int, int]] = []
        if is_compact_date(low):
            self.bounds.append(lambda at: constant(int(f"{self.calendar.local(at):%Y%m%d}")))
            ranges.append(COMPACT_DATES)
        for scale in EPOCH_SCALES:
            first, after = (seconds * scale for seconds in EPOCH_RANGE)
            if low < after and first <= high:
                self.bounds.append(partial(epoch_number, scale))
                ranges.append((first, after))
        if gaps := [(constant(a[1]), constant(b[0])) for a, b in pairwise(ranges)]:
            self._strays |= self._tally(connection, self.column, self._in_any(gaps))

    def _time_bound(self, kind: Kind, instant: datetime) -> Expression:
        dialect = self.relation.dialect
        if kind is Kind.DATE:
            return dialect.day(self.calendar.local(instant).date())
        if kind is Kind.LOCAL_TIME:
            return dialect.local_time(instant.astimezone(self.zone).replace(tzinfo=None))
        return dialect.instant(instant)

    def _instant(self, value: Any, time_of_a_date: time = time.min) -> datetime | None:
        """In UTC. None for a blank or a stray."""
        read: date | None
        try:
            if not self._is_free_text:
                read = read_time(value, self._may_be_packed)
            elif (read := read_any_time(value, self._order)) is None:
                return None
            if not isinstance(read, datetime):
                read = datetime.combine(read, time_of_a_date, ZoneInfo(self.calendar.timezone))
            zone = UTC if self.relation.kinds[self.name] is Kind.INSTANT else self.zone
            instant = read.replace(tzinfo=read.tzinfo or zone).astimezone(UTC)
        except (InputError, OverflowError):
            return None
        return instant if _PLAUSIBLE.start <= instant < _PLAUSIBLE.end else None

    def _last_instant(self, value: Any) -> datetime | None:
        return self._instant(value, time.max)

    def _end(
        self,
        connection: sa.Connection,
        order: Expression,
        strays: dict[Any, int],
        *conditions: Expression,
    ) -> Any:
        """The first time in this order, as it is written. Those before it are put in `strays`.

        Unlike min(), an ordered query can use an index through a join.
        """
        filled = [self.column.is_not(None), *conditions]
        ordered = self.relation.select(self.column).order_by(order).where(*filled)
        value = connection.scalar(ordered.limit(1))
        if value == "":
            value = connection.scalar(ordered.where(self.column != "").limit(1))
        if value is None or self._instant(value):
            return value
        counted = ordered.add_columns(sa.func.count()).group_by(self.column)
        found = connection.execute(counted.limit(_MOST_STRAY_VALUES + 1)).all()
        for other, rows in found:
            if self._instant(other):
                return other
            if not _is_blank(other):
                strays[other] = rows
        if len(found) > _MOST_STRAY_VALUES:
            raise unreadable_time(value)
        return None

    def _in_any(self, ranges: Iterable[tuple[Any, Any]]) -> Expression:
        return sa.or_(*((self.column >= low) & (self.column < high) for low, high in ranges))

    def _tally(
        self, connection: sa.Connection, value: Expression, rows: Expression
    ) -> dict[Any, int]:
        return dict(self.relation.tally(connection, value, rows, _MOST_STRAY_VALUES + 1))


def _is_blank(value: Any) -> bool:
    return value is None or value == ""
