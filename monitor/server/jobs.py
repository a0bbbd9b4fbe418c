"""Runs the daemon's jobs, survives their faults, and knows which of them are getting nowhere."""

import logging
import time
from collections.abc import Callable, Collection
from threading import Event
from typing import NamedTuple

from monitor.errors import LeaseLost, RocwatchError, StoreUnavailable
from monitor.exporter import Health
from monitor.threads import Progress

log = logging.getLogger(__name__)

_STUCK_SECONDS = 600
"""For a job that neither commits nor waits for its source. The largest window takes far less."""
_LOCKED_OUT_SECONDS = 3_600
"""For a job whose lease another process keeps. A `recompute` may rightly take long."""


class _Fault(NamedTuple):
    kind: type[Exception]
    counts_from: float


class Jobs:
    def __init__(self, health: Health, stopping: Event) -> None:
        self._health, self._stopping = health, stopping
        self._running: dict[str, Progress] = {}
        self._faults: dict[str, _Fault] = {}

    def run(self, name: str, job: Callable[..., None], *arguments: object) -> None:
        self._running[name] = progress = Progress()
        try:
            with progress.followed():
                job(*arguments)
            self._faults.pop(name, None)
        except Exception as error:
            self._report(name, error)
            self._note(name, error)
        finally:
            del self._running[name]

    def stuck(self) -> list[str]:
        running = self._running.copy().items()
        return [name for name, progress in running if progress.overdue_seconds > _STUCK_SECONDS]

    def failing(self, names: Collection[str]) -> list[str]:
        """Those of them whose last run did no work, and could tell no receiver of that."""
        now, faults = time.monotonic(), self._faults.copy()
        return [name for name in names if name in faults and faults[name].counts_from <= now]

    def keep_only(self, names: Collection[str]) -> None:
        """Forget the faults of jobs that will not run again."""
        for name in set(self._faults.copy()) - set(names):
            self._faults.pop(name, None)

    def _report(self, name: str, error: Exception) -> None:
        if isinstance(error, LeaseLost):
            log.debug("%s: %s", name, error)
        elif isinstance(error, StoreUnavailable):
            self._health.store_errors += 1
            # Every job meets the same fault again and again, so it is logged when it begins.
            if not any(fault.kind is type(error) for fault in self._faults.copy().values()):
                log.error("%s", error)
        elif not self._stopping.is_set():
            log.error("%s: %s", name, error, exc_info=not isinstance(error, RocwatchError))

    def _note(self, name: str, error: Exception) -> None:
        known = self._faults.get(name)
        if isinstance(error, RocwatchError) and not isinstance(error, StoreUnavailable | LeaseLost):
            # The pass has raised an alert for it.
            self._faults.pop(name, None)
        elif known is None or known.kind is not type(error):
            grace = _LOCKED_OUT_SECONDS if isinstance(error, LeaseLost) else 0
            self._faults[name] = _Fault(type(error), time.monotonic() + grace)
