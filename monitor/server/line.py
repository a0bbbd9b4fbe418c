"""A queue of threads in which one that overstays, and may be hung, makes way for the next."""

import math
import threading
import time
from bisect import insort
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Protocol

FIRST = -math.inf
"""The handicap that goes to the front."""
_LOOK_SECONDS = 0.05


class TakeTurn(Protocol):
    def __call__(self, seconds: float, handicap: float = 0) -> None:
        """Ends any turn that the thread has, and waits for the next.

        It counts as having come `handicap` seconds later for each in the queue. So others may pass
        it, but not for ever.
        """


class Line:
    def __init__(self, together: int, most: float = math.inf) -> None:
        """So many have their turn at once. `most` also counts those who have overstayed."""
        self._together, self._most = together, most
        self._lock = threading.Lock()
        self._queue: list[tuple[float, threading.Condition]] = []
        self._ends: dict[threading.Condition, float] = {}

    @contextmanager
    def joined(self) -> Iterator[TakeTurn]:
        ticket = threading.Condition(self._lock)
        try:
            yield partial(self._take_turn, ticket)
        finally:
            with self._lock:
                self._leave(ticket)

    def _take_turn(self, ticket: threading.Condition, seconds: float, handicap: float = 0) -> None:
        with self._lock:
            came_at = time.monotonic() + handicap * (len(self._queue) + 1)
            insort(self._queue, (came_at, ticket), key=itemgetter(0))
            self._leave(ticket)
            while (is_behind := self._queue[0][1] is not ticket) or self._is_crowded():
                ticket.wait(None if is_behind else _LOOK_SECONDS)
            del self._queue[0]
            self._ends[ticket] = time.monotonic() + seconds
            self._call_next()

    def _leave(self, ticket: threading.Condition) -> None:
        self._ends.pop(ticket, None)
        self._call_next()

    def _is_crowded(self) -> bool:
        now = time.monotonic()
        in_turn = sum(end > now for end in self._ends.values())
        return in_turn >= self._together or len(self._ends) >= self._most

    def _call_next(self) -> None:
        if self._queue:
            self._queue[0][1].notify()
