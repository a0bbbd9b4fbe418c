"""Which windows are due. That one question covers first start, downtime and a crash."""

from collections.abc import Collection, Iterable
from datetime import datetime

from monitor.config.model import Monitor
from monitor.domain.windows import Window
from monitor.store.windows import StoredWindow


def due_at(monitor: Monitor, window: Window) -> datetime:
    return window.end + monitor.labels.delay


def last_due(monitor: Monitor, now: datetime) -> Window:
    return monitor.window.calendar.last_closed(now - monitor.labels.delay)


def first_window(monitor: Monitor, first_due: datetime, first_row_at: datetime) -> Window:
    """Where history starts: far enough back for the baseline, but not before the first row."""
    calendar = monitor.window.calendar
    first = calendar.shift(calendar.containing(first_due), 1 - monitor.window.history)
    if monitor.baseline.from_:
        first = min(first, calendar.window_of(monitor.baseline.from_))
    return max(first, calendar.containing(first_row_at))


def missing_windows(
    monitor: Monitor, first: Window, stored: Collection[datetime], now: datetime
) -> list[Window]:
    """Oldest first."""
    windows = monitor.window.calendar.between(first, last_due(monitor, now))
    return [window for window in windows if window.start not in stored]


def windows_to_revise(
    monitor: Monitor, stored: Iterable[StoredWindow], now: datetime
) -> list[Window]:
    """Those that may still get labels and have not been read yet on this local date."""
    calendar = monitor.window.calendar
    today = calendar.midnight(calendar.local(now).date())
    return [
        item.window
        for item in stored
        if item.checked_at < today
        and now <= due_at(monitor, item.window) + monitor.labels.revise_for
    ]


def expired_unseen(
    monitor: Monitor, stored: Collection[StoredWindow], now: datetime
) -> list[Window]:
    """Those whose time for revisions has run out since the source was last read."""
    last_read = max((item.checked_at for item in stored), default=now)
    ends = (
        (item.window, due_at(monitor, item.window) + monitor.labels.revise_for) for item in stored
    )
    return [window for window, end in ends if last_read < end < now]
