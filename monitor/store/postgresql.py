"""A connection to a PostgreSQL store that gives up on a server that has gone silent."""

import time
from collections.abc import Generator
from typing import Any

import psycopg
from psycopg.waiting import wait_selector


class Connection(psycopg.Connection[Any]):
    """The server's own timeouts cannot help when a proxy or the network swallows its answer."""

    patience: float
    """The seconds for which the server may neither send nor take a byte."""

    def wait(self, gen: Any, interval: float | None = 0.1, *_: Any, **__: Any) -> Any:
        try:
            # In older releases the default loop, in C, resumes an exchange only when bytes come.
            return wait_selector(self._impatient(gen), self.pgconn.socket, interval or 0.1)
        except TimeoutError:
            self.pgconn.finish()
            raise psycopg.OperationalError(f"no answer within {self.patience:g}s") from None

    def _impatient(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """It is resumed several times a second, with what the socket is ready for."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience:
                    raise TimeoutError
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value
