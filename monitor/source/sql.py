"""A monitor's SQL source: it picks a reader and gives one window at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import ByteSize
from sqlalchemy import Connection, Engine

from monitor.config.model import Monitor
from monitor.domain.batch import Batch
from monitor.domain.windows import Window
from monitor.errors import RocwatchError, SourceUnavailable
from monitor.source.collector import Collector
from monitor.source.engines import open_engine
from monitor.source.layout import Layout
from monitor.source.packed import can_pack, read_packed
from monitor.source.portable import read_streamed
from monitor.source.pushdown import read_binned, with_shared_bins
from monitor.source.reading import Reading
from monitor.source.relation import describe, index_statement
from monitor.source.session import Session
from monitor.source.splitter import Splitter
from monitor.source.timeline import Timeline

T = TypeVar("T")

_AHEAD_ROWS = 2_000_000
_AHEAD_BYTES = ByteSize(600_000_000)
_AHEAD_SPAN = timedelta(weeks=26)


class SqlSource:
    """Reads one monitor's rows. Each call connects anew, and is held to `source.timeout`.

    What it learns of the columns is kept until the `with` block ends, so use one block a pass.
    Calls raise SourceUnavailable if the database is out of reach, and InputError if the config or
    the data is wrong.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._cancelled: Future[None] = Future()
        self._known: tuple[Layout, Timeline] | None = None
        self._expected: list[Window] = []
        self._read_ahead: dict[Window, Collector] = {}
        self._last_rows: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._known, self._expected, self._read_ahead = None, [], {}

    def first_time(self) -> datetime | None:
        """The UTC time of the earliest row, or None if there is no row."""
        return self._use(lambda _, connection: self._look(connection)[1].first(connection))

    def expect(self, windows: Sequence[Window]) -> None:
        """Says which windows will be read next, in order, so that small ones can share a scan."""
        self._expected = list(windows)

    def read(self, window: Window, negative: str | None = None) -> Batch:
        """The window's rows. `negative` is an earlier window's `inferred_negative`, which holds."""
        days = self._days_in(window)
        if window not in self._read_ahead and len(run := self._run_from(window)) > 1:
            try:
                self._use(partial(self._read_together, run))
            except RocwatchError:
                # Together they may pass a limit that none passes alone, or one may be at fault.
                self._expected = []
        if window in self._read_ahead:
            batch = self._read_ahead.pop(window).finish(negative, days)
        else:
            batch = self._use(partial(self._read_alone, window, negative))
        self._last_rows = sum(len(group.scores) for group in batch.groups)
        return batch

    def missing_index(self) -> str | None:
        """The CREATE INDEX statement, if the source is a table with no index on its time column."""

        def look_for_index(_: Session, connection: Connection) -> str | None:
            layout, timeline = self._look(connection)
            return index_statement(connection, timeline.relation, layout.time)

        return self._use(look_for_index)

    def cancel(self) -> None:
        """Ends the running call at once, and fails every later one. Safe from any thread."""
        with suppress(InvalidStateError):
            self._cancelled.set_result(None)

    @cached_property
    def _engine(self) -> Engine:
        return open_engine(self._monitor.source.url.get_secret_value())

    def _use(self, work: Callable[[Session, Connection], T]) -> T:
        if self._cancelled.done():
            raise SourceUnavailable("Reading the source was cancelled.")
        session = Session(self._engine, self._monitor.source.timeout)
        try:
            return session.run(lambda connection: work(session, connection), self._cancelled)
        except BaseException:
            # The table may be mended before the next try.
            self._known = None
            raise

    def _read_alone(
        self, window: Window, negative: str | None, session: Session, connection: Connection
    ) -> Batch:
        monitor, (layout, timeline) = self._monitor, self._look(connection)
        collector, days = Collector(layout, monitor.labels), self._days_in(window)
        limit = monitor.source.memory_limit
        reading = Reading(
            session, connection, timeline.relation, layout, timeline, window, limit, collector
        )
        if monitor.source.mode == "pushdown" and timeline.survey(connection):
            edges = read_binned(reading, _thresholds(monitor))
            return with_shared_bins(reading, collector.finish(negative, days), edges)
        _read_exact(reading)
        return collector.finish(negative, days)

    def _read_together(
        self, run: Sequence[Window], session: Session, connection: Connection
    ) -> None:
        layout, timeline = self._look(connection)
        splitter = Splitter(layout, self._monitor.labels, [self._days_in(each) for each in run])
        layout, whole = (
            replace(layout, keep_days=True, keep_ids=True),
            Window(run[0].start, run[-1].end),
        )
        limit = min(self._monitor.source.memory_limit, _AHEAD_BYTES)
        _read_exact(
            Reading(
                session, connection, timeline.relation, layout, timeline, whole, limit, splitter
            )
        )
        self._read_ahead = dict(zip(run, splitter.collectors, strict=True))

    def _run_from(self, window: Window) -> list[Window]:
        """The expected windows that follow on from this one, as far as they are worth one scan."""
        source = self._monitor.source
        if window not in self._expected[:-1] or self._last_rows is None or source.mode != "exact":
            return []
        run = [window]
        for later in self._expected[self._expected.index(window) + 1 :]:
            is_full = self._last_rows * (len(run) + 1) > _AHEAD_ROWS
            if is_full or later.start != run[-1].end or later.end - window.start > _AHEAD_SPAN:
                break
            run.append(later)
        # With an index, a read touches only its own window's rows anyway.
        if len(run) > 1 and source.table and not self.missing_index():
            self._expected = []
            return []
        return run

    def _days_in(self, window: Window) -> int:
        return len(self._monitor.window.calendar.midnights(window)) - 1

    def _look(self, connection: Connection) -> tuple[Layout, Timeline]:
        if self._known is None:
            monitor = self._monitor
            relation = describe(connection, monitor.source)
            layout = Layout(
                monitor.columns,
                monitor.slice_by,
                relation.names,
                keep_ids=bool(monitor.measures.missed_cases),
                keep_days=bool(monitor.measures.daily_capacity),
            )
            zone = ZoneInfo(monitor.source.timezone)
            self._known = layout, Timeline(relation, layout.time, zone, monitor.window.calendar)
        return self._known


def _read_exact(reading: Reading) -> None:
    if reading.timeline.survey(reading.connection):
        reading.timeline.check(reading.connection, reading.window)
        (read_packed if can_pack(reading) else read_streamed)(reading)


def _thresholds(monitor: Monitor) -> list[float]:
    written = [monitor.measures.threshold, *(override.threshold for override in monitor.overrides)]
    return [threshold for threshold in written if threshold is not None]
