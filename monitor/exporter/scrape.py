"""Answering a scrape, from one snapshot of the store."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from prometheus_client import generate_latest

from monitor.config.model import Config, Monitor
from monitor.domain.revisions import Revision
from monitor.errors import StoreUnavailable
from monitor.exporter.days import day_samples
from monitor.exporter.gauges import Families, Sample
from monitor.exporter.operations import (
    Health,
    alert_samples,
    delivery_samples,
    monitor_samples,
    process_samples,
)
from monitor.exporter.window import Stored, latest_samples
from monitor.store.database import Store, Transaction
from monitor.store.monitors import load_status
from monitor.store.previews import newest_whole_preview
from monitor.store.results import load_results
from monitor.store.verdicts import load_verdicts
from monitor.store.windows import count_held, list_windows
from monitor.threads import SharedWork

STORE_WAIT_SECONDS = 4.0
"""Well inside the 10 seconds that Prometheus gives a scrape by default."""

log = logging.getLogger(__name__)


@dataclass
class _Latest:
    """Each monitor's latest window. Its text is most of a scrape's cost, and seldom changes."""

    revisions: list[tuple[Monitor, Revision | None, Revision | None]] = field(default_factory=list)
    """The newest that is due, and the newest preview."""
    contents: list[tuple[Monitor, Stored | None, Stored | None]] = field(default_factory=list)

    @cached_property
    def text(self) -> bytes:
        samples = (sample for each in self.contents for sample in latest_samples(*each))
        return generate_latest(Families(samples))


class Exporter:
    """Renders `/metrics`. Threads may share it."""

    def __init__(self, store: Store, config: Callable[[], Config], health: Health) -> None:
        self._store, self._config, self._health = store, config, health
        self._snapshot: tuple[_Latest, list[Sample]] = _Latest(), []
        self._reading = SharedWork("scrape", self._refresh)
        self._text_lock = threading.Lock()

    def render(self) -> bytes:
        """Prometheus text. If the store is down, its last good values and `store_up` 0."""
        try:
            self._reading.start().result(STORE_WAIT_SECONDS)
            store_up = not self._health.is_tick_late
        except (StoreUnavailable, TimeoutError) as error:
            log.debug("Serving the last good gauges: %r", error)
            store_up = False
        latest, samples = self._snapshot
        with self._text_lock:
            text = latest.text
        return text + generate_latest(
            Families([*samples, *process_samples(self._health, store_up)])
        )

    def _refresh(self) -> None:
        with self._store.read() as db:
            self._snapshot = _read(db, self._config(), self._snapshot[0])


def _read(db: Transaction, config: Config, previous: _Latest) -> tuple[_Latest, list[Sample]]:
    samples = [*alert_samples(db, config, datetime.now(UTC)), *delivery_samples(db, config)]
    revisions = []
    for monitor in config.monitors:
        status = load_status(db, monitor.name)
        newest = next(iter(list_windows(db, status.generation_id, newest=1)), None)
        samples += monitor_samples(monitor, status, newest, count_held(db, status.generation_id))
        samples += day_samples(db, monitor, status.generation_id)
        revisions.append((monitor, newest, newest_whole_preview(db, monitor, status.generation_id)))
    if revisions == previous.revisions:
        return previous, samples

    def loaded(each: Revision | None) -> Stored | None:
        return (each, load_results(db, each.id), load_verdicts(db, each.id)) if each else None

    contents = [(monitor, loaded(due), loaded(preview)) for monitor, due, preview in revisions]
    return _Latest(revisions, contents), samples
