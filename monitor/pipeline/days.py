"""The pass's other clock. A day is checked once it has closed, without waiting for labels."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.domain.alerts import Alert
from monitor.domain.days import Day
from monitor.domain.events import Author
from monitor.domain.sample import Sample
from monitor.domain.windows import Window
from monitor.drift.daily import arrival
from monitor.drift.daily.judge import judge_day
from monitor.drift.daily.reference import LOOK_BACK, DayInput
from monitor.drift.daily.volume import find_falls
from monitor.pipeline import schedule
from monitor.pipeline.day_plan import days_to_read, first_to_check, is_due
from monitor.pipeline.day_reader import read_days
from monitor.pipeline.job import Pass
from monitor.pipeline.read import Reader
from monitor.pipeline.state import MonitorState
from monitor.store.alerts import save_alerts
from monitor.store.days import checked_until, load_days, newest_day, save_days

_MOST_UNSAVED = 91

Checked = Callable[[Window, MonitorState], None]
"""Hears of each day, with the state after it."""


class DayChecker:
    """Takes days through the pass's steps, in turn with the windows, so that time runs one way."""

    def __init__(self, job: Pass, reader: Reader, state: MonitorState, checked: Checked) -> None:
        self._job, self._reader, self._checked = job, reader, checked
        self._days: dict[datetime, Day] = {}
        self._starts: list[datetime] = []
        """Those of `_days`, in order."""
        self._has_saved = False
        self._unsaved: dict[datetime, Day] = {}
        self._samples: deque[tuple[datetime, Sample]] = deque()
        """Of the days that have been read, and are yet to be checked."""
        self._check_from, self._unread = job.now, deque[Window]()
        if job.reread is None:
            self._plan(state)
        self._reads = read_days(job.monitor, job.source, [*self._unread], [*self._days.values()])

    def advance(self, state: MonitorState, until: datetime | None) -> MonitorState:
        """Check and commit the days that had fallen due by then."""
        monitor, now = self._job.monitor, self._job.now
        changed: dict[str, Alert] = {}
        at = now
        for day, sample in self._due_by(until) if until else ():
            inputs = self._inputs(state, day)
            if self._is_awaited(state, inputs):
                self._leave_waiting(day)
                break
            due_at = schedule.day_due_at(monitor, day.window)
            # In catch-up, an alert is dated when it would have opened.
            at = due_at if self._samples or self._unread else now
            found = judge_day(inputs, sample, state.judging.open, at)
            day = replace(day, is_checked=True, is_suspect=found.is_suspect)
            self._days[day.window.start] = self._unsaved[day.window.start] = day
            if found.alerts:
                changed |= {alert.id: alert for alert in found.alerts}
                state = replace(state, judging=state.judging.after(found.alerts))
            self._checked(day.window, state)
        # In catch-up, quiet days are saved many at a time: after a crash they are checked again.
        may_wait = self._has_saved and until != now and len(self._unsaved) < _MOST_UNSAVED
        if self._unsaved and (changed or not may_wait):
            with self._job.lease.acting_for(Author(as_of=at)).write() as db:
                save_days(db, state.generation.id, self._unsaved.values())
                save_alerts(db, changed.values())
            self._unsaved.clear()
            self._has_saved = True
        return state

    def _plan(self, state: MonitorState) -> None:
        monitor, now, generation = self._job.monitor, self._job.now, state.generation.id
        with self._job.lease.store.read() as db:
            if not is_due(monitor, newest_day(db, generation), now):
                return
            start = checked_until(db, monitor.name) or first_to_check(monitor, state, now)
            # After a change of time zone, the days have other edges.
            self._check_from = monitor.window.days.containing(start + timedelta(hours=12)).start
            stored = load_days(db, generation, self._check_from - LOOK_BACK - timedelta(days=1))
        self._days = {day.window.start: day for day in stored}
        self._starts = list(self._days)
        self._unread += days_to_read(monitor, state, self._days, self._check_from, now)

    def _due_by(self, until: datetime) -> Iterator[tuple[Day, Sample]]:
        def is_due(window: Window) -> bool:
            return schedule.day_due_at(self._job.monitor, window) <= until

        while True:
            while not self._samples and self._unread and is_due(self._unread[0]):
                self._read_one()
            if not (self._samples and is_due(self._days[self._samples[0][0]].window)):
                return
            start, sample = self._samples.popleft()
            yield self._days[start], sample

    def _read_one(self) -> None:
        """A fault is kept for the end of the pass, and stops no window."""
        read = None
        with self._reader.surviving():
            read = None if self._reader.is_down else next(self._reads)
        if read is None:
            self._unread.clear()
            return
        window = self._unread.popleft()
        stored, features = self._days.get(window.start), self._job.monitor.columns.features
        day = arrival.as_read(read[0], stored, self._age(window), features)
        if window.start < self._check_from:
            self._unsaved[window.start] = day = replace(day, is_checked=True)
        else:
            self._samples.append((window.start, read[1]))
        if stored is None:
            insort(self._starts, window.start)
        self._days[window.start] = day

    def _inputs(self, state: MonitorState, day: Day) -> DayInput:
        start = day.window.start
        oldest = start - LOOK_BACK - timedelta(hours=12)
        starts = self._starts[bisect_right(self._starts, oldest) : bisect_left(self._starts, start)]
        earlier = [self._days[each] for each in starts]
        return DayInput(self._job.monitor, earlier, day, state.judging.breaks)

    def _is_awaited(self, state: MonitorState, inputs: DayInput) -> bool:
        """Whether it lacks rows that may yet come. They will not, once a later day has its own."""

        def is_short(inputs: DayInput) -> bool:
            return not inputs.day.rows or any(find_falls(inputs))

        patience = arrival.patience(inputs)
        if self._age(inputs.day.window) >= patience or not is_short(inputs):
            return False
        while self._unread:
            self._read_one()
        return all(is_short(self._inputs(state, self._days[start])) for start, _ in self._samples)

    def _leave_waiting(self, first: Day) -> None:
        for start in (first.window.start, *(start for start, _ in self._samples)):
            self._unsaved[start] = self._days[start]
        self._samples.clear()

    def _age(self, window: Window) -> timedelta:
        return self._job.now - schedule.day_due_at(self._job.monitor, window)
