"""Which windows join a baseline."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache, lru_cache
from math import ceil

from monitor.config.judging import BaselineRule
from monitor.config.model import Monitor
from monitor.domain.baselines import Baseline
from monitor.domain.revisions import Revision
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.table import ResultTable
from monitor.domain.verdicts import Verdict, Verdicts
from monitor.domain.windows import Calendar
from monitor.drift.expected import is_expected
from monitor.drift.history import History
from monitor.drift.stats.spans import SHORT_SPAN

DEFAULT_SIZE = 8


def start_baseline(
    monitor: Monitor, rule: BaselineRule, since: datetime, version: int, reason: str
) -> Baseline:
    """An empty baseline. A date range overrules `since`."""
    size = rule.first or rule.rolling or DEFAULT_SIZE
    if rule.from_ and rule.to:
        calendar = monitor.window.calendar
        windows = list(
            calendar.between(calendar.window_of(rule.from_), calendar.window_of(rule.to))
        )
        since, size = windows[0].start, len(windows)
    return Baseline(version, reason, rule, monitor.baseline, since, size)


def past_partial_window(
    baseline: Baseline, history: History, start: datetime, first_row_at: datetime
) -> Baseline:
    """Moved up to this window, if the source's rows begin well into the one before and it shows."""
    firsts = history.since(baseline.since)[:2]
    if baseline.rule.from_ or firsts[1:] != [start]:
        return baseline
    window = history.revisions[firsts[0]].window
    missed = (first_row_at - window.start) / window.length
    first, second = (history.tables[each].rows[0] for each in firsts)
    is_partial = 0.1 < missed < 1 and first < (1 - missed / 2) * second
    return replace(baseline, since=start, members={}) if is_partial else baseline


def windows_before(baseline: Baseline, slice: Slice, start: datetime) -> tuple[datetime, ...]:
    """The windows that a slice is judged against in the window with this start."""
    return _before(baseline.members.get(slice, ()), start, baseline.size)


def stand_ins(
    monitor: Monitor, baseline: Baseline, history: History, start: datetime
) -> list[datetime]:
    """The windows that scores are compared with, while none has had the labels to join."""
    if baseline.file_revision or windows_before(baseline, OVERALL, start):
        return []
    earlier = [
        each
        for each in history.since(baseline.since)
        if each < start
        and not (history.revisions[each].missing_since or is_expected(monitor, each))
    ]
    return earlier[-baseline.size :] if baseline.rule.rolling else earlier[: baseline.size]


def is_complete(
    baseline: Baseline, calendar: Calendar, earlier: tuple[datetime, ...], start: datetime
) -> bool:
    """Whether a slice with these earlier windows has its whole baseline by this start.

    A gap does not lengthen the baseline, which could swallow a drop, unless half is missing.
    """
    if len(earlier) >= baseline.size:
        return True
    end, size = _after(calendar, baseline.since, baseline.size), baseline.size
    if baseline.rule.from_ and start >= end:
        # A date range ends where it says, however few of its windows have rows.
        size = bisect_left(baseline.windows, end) or size
    half = ceil(size / 2)
    if len(earlier) < half:
        return False
    if earlier[half - 1] >= end:
        end = _after(calendar, earlier[0], baseline.size)
    return start >= end


def is_closed_day(baseline: Baseline, calendar: Calendar, start: datetime) -> bool:
    """Whether this is a day of the week on which a daily baseline had no rows."""
    if calendar.period != "day" or start < _after(calendar, baseline.since, 7):
        return False
    weekdays = {calendar.local(member).weekday() for member in baseline.windows}
    return (
        baseline.size >= 7
        and len(weekdays) >= 3
        and calendar.local(start).weekday() not in weekdays
    )


def learn(
    baseline: Baseline, monitor: Monitor, revision: Revision, table: ResultTable, verdicts: Verdicts
) -> Baseline:
    """The baseline once it has seen this window. Seeing a window again changes nothing."""
    start, calendar = revision.window.start, monitor.window.calendar
    if start < baseline.since:
        return baseline
    # A rolling baseline also keeps what the windows that are judged again were judged against.
    kept = baseline.size + 1 + SHORT_SPAN + ceil(monitor.labels.revise_for / revision.window.length)
    changes = {}
    is_fit = not (revision.missing_since or is_expected(monitor, start))
    usable = table.labelled if monitor.columns.label else table.pending

    # Most slices have the same windows, so each case is worked out once.
    @cache
    def is_open(members: tuple[datetime, ...]) -> bool:
        earlier = _before(members, start, baseline.size)
        return bool(baseline.rule.rolling) or not is_complete(baseline, calendar, earlier, start)

    @cache
    def after(members: tuple[datetime, ...], joins: bool) -> tuple[datetime, ...]:
        ordered = tuple(sorted({*members, start} if joins else set(members) - {start}))
        forgotten = max(bisect_right(ordered, start) - kept, 0)
        return ordered[forgotten:] if baseline.rule.rolling else ordered[: baseline.size]

    for slice, rows in zip(table, usable.tolist(), strict=True):
        if is_open(members := baseline.members.get(slice, ())):
            joins = rows > 0 and is_fit and not _is_abnormal(baseline.rule, verdicts.get(slice, {}))
            if (ordered := after(members, joins)) != members:
                changes[slice] = ordered
    return replace(baseline, members=baseline.members | changes) if changes else baseline


def _before(members: tuple[datetime, ...], start: datetime, most: int) -> tuple[datetime, ...]:
    return members[: bisect_left(members, start)][-most:]


def _is_abnormal(rule: BaselineRule, verdicts: Mapping[str, Verdict]) -> bool:
    # A pinned baseline skips only a collapse: a model under its written minimum still needs one.
    return any(
        verdict.state == "firing" and bool(rule.rolling or rule.file or not verdict.written)
        for verdict in verdicts.values()
    )


@lru_cache(maxsize=1024)
def _after(calendar: Calendar, start: datetime, count: int) -> datetime:
    return calendar.shift(calendar.containing(start), count).start
