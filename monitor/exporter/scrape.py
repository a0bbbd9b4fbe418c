"""Answering a scrape, from one snapshot of the store."""

import logging
import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from monitor.config.model import Config, Monitor
from monitor.domain.revisions import Revision
from monitor.errors import StoreUnavailable
from monitor.exporter.days import day_samples, feature_samples
from monitor.exporter.gauges import Lines, Sample, exposition, lines_of
from monitor.exporter.operations import (
    Health,
    alert_samples,
    delivery_samples,
    monitor_samples,
    process_samples,
)
from monitor.exporter.window import Stored, latest_samples
from monitor.store.database import Store, Transaction
from monitor.store.feature_drift import load_drift
from monitor.store.previews import newest_whole_preview
from monitor.store.results import load_results
from monitor.store.standings import load_standings
from monitor.store.verdicts import load_verdicts
from monitor.threads import SharedWork

STORE_WAIT_SECONDS = 4.0
"""Well inside the 10 seconds that Prometheus gives a scrape by default."""

log = logging.getLogger(__name__)


class _Basis(NamedTuple):
    """All that a monitor's figures depend on."""

    monitor: Monitor
    generation_id: int | None
    due: Revision | None
    preview: Revision | None
    drift_mark: object


class _Latest:
    """A monitor's latest window. Its text is most of a scrape's cost, and seldom changes."""

    def __init__(self, db: Transaction, basis: _Basis) -> None:
        self.basis, monitor = basis, basis.monitor
        self._contents: list[Stored | None] = [
            (each, load_results(db, each.id), load_verdicts(db, each.id)) if each else None
            for each in (basis.due, basis.preview)
        ]
        has_drift = monitor.columns.features and basis.drift_mark
        drift = load_drift(db, basis.generation_id) if has_drift else None
        self._features = list(feature_samples(monitor, drift)) if drift else []

    @cached_property
    def lines(self) -> Lines:
        lines = lines_of(chain(latest_samples(self.basis.monitor, *self._contents), self._features))
        self._contents.clear()
        return lines


class Exporter:
    """Renders `/metrics`. Threads may share it."""

    def __init__(self, store: Store, config: Callable[[], Config], health: Health) -> None:
        self._store, self._config, self._health = store, config, health
        self._snapshot: tuple[dict[str, _Latest], list[Sample]] = {}, []
        self._reading = SharedWork("scrape", self._refresh)
        self._heard_at = -math.inf
        self._text_lock = threading.Lock()

    def render(self) -> bytes:
        """Prometheus text. If the store is down, its last good values and `store_up` 0."""
        store_up = self._answers() and not self._health.is_tick_late
        latest, samples = self._snapshot
        with self._text_lock:
            windows = [each.lines for each in latest.values()]
        rest = lines_of([*samples, *process_samples(self._health, store_up)])
        return b"".join(exposition([*windows, rest]))

    def _answers(self) -> bool:
        try:
            self._reading.start().result(STORE_WAIT_SECONDS)
        except StoreUnavailable as error:
            log.debug("Serving the last good gauges: %r", error)
            return False
        except TimeoutError:
            log.debug("Serving the last good gauges while the store is read")
            # Much to read is no fault of the store. But rules take `store_up` 1 to mean that an
            # alert which has no series has ended, so there must be values to serve.
            is_moving = time.monotonic() - self._heard_at < STORE_WAIT_SECONDS / 2
            return is_moving and bool(self._snapshot[0])
        return True

    def _refresh(self) -> None:
        config, previous, latest = self._config(), self._snapshot[0], {}
        with self._store.read() as db:
            samples = [*alert_samples(db, config, datetime.now(UTC)), *delivery_samples(db, config)]
            standings = load_standings(db, [monitor.name for monitor in config.monitors])
            for monitor in config.monitors:
                status, newest, held, checked_until, drift_mark = standings[monitor.name]
                samples += monitor_samples(monitor, status, newest, held)
                samples += day_samples(monitor, checked_until)
                preview = newest_whole_preview(db, monitor, status.generation_id)
                basis = _Basis(monitor, status.generation_id, newest, preview, drift_mark)
                own = previous.get(monitor.name)
                if own is None or own.basis != basis:
                    own = _Latest(db, basis)
                latest[monitor.name], self._heard_at = own, time.monotonic()
        self._snapshot = latest, samples
