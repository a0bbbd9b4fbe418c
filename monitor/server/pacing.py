"""Shares the interpreter among the passes, so that scrapes, pages and leases get their part.

Python runs one thread at a time, and a thread waits behind all the busy ones after each query.
With a hundred passes at work, a scrape would outlast its wait for the store, to no pass's gain.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from monitor.server.line import FIRST, Line, TakeTurn
from monitor.source.protocol import Source

TOGETHER = 3
_WORK_SECONDS = 10.0
_SOURCE_SECONDS = 0.25
"""A call that takes longer is probably waiting for its database."""


class Pacer:
    def __init__(self) -> None:
        self._line = Line(TOGETHER)

    @contextmanager
    def paced(self, source: Source) -> Iterator[Source]:
        """Waits for a turn. Each call of the source that it gives lets the others go first."""
        with self._line.joined() as take_turn:
            take_turn(_WORK_SECONDS)
            yield cast(Source, _PacedSource(source, take_turn))


class _PacedSource:
    def __init__(self, source: Source, take_turn: TakeTurn) -> None:
        self._source, self._take_turn = source, take_turn
        self.cancel = source.cancel
        self._last_call_seconds = 0.0

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._source, name)

        def in_turn(*arguments: Any, **keywords: Any) -> Any:
            # Otherwise each call of a quick source would wait for a call of every slow one.
            self._take_turn(_SOURCE_SECONDS, min(self._last_call_seconds, _SOURCE_SECONDS))
            began = time.monotonic()
            try:
                return method(*arguments, **keywords)
            finally:
                self._last_call_seconds = time.monotonic() - began
                # Rows that have been read are used before more are, or they would fill the memory.
                self._take_turn(_WORK_SECONDS, FIRST)

        return in_turn
