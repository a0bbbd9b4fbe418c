"""Work that may block for ever, such as a driver's call or a name lookup."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

T = TypeVar("T")


def in_background(name: str, work: Callable[[], T]) -> Future[T]:
    """Runs the work on a thread that, unlike an executor's, never holds up the process's exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome


class SharedWork(Generic[T]):
    """Callers who overlap share one run, so work that hangs holds one thread however many ask."""

    def __init__(self, name: str, work: Callable[[], T]) -> None:
        self._name, self._work = name, work
        self._outcome: Future[T] | None = None
        self._lock = threading.Lock()

    def start(self) -> Future[T]:
        with self._lock:
            if self._outcome is None or self._outcome.done():
                self._outcome = in_background(self._name, self._work)
            return self._outcome


class Progress:
    """Lets other threads tell long work from work that is stuck."""

    def __init__(self) -> None:
        self.due = time.monotonic()

    @property
    def overdue_seconds(self) -> float:
        return time.monotonic() - self.due

    @contextmanager
    def followed(self) -> Iterator[None]:
        """Hears this thread's calls of `note_progress`."""
        token = _progress.set(self)
        try:
            yield
        finally:
            _progress.reset(token)


_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


def note_progress(wait_seconds: float = 0) -> None:
    """This thread has got somewhere, and may now wait for so long."""
    if progress := _progress.get():
        progress.due = time.monotonic() + wait_seconds
