"""One use of the source database, which a timeout or another thread can end at any point."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Executable, event

from monitor.errors import SourceUnavailable
from monitor.source.sql.dialects import dialect_of
from monitor.source.sql.dialects.base import STOP_SECONDS, Interrupt
from monitor.source.sql.engines import explained
from monitor.threads import in_background

T = TypeVar("T")

# Small enough that a chunk's Python objects stay in the processor's cache.
_CHUNK_ROWS = 5_000


class Session:
    def __init__(self, engine: Engine, timeout: timedelta, limit: str) -> None:
        """`limit` is what a message calls the timeout."""
        self._limit = limit
        self._engine = engine
        self._seconds = timeout.total_seconds()
        self._stopped = False
        self._interrupts: dict[Connection, Interrupt] = {}

    def run(self, work: Callable[[Connection], T], cancelled: Future[None]) -> T:
        """The work's result. It runs on its own thread, since a driver may block for ever."""

        def connected() -> T:
            with explained(self._engine), self.connect() as connection:
                return work(connection)

        outcome = in_background("source", connected)
        either: list[Future[Any]] = [outcome, cancelled]
        try:
            wait(either, self._seconds, FIRST_COMPLETED)
            if outcome.done():
                return outcome.result()
            if cancelled.done():
                raise SourceUnavailable("Reading the source was cancelled.")
            raise SourceUnavailable(
                f"The source database did not finish within {self._limit} ({self._seconds:g}s)."
            )
        finally:
            self._stopped = True
            if self._interrupts:
                wait([in_background("source", self._interrupt_all)], STOP_SECONDS)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            event.listen(connection, "before_cursor_execute", lambda *_: self.check())
            seconds = min(math.ceil(self._seconds) + 1, 2_000_000)
            self._interrupts[connection] = dialect_of(connection).prepare(connection, seconds)
            try:
                yield connection
            finally:
                del self._interrupts[connection]

    def check(self) -> None:
        """Ends work that nobody waits for any more."""
        if self._stopped:
            raise SourceUnavailable("Reading the source was stopped.")

    @contextmanager
    def stream(
        self, connection: Connection, statement: Executable, *, buffered: bool = False
    ) -> Iterator[Iterator[Sequence[Any]]]:
        """The statement's rows in chunks, with only one in memory unless `buffered`."""
        server_side = connection.dialect.supports_server_side_cursors and not buffered
        result = connection.execute(statement, execution_options={"stream_results": server_side})
        cursor = result.cursor
        # SQLAlchemy reads ahead on a server-side cursor. Any other can give its plain tuples.
        rows = result if server_side else cursor

        def chunks() -> Iterator[Sequence[Any]]:
            while chunk := rows.fetchmany(_CHUNK_ROWS):
                self.check()
                yield chunk

        try:
            yield chunks()
        except BaseException:
            # MySQL's drivers read every remaining row when a cursor is closed.
            with suppress(Exception):
                self._interrupts[connection]()
            with suppress(Exception):
                cursor.close()
            raise
        result.close()

    def _interrupt_all(self) -> None:
        # An interrupt is lost if it lands between two statements, so it is repeated.
        deadline = time.monotonic() + STOP_SECONDS
        while self._interrupts and time.monotonic() < deadline:
            for interrupt in list(self._interrupts.values()):
                with suppress(Exception):
                    interrupt()
            time.sleep(0.02)
