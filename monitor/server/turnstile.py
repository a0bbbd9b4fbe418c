"""Paces the passes on one database. Every monitor falls due at the same moment."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext

TOGETHER = 4
MOST = 36
"""At two connections each, this is well within the 100 that PostgreSQL allows by default."""
MOST_ALIKE = 30
"""Of passes that are likely to hang together, so that they leave room for the others."""
_SLOW_SECONDS = 0.5


class Turnstile:
    """Lets a few in at a time, in order. One that is slow, and may be hung, makes way for more."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[threading.Condition] = deque()
        self._entered_at: dict[threading.Condition, float] = {}
        self._failing = threading.Semaphore(MOST_ALIKE)
        self._relations: dict[Hashable, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(MOST_ALIKE)
        )

    @contextmanager
    def turn(self, relation: Hashable, is_failing: bool) -> Iterator[None]:
        """Passes are alike if they read one table or query, or if their last ones failed."""
        with self._lock:
            same_relation = self._relations[relation]
        with same_relation, self._failing if is_failing else nullcontext(), self._place():
            yield

    @contextmanager
    def _place(self) -> Iterator[None]:
        ticket = threading.Condition(self._lock)
        with self._lock:
            self._queue.append(ticket)
            while (is_behind := self._queue[0] is not ticket) or self._is_crowded():
                ticket.wait(None if is_behind else _SLOW_SECONDS / 10)
            self._entered_at[self._queue.popleft()] = time.monotonic()
            self._call_next()
        try:
            yield
        finally:
            with self._lock:
                del self._entered_at[ticket]
                self._call_next()

    def _is_crowded(self) -> bool:
        recently = time.monotonic() - _SLOW_SECONDS
        quick = sum(at > recently for at in self._entered_at.values())
        return quick >= TOGETHER or len(self._entered_at) >= MOST

    def _call_next(self) -> None:
        if self._queue:
            self._queue[0].notify()
