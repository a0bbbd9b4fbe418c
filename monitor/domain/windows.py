"""Calendar arithmetic: half-open days, weeks and months in a time zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

Period = Literal["day", "week", "month"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


@dataclass(frozen=True, order=True)
class Window:
    """The instants from `start` up to, but not including, `end`. Both are in UTC."""

    start: datetime
    end: datetime

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    @property
    def middle(self) -> datetime:
        """Places a window among those of another time zone, whose edges are some hours off."""
        return self.start + self.length / 2


@dataclass(frozen=True)
class Calendar:
    """Cuts time into windows. It steps by dates, so daylight saving cannot skip or repeat one."""

    period: Period = "week"
    starts: Weekday = "monday"
    timezone: str = "UTC"

    def local(self, instant: datetime) -> datetime:
        return instant.astimezone(ZoneInfo(self.timezone))

    def stamp(self, instant: datetime) -> str:
        """RFC 3339, in this zone."""
        return self.local(instant).isoformat(timespec="seconds")

    def midnight(self, day: date) -> datetime:
        """The first instant of a local date, in UTC."""
        return datetime.combine(day, time(), ZoneInfo(self.timezone)).astimezone(UTC)

    def midnights(self, window: Window) -> list[datetime]:
        """The start of each of the window's local days, then its end."""
        first, last = (self.local(edge).date() for edge in (window.start, window.end))
        days = (first + timedelta(days=step) for step in range(1, (last - first).days + 1))
        inner = [edge for edge in map(self.midnight, days) if edge < window.end]
        return [window.start, *inner, window.end]

    def window_of(self, day: date) -> Window:
        if self.period == "month":
            first = day.replace(day=1)
            after = (first + timedelta(days=31)).replace(day=1)
        elif self.period == "week":
            first = day - timedelta(days=(day.weekday() - get_args(Weekday).index(self.starts)) % 7)
            after = first + timedelta(days=7)
        else:
            first, after = day, day + timedelta(days=1)
        return Window(self.midnight(first), self.midnight(after))

    def containing(self, instant: datetime) -> Window:
        return self.window_of(self.local(instant).date())

    def shift(self, window: Window, count: int) -> Window:
        """The window `count` later, or earlier if it is negative."""
        for _ in range(abs(count)):
            window = self.containing(
                window.end if count > 0 else window.start - timedelta.resolution
            )
        return window

    def last_closed(self, instant: datetime) -> Window:
        return self.shift(self.containing(instant), -1)

    def between(self, first: Window, last: Window) -> Iterator[Window]:
        """Every window from the first to the last, both included."""
        while first <= last:
            yield first
            first = self.shift(first, 1)

    def describe(self, start: datetime) -> str:
        """A window's name in a sentence, such as `the week of 2026-03-23`."""
        return f"the {self.period} of {self.local(start).date()}"
