"""Stored history as OpenMetrics, for loading into Prometheus."""

from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from monitor.config.model import Monitor
from monitor.exporter.gauges import Gauge, Labels, Sample
from monitor.exporter.window import window_samples
from monitor.store.database import Transaction
from monitor.store.monitors import load_status
from monitor.store.results import load_results
from monitor.store.verdicts import load_verdicts
from monitor.store.windows import list_windows

HEAD = timedelta(hours=3)
"""Prometheus keeps this much in memory, and loses any of it that an imported block overlaps."""

_Series = dict[Labels, "array[float]"]
"""By labels, times and values in turn. A year of large windows would not fit as objects."""


def openmetrics(db: Transaction, monitors: Iterable[Monitor], now: datetime) -> Iterator[bytes]:
    """One sample of each series for each window, at the time that the window fell due."""
    gauges: dict[Gauge, _Series] = {}
    for monitor in monitors:
        for due, (gauge, labels, value) in _history(db, monitor, now - HEAD):
            if value is not None:
                series = gauges.setdefault(gauge, {})
                series.setdefault(labels, array("d")).extend((due, value))
    for gauge, series in gauges.items():
        yield gauge.heading(openmetrics=True).encode()
        for labels, points in series.items():
            name, pairs = f"rocwatch_{gauge.name}{{{labels}}}", iter(points)
            yield "".join([f"{name} {next(pairs)!r} {due!r}\n" for due in pairs]).encode()
    yield b"# EOF\n"


def _history(db: Transaction, monitor: Monitor, before: datetime) -> Iterator[tuple[float, Sample]]:
    for stored in list_windows(db, load_status(db, monitor.name).generation_id):
        due = stored.window.end + monitor.labels.delay
        if due < before:
            results, verdicts = load_results(db, stored.id), load_verdicts(db, stored.id)
            for sample in window_samples(monitor, (stored, results, verdicts)):
                yield due.timestamp(), sample
