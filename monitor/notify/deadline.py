"""Ends a request at its time limit. A socket's own timeout starts again with every byte."""

import socket
import threading
from contextlib import suppress
from typing import Any

import urllib3


class Deadline:
    """Once the time is up, whatever waits on a watched connection gets the end of it."""

    def __init__(self, seconds: float) -> None:
        self.has_passed = False
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()
        self._timer = threading.Timer(seconds, self._hang_up)
        self._timer.name, self._timer.daemon = "request deadline", True

    def __enter__(self) -> "Deadline":
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        for each in self._sockets:
            each.close()

    def watch(self, pool: urllib3.HTTPConnectionPool) -> None:
        base: Any = pool.ConnectionCls
        opened = self._opened

        # urllib3 has no public hook between connecting and a proxy's or TLS's handshake.
        class Watched(base):  # type: ignore[misc]
            def _new_conn(self) -> socket.socket:
                return opened(super()._new_conn())

        pool.ConnectionCls = Watched

    def _opened(self, connection: socket.socket) -> socket.socket:
        with self._lock:
            if self.has_passed:
                connection.close()
                raise TimeoutError
            # A copy, because TLS takes the original over.
            self._sockets.append(connection.dup())
        return connection

    def _hang_up(self) -> None:
        with self._lock:
            self.has_passed = True
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
