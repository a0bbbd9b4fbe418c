"""One use of the source database, which a timeout or another thread can end at any point."""

import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Executable, event
from sqlalchemy.exc import DBAPIError

from monitor.errors import RocwatchError, SourceUnavailable
from monitor.source.sql.dialects import dialect_of
from monitor.source.sql.dialects.base import CONNECT_SECONDS, STOP_SECONDS, Interrupt
from monitor.source.sql.engines import explained, on_connect
from monitor.source.sql.memory import Claim
from monitor.threads import in_background, note_progress

T = TypeVar("T")


class Session:
    def __init__(self, engine: Engine, timeout: timedelta, limit: str, memory: Claim) -> None:
        """`limit` is what a message calls the timeout."""
        self._limit = limit
        self._engine = engine
        self._seconds = timeout.total_seconds()
        self._memory, self._kept = memory, 0
        self._stopped = False
        self._stalled: Future[None] = Future()
        self._interrupts: dict[Connection, Interrupt] = {}
        self._sockets: set[socket.socket] = set()
        self._sockets_lock = threading.Lock()

    def run(self, work: Callable[[Connection], T], cancelled: Future[None]) -> T:
        """The work's result. It runs on its own thread, since a driver may block for ever."""

        def connected() -> T:
            try:
                with explained(self._engine), self.connect(CONNECT_SECONDS) as connection:
                    return work(connection)
            except RocwatchError as error:
                fault = type(error)(*error.args)
            # The first one's traceback would keep the rows that were read in memory.
            raise fault

        note_progress(self._seconds)
        with self._memory.revocable(partial(settle, self._stalled)):
            outcome = in_background("source", connected)
            ends: list[Future[Any]] = [outcome, cancelled, self._stalled]
            try:
                wait(ends, self._seconds, FIRST_COMPLETED)
                if outcome.done():
                    return outcome.result()
                raise SourceUnavailable(self._why_stopped(cancelled))
            finally:
                self._stop(outcome)
                note_progress()

    @contextmanager
    def connect(self, patience: float = 0) -> Iterator[Connection]:
        """`patience` is how many seconds to wait for a database that allows no more connections."""
        with ExitStack() as stack:
            token = on_connect.set(partial(self._keep_socket, stack))
            try:
                connection = stack.enter_context(self._open(time.monotonic() + patience))
            finally:
                on_connect.reset(token)
            event.listen(connection, "before_cursor_execute", lambda *_: self.check())
            seconds = min(math.ceil(self._seconds) + 1, 2_000_000)
            self._interrupts[connection] = dialect_of(connection).prepare(connection, seconds)
            stack.callback(self._interrupts.pop, connection)
            stack.callback(dialect_of(connection).confirm, connection.connection.driver_connection)
            yield connection

    def check(self) -> None:
        """Ends work that nobody waits for any more."""
        if self._stopped:
            raise SourceUnavailable("Reading the source was stopped.")

    def claim_memory(self, size: int) -> None:
        """Says how many bytes the rows so far need, and waits until other reads leave room."""
        self._memory.grow_to(self._kept + size, self.check)

    def keep_memory(self) -> None:
        """The rows so far stay, so later claims are for more rows beside them."""
        self._kept = self._memory.size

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

        size = dialect_of(connection).chunk_rows

        def chunks() -> Iterator[Sequence[Any]]:
            while chunk := rows.fetchmany(size):
                self.check()
                yield chunk

        try:
            yield chunks()
        except BaseException:
            # MySQL's drivers read every remaining row when a cursor is closed.
            with suppress(Exception):
                self._interrupts[connection]()
            with suppress(Exception):
                dialect_of(connection).abandon(cursor)
            raise
        result.close()

    def _open(self, deadline: float) -> Connection:
        while True:
            try:
                return self._engine.connect()
            except DBAPIError as error:
                is_full = error.orig and dialect_of(self._engine).is_full(error.orig)
                if not is_full or time.monotonic() >= deadline:
                    raise
            time.sleep(0.2)
            self.check()

    def _keep_socket(self, stack: ExitStack, driver: Any) -> None:
        if (descriptor := dialect_of(self._engine).descriptor(driver)) is not None:
            # A copy, since the driver may close its own, whose number then goes to another file.
            copy = socket.socket(fileno=socket.dup(descriptor))
            with self._sockets_lock:
                self._sockets.add(copy)
            stack.callback(self._drop_socket, copy)
        if self._stopped:
            self._hang_up()

    def _drop_socket(self, copy: socket.socket) -> None:
        with self._sockets_lock, copy:
            self._sockets.remove(copy)

    def _why_stopped(self, cancelled: Future[None]) -> str:
        if cancelled.done():
            return "Reading the source was cancelled."
        if self._stalled.done():
            return "The source database stalled while other monitors needed this read's memory."
        return f"The source database did not finish within {self._limit} ({self._seconds:g}s)."

    def _stop(self, outcome: Future[Any]) -> None:
        """Asks the database to end the queries, then hangs up, which wakes a blocked driver."""
        self._stopped = True
        if self._interrupts:
            wait([in_background("source", self._interrupt_all)], STOP_SECONDS)
        if self._sockets:
            self._hang_up()
            wait([outcome], STOP_SECONDS)

    def _hang_up(self) -> None:
        with self._sockets_lock:
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def _interrupt_all(self) -> None:
        # An interrupt is lost if it lands between two statements, so it is repeated.
        deadline = time.monotonic() + STOP_SECONDS
        while self._interrupts and time.monotonic() < deadline:
            for interrupt in list(self._interrupts.values()):
                with suppress(Exception):
                    interrupt()
            time.sleep(0.02)


def settle(signal: Future[None]) -> None:
    with suppress(InvalidStateError):
        signal.set_result(None)
