"""Paces the passes on one database. Every monitor falls due at the same moment."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext

from monitor.server.line import Line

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
        self._line = Line(TOGETHER, MOST)
        self._failing = threading.Semaphore(MOST_ALIKE)
        self._relations: dict[Hashable, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(MOST_ALIKE)
        )

    @contextmanager
    def turn(self, relation: Hashable, is_failing: bool) -> Iterator[None]:
        """Passes are alike if they read one table or query, or if their last ones failed."""
        with self._lock:
            same_relation = self._relations[relation]
        failing = self._failing if is_failing else nullcontext()
        with same_relation, failing, self._line.joined() as take_turn:
            take_turn(_SLOW_SECONDS)
            yield
