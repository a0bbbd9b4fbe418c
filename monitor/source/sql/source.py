"""A monitor's SQL source: it picks a reader and gives one window at a time."""

import gc
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import ByteSize
from sqlalchemy import Connection, Engine, true

from monitor import limits
from monitor.config.model import Monitor
from monitor.domain.batch import Batch
from monitor.domain.binned import ClassRates, LabelledSample
from monitor.domain.sample import Sample
from monitor.domain.windows import Window
from monitor.errors import RocwatchError, SourceUnavailable
from monitor.source.collector import Collector
from monitor.source.labelled import classes_of, labelled
from monitor.source.labels import LabelRows
from monitor.source.projection import Projection
from monitor.source.protocol import Changed
from monitor.source.sql.concatenated.reader import can_concatenate, read_concatenated
from monitor.source.sql.dialects import dialect_of, leniently
from monitor.source.sql.engines import OddValue, open_engine
from monitor.source.sql.memory import Claim
from monitor.source.sql.packed import can_pack, read_packed
from monitor.source.sql.proof import prove_filter
from monitor.source.sql.pushdown import read_binned
from monitor.source.sql.relation import Relation, describe, index_statement
from monitor.source.sql.sampled import read_by_class, read_sample
from monitor.source.sql.scan import Scan
from monitor.source.sql.session import Session, settle
from monitor.source.sql.splitter import Splitter
from monitor.source.sql.streamed import read_streamed
from monitor.source.sql.timeline import TimeColumn
from monitor.source.values import trimmed_name_of

T = TypeVar("T")

_AHEAD_ROWS = 2_000_000
_AHEAD_BYTES = ByteSize(600_000_000)
_AHEAD_SPAN = timedelta(weeks=26)
_WORTH_COLLECTING_BYTES = 10_000_000
_IN_TURN_SECONDS = 0.5
_IN_TURN_SHARE = 0.05
"""Of the memory limit."""
_TRIES = 3
_PROBE_TIMEOUT = timedelta(seconds=60)


@dataclass(frozen=True)
class _Fetched:
    """A window's rows, before their labels are given a meaning."""

    collector: Collector
    unreadable_times: tuple[str, ...] = ()
    complete: Callable[[Batch], Batch] = lambda batch: batch


class SqlSource:
    """A `Source` in a database. Each call connects anew, and is held to `source.timeout`.

    What it learns of the columns is kept until the `with` block ends, so use one block a pass.
    """

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._cancelled: Future[None] = Future()
        self._known: tuple[Projection, TimeColumn] | None = None
        self._expected: list[Window] = []
        self._read_ahead: dict[Window, _Fetched] = {}
        self._label_rows: LabelRows | None = None
        self._last_rows: int | None = None
        self._indexed: bool | None = None
        self._memory = Claim(monitor.source.memory_limit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._known, self._expected, self._read_ahead = None, [], {}
        self._label_rows = self._indexed = None
        self._memory.release()

    def probe(self) -> None:
        self._known = None
        self._use(lambda _, connection: self._look(connection), is_probe=True)

    def first_time(self) -> datetime | None:
        return self._use(lambda _, connection: self._look(connection)[1].first(connection))

    def last_time(self, period: Window) -> datetime | None:
        return self._use(
            lambda _, connection: self._look(connection, period)[1].last(connection, period)
        )

    def expect(self, windows: Sequence[Window]) -> None:
        self._expected = list(windows)

    def read(self, window: Window, negative: str | None = None) -> Batch:
        if window not in self._read_ahead:
            # The caller has finished with the last batch.
            self._let_rows_go()
        if window not in self._read_ahead and len(run := self._run_from(window)) > 1:
            self._read_run(run)
        fetched = self._read_ahead.pop(window, None) or self._use(partial(self._read_alone, window))
        batch = fetched.collector.finish(negative, self._days_in(window), self._all_labels)
        batch = replace(fetched.complete(batch), unreadable_times=fetched.unreadable_times)
        self._last_rows = sum(len(group.scores) for group in batch.groups)
        return batch

    def sample(self, period: Window, wanted: int, expected: float) -> Sample:
        return self._draw(period, lambda scan: read_sample(scan, wanted, expected))

    def labelled_sample(
        self, window: Window, rates: ClassRates, most: int, negative: str | None = None
    ) -> LabelledSample:
        labels = self._monitor.labels
        drawn = self._draw(window, lambda scan: read_by_class(scan, labels, rates, most))
        classes = classes_of(drawn.labels, labels, negative, self._all_labels)
        return labelled(drawn.sample, classes, drawn.rates, drawn.weights)

    def missing_index(self) -> str | None:
        def look_for_index(_: Session, connection: Connection) -> str | None:
            projection, timeline = self._look(connection)
            return index_statement(connection, timeline.relation, projection.time)

        return self._use(look_for_index)

    def cancel(self) -> None:
        settle(self._cancelled)

    @cached_property
    def _engine(self) -> Engine:
        return open_engine(self._monitor.source.location)

    def _use(self, work: Callable[[Session, Connection], T], *, is_probe: bool = False) -> T:
        for _ in range(_TRIES - 1):
            with suppress(Changed):
                return self._try(work, is_probe)
        return self._try(work, is_probe)

    def _try(self, work: Callable[[Session, Connection], T], is_probe: bool) -> T:
        if self._cancelled.done():
            raise SourceUnavailable("Reading the source was cancelled.")
        timeout, limit = self._monitor.source.timeout, "source.timeout"
        if is_probe and timeout > _PROBE_TIMEOUT:
            timeout, limit = _PROBE_TIMEOUT, "the time allowed for a probe"
        session = Session(self._engine, timeout, limit, self._memory)
        try:
            return session.run(lambda connection: work(session, connection), self._cancelled)
        except OddValue:
            self._engine, self._known = leniently(self._engine), None
            return self._try(work, is_probe)
        except BaseException:
            # The table may be mended before the next try.
            self._known = None
            if self._memory.size > _WORTH_COLLECTING_BYTES:
                # A driver's errors refer to themselves, and to the frames that hold the rows.
                gc.collect()
            self._let_rows_go()
            raise

    def _draw(self, period: Window, read: Callable[[Scan], T]) -> T:
        held = self._memory.size if self._read_ahead else 0
        try:
            return self._use(lambda *opened: read(self._scan(period, *opened)))
        finally:
            self._memory.shrink_to(held)

    def _let_rows_go(self) -> None:
        self._read_ahead = {}
        self._memory.release()

    def _all_labels(self) -> LabelRows:
        if self._label_rows is None:
            self._label_rows = self._use(self._count_labels)
        return self._label_rows

    def _count_labels(self, _: Session, connection: Connection) -> LabelRows:
        projection, timeline = self._look(connection)
        relation = timeline.relation
        label, rows = relation.key(projection.label), Counter[str | None]()
        for value, count in relation.tally(connection, label, true(), limits.LABEL_VALUES):
            rows[trimmed_name_of(value)] += count
        return rows

    def _scan(self, window: Window, session: Session, connection: Connection) -> Scan:
        projection, timeline = self._look(connection, window)
        prove_filter(connection, timeline, window)
        collector = Collector(projection, self._monitor.labels)
        limit = self._monitor.source.memory_limit
        return Scan(
            session, connection, timeline.relation, projection, timeline, window, limit, collector
        )

    def _read_alone(self, window: Window, session: Session, connection: Connection) -> _Fetched:
        monitor, scan = self._monitor, self._scan(window, session, connection)
        collector, timeline = scan.collector, scan.timeline
        fetched = _Fetched(collector)
        if monitor.source.mode == "pushdown" and timeline.survey(connection):
            fetched = replace(fetched, complete=read_binned(scan, _thresholds(monitor)))
        else:
            _read_exact(scan)
        strays = timeline.strays(connection, window, collector.is_empty)
        return replace(fetched, unreadable_times=strays)

    def _read_run(self, run: Sequence[Window]) -> None:
        """Reads ahead, or leaves each window to be read alone."""
        # With an index, a read touches only its own window's rows anyway.
        in_turn, finished = self._is_indexed(), set[Window]()
        read = partial(self._read_in_turn, finished) if in_turn else self._read_together
        try:
            self._use(partial(read, run))
        except RocwatchError:
            # Together they may pass a limit that none passes alone, or one may be at fault.
            self._expected = []
            if in_turn and not finished:
                # The first has failed alone, and another try would double `source.timeout`.
                raise
        if not self._read_ahead:
            self._let_rows_go()

    def _read_in_turn(
        self, finished: set[Window], run: Sequence[Window], session: Session, connection: Connection
    ) -> None:
        """Small windows share a connection, which takes longer to open than they take to read."""
        fetched, deadline = {}, time.monotonic() + _IN_TURN_SECONDS
        room = _IN_TURN_SHARE * self._monitor.source.memory_limit
        for window in run:
            fetched[window] = self._read_alone(window, session, connection)
            finished.add(window)
            session.keep_memory()
            if time.monotonic() > deadline or self._memory.size > room:
                break
        self._read_ahead = fetched

    def _read_together(
        self, run: Sequence[Window], session: Session, connection: Connection
    ) -> None:
        whole = Window(run[0].start, run[-1].end)
        projection, timeline = self._look(connection, whole)
        for window in run:
            prove_filter(connection, timeline, window)
        splitter = Splitter(projection, self._monitor.labels, [self._days_in(each) for each in run])
        projection = replace(projection, keep_days=True, keep_ids=True)
        limit = min(self._monitor.source.memory_limit, _AHEAD_BYTES)
        _read_exact(
            Scan(
                session, connection, timeline.relation, projection, timeline, whole, limit, splitter
            )
        )
        if timeline.met:
            # Which window is to report such a time shows only when each is read alone.
            self._expected = []
            return
        self._read_ahead = {
            window: _Fetched(each, timeline.strays(connection, window, each.is_empty))
            for window, each in zip(run, splitter.collectors, strict=True)
        }

    def _run_from(self, window: Window) -> list[Window]:
        """The expected windows that follow on from this one, as far as they are read ahead."""
        source = self._monitor.source
        if window not in self._expected[:-1] or self._last_rows is None or source.mode != "exact":
            return []
        run = [window]
        for later in self._expected[self._expected.index(window) + 1 :]:
            is_full = self._last_rows * (len(run) + 1) > _AHEAD_ROWS
            if is_full or later.start != run[-1].end or later.end - window.start > _AHEAD_SPAN:
                break
            run.append(later)
        return run

    def _is_indexed(self) -> bool:
        if self._indexed is None:
            may_be = self._monitor.source.table and dialect_of(self._engine).has_indexes
            self._indexed = bool(may_be and not self.missing_index())
        return self._indexed

    def _days_in(self, window: Window) -> int:
        return len(self._monitor.window.calendar.midnights(window)) - 1

    def _look(
        self, connection: Connection, period: Window | None = None
    ) -> tuple[Projection, TimeColumn]:
        """`period` holds all the rows that will be asked for on this connection."""
        if self._known is None:
            self._known = self._matched(describe(connection, self._monitor.source))
        return self._known

    def _matched(self, relation: Relation) -> tuple[Projection, TimeColumn]:
        monitor = self._monitor
        projection = Projection.of(monitor, relation.names)
        zone = ZoneInfo(monitor.source.timezone)
        return projection, TimeColumn(relation, projection.time, zone, monitor.window.calendar)


def _read_exact(scan: Scan) -> None:
    scan.timeline.met.clear()
    if not scan.timeline.survey(scan.connection):
        return
    if scan.relation.dialect.returns_arrow:
        # It needs pandas, which is slow to import.
        from monitor.source.sql.arrow import read_arrow

        read_arrow(scan)
    elif can_concatenate(scan):
        read_concatenated(scan)
    elif can_pack(scan):
        read_packed(scan)
    else:
        read_streamed(scan)


def _thresholds(monitor: Monitor) -> list[float]:
    written = [monitor.measures.threshold, *(override.threshold for override in monitor.overrides)]
    return [threshold for threshold in written if threshold is not None]
