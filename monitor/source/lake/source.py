"""A monitor's rows in files. Each call shows DuckDB just the files that it needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import accumulate
from pathlib import PurePosixPath
from uuid import uuid4

import sqlalchemy as sa

from monitor import redact
from monitor.config.data import Source
from monitor.config.model import Monitor
from monitor.domain.windows import Window
from monitor.errors import InputError, SourceUnavailable
from monitor.source.column_names import matches
from monitor.source.files.file import File
from monitor.source.files.listing import list_files
from monitor.source.files.reader import Wanted, column_names
from monitor.source.lake.partitions import ANY_TIME, Partitions
from monitor.source.lake.spans import spans_of
from monitor.source.lake.view import View
from monitor.source.projection import Projection
from monitor.source.protocol import Changed
from monitor.source.sql.engines import explained, open_engine
from monitor.source.sql.relation import describe_rows
from monitor.source.sql.session import Session
from monitor.source.sql.source import SqlSource, T
from monitor.source.sql.timeline import TimeColumn

_GLANCE_BYTES = 100_000_000
"""How much of the newest files stands for all of them, when labels or columns are surveyed."""
_GLANCE_FILES = 200


class LakeSource(SqlSource):
    """The files are listed once for the `with` block, and again by each probe."""

    def __init__(self, monitor: Monitor) -> None:
        super().__init__(monitor)
        self._view = _view(monitor)
        self._listed: tuple[Partitions, list[str]] | None = None
        self._idle: sa.PoolProxiedConnection | None = None

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._view, self._listed = _view(self._monitor), None
        if idle := self._idle:
            self._idle = None
            idle.close()

    def probe(self) -> None:
        self._listed = None
        self._use(lambda _, connection: self._show(connection, []), is_probe=True)

    def first_time(self) -> datetime | None:
        def find(_: Session, connection: sa.Connection) -> datetime | None:
            earliest = self._listing()[0].earliest()
            if isinstance(earliest, date):
                return datetime.combine(earliest, time.min, UTC)
            return self._show(connection, earliest)[1].first(connection)

        return self._use(find)

    def missing_index(self) -> None:
        return None

    @cached_property
    def _engine(self) -> sa.Engine:
        return _engine()

    def _try(self, work: Callable[[Session, sa.Connection], T], is_probe: bool) -> T:
        def watched(session: Session, connection: sa.Connection) -> T:
            with self._view.watched(session.check):
                return work(session, connection)

        try:
            return super()._try(watched, is_probe)
        except Changed:
            self._listed = None
            raise

    def _look(
        self, connection: sa.Connection, period: Window | None = None
    ) -> tuple[Projection, TimeColumn]:
        partitions = self._listing()[0]
        spans = partitions.holding(period) if period else {}
        # Whether values that are no times are few or many is judged beside ordinary rows.
        more = _glance(partitions) if not period or ANY_TIME in spans.values() else []
        return self._show(connection, sorted({*spans, *more}, key=str))

    def _show(
        self, connection: sa.Connection, files: Sequence[File]
    ) -> tuple[Projection, TimeColumn]:
        # DuckDB is slow to start, and stops with its last connection.
        self._idle = self._idle or self._engine.raw_connection()
        self._view.show(connection, files, self._listing()[1])
        return self._matched(describe_rows(connection, sa.table(self._view.name)))

    def _listing(self) -> tuple[Partitions, list[str]]:
        """With the columns that the monitor can count on."""
        if self._listed is None:
            monitor, wanted = self._monitor, _wanted(self._monitor)
            partitions = _partitions(monitor.source, monitor.columns.time)
            header = _header(partitions, wanted.names)
            # This refuses a wrong name, with the real ones.
            _ = Projection.of(monitor, header).time
            self._listed = partitions, [name for name in wanted.names if matches(name, header)]
        return self._listed


@contextmanager
def browse(source: Source) -> Iterator[tuple[sa.Connection, str]]:
    """A connection on which the newest files are a table, with all their columns, and its name."""
    engine = _engine()
    with explained(engine), engine.connect() as connection:
        partitions = _partitions(source, "")
        names = [name for name in _header(partitions, ()) if name.strip()]
        parts = (part.partition(".")[0] for part in PurePosixPath(source.location).parts[::-1])
        table = next((part for part in parts if part and not set(part) & set("*?[=/")), "files")
        view = View(table, Wanted((), tuple(dict.fromkeys(names))))
        with view.watched():
            view.show(connection, _glance(partitions), list(dict.fromkeys(names)))
            yield connection, table


def _engine() -> sa.Engine:
    if not find_spec("duckdb"):
        raise InputError(
            "source.path needs DuckDB. In rocwatch's checkout, run: pip install '.[duckdb]'"
        )
    return open_engine(f"duckdb:///:memory:{uuid4().hex}")


def _partitions(source: Source, time_column: str) -> Partitions:
    try:
        files = list_files(source.location, source.s3)
    except OSError as error:
        raise SourceUnavailable(f"source.path: {redact.scrub(str(error))}") from None
    return Partitions(files, partial(spans_of, time_column))


def _header(partitions: Partitions, wanted: Sequence[str]) -> list[str]:
    """Of the newest files. The very newest may be half written, or still lack its labels."""
    names: dict[str, None] = {}
    faults = []
    files = partitions.newest_first[:_GLANCE_FILES]
    for file in files:
        try:
            own = column_names(file, wanted)
        except InputError as fault:
            faults.append(fault)
            continue
        names |= dict.fromkeys(name for name in own if not matches(name, list(names)))
        if wanted and all(matches(name, list(names)) for name in wanted):
            break
    if len(faults) == len(files):
        raise faults[0]
    return list(names)


def _glance(partitions: Partitions) -> list[File]:
    files = partitions.newest_first[:_GLANCE_FILES]
    before = accumulate((file.size for file in files), initial=0)
    return [file for file, size in zip(files, before, strict=False) if size < _GLANCE_BYTES]


def _view(monitor: Monitor) -> View:
    keys = (*monitor.slice_by, monitor.columns.label, monitor.columns.version)
    return View("files", _wanted(monitor), [name for name in keys if name])


def _wanted(monitor: Monitor) -> Wanted:
    columns = monitor.columns
    scores = [columns.score] if isinstance(columns.score, str) else columns.score.values()
    numbers = (*scores, *columns.challengers, *filter(None, [columns.weight]))
    others = (columns.label, columns.id, columns.version, *monitor.slice_by, *columns.features)
    optional = (*numbers, *filter(None, others))
    return Wanted((columns.time, *scores), optional, numbers, columns.time)
