"""Which windows to read and judge. That one question covers first start, downtime and a crash."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from monitor.config.model import Monitor
from monitor.domain.revisions import Revision, lacks_some
from monitor.domain.windows import Window
from monitor.pipeline import schedule
from monitor.pipeline.fingerprints import measure_settings
from monitor.pipeline.state import MonitorState

Purpose = Literal["evaluate", "revise", "extend", "recompute", "replace"]
"""Why a window is read: it is not stored; it may have late labels; it lacks a measure that has been
turned on; a person asked; a person asked, whatever it has lost."""

_SOONEST, _LATEST = timedelta(minutes=10), timedelta(hours=1)


class Step(NamedTuple):
    window: Window
    purpose: Purpose | None
    """None for a stored window that is not read, but may have to be judged again."""
    alerts_at: datetime | None
    """The time at which alerts move after this step. None if they wait for a later one."""

    @property
    def start(self) -> datetime:
        return self.window.start


class Reread(NamedTuple):
    """Stored windows that a person wants read again. There may be none."""

    windows: Sequence[Window] = ()
    force: bool = False


def plan(
    monitor: Monitor, state: MonitorState, now: datetime, reread: Reread | None = None
) -> list[Step]:
    """Oldest first: the windows that alerts have seen, as one sweep, and then each new one."""
    reads = dict(_due(monitor, state, now)) if reread is None else _asked(reread)
    stored = [revision.window for revision in state.revisions.values()]
    generation = state.generation
    starts = [*(each.start for each in reads), *filter(None, [generation.judge_from])]
    if not starts:
        return []
    first = min(starts)
    windows = sorted({*reads, *(window for window in stored if window.start >= first)})
    seen_until = max([*(each.end for each in stored), generation.edited_after or first])
    seen = [window for window in windows if window.middle < seen_until]
    newest = schedule.last_due(monitor, now)
    return [
        *(Step(window, reads.get(window), now if window == seen[-1] else None) for window in seen),
        # In catch-up, an alert is dated when it would have opened.
        *(
            Step(window, "evaluate", now if window == newest else schedule.due_at(monitor, window))
            for window in windows[len(seen) :]
        ),
    ]


def _unstored(monitor: Monitor, state: MonitorState, now: datetime) -> list[Window]:
    generation = state.generation
    first = schedule.first_window(monitor, generation.first_due, generation.first_row_at)
    windows = monitor.window.calendar.between(first, schedule.last_due(monitor, now))
    return [window for window in windows if window.start not in state.revisions]


def _asked(reread: Reread) -> dict[Window, Purpose]:
    return dict.fromkeys(reread.windows, "replace" if reread.force else "recompute")


def _due(monitor: Monitor, state: MonitorState, now: datetime) -> Iterator[tuple[Window, Purpose]]:
    settings = measure_settings(monitor)
    for window in _unstored(monitor, state, now):
        yield window, "evaluate"
    for revision in state.revisions.values():
        if _is_due_again(monitor, revision, now):
            yield revision.window, "revise"
        elif lacks_some(revision.tried_settings, settings):
            yield revision.window, "extend"


def _is_due_again(monitor: Monitor, revision: Revision, now: datetime) -> bool:
    calendar, checked_at = monitor.window.calendar, revision.checked_at
    if revision.missing_since and checked_at < schedule.rows_awaited_until(
        monitor, revision.window
    ):
        waited = checked_at - schedule.due_at(monitor, revision.window)
        pause = max(min(max(waited / 4, _SOONEST), _LATEST), monitor.source.probe_every or _SOONEST)
        return now - checked_at >= pause
    settled_at = schedule.settled_at(monitor, revision.window)
    if now <= settled_at:
        return checked_at < calendar.midnight(calendar.local(now).date())
    # After downtime, a window that was never fit to judge still gets one last read.
    return revision.awaits_labels and checked_at < settled_at
