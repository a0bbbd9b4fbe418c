"""The gauges of open alerts, of each monitor's passes, of delivery, and of the process."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.metadata import version

from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert, silenced
from monitor.domain.revisions import Revision
from monitor.exporter.gauges import Gauge, Sample, joined, label, spelt
from monitor.exporter.window import labels_of
from monitor.store import owners
from monitor.store.alerts import active_silences, find_alerts
from monitor.store.database import Transaction
from monitor.store.monitors import MonitorStatus
from monitor.store.outbox import Depth, outbox_depths

FIRING = Gauge("alert_firing", "1 for each open alert, silenced or not.")
SILENCED = Gauge("alert_silenced", "Whether a silence holds back this open alert.")
OPEN = Gauge("open_alerts", "Open alerts of the monitor.")
MONITOR = Gauge("monitor_info", "Always 1. Has the monitor's tags as labels, for joins.")
LAST_SUCCESS = Gauge("last_success_timestamp_seconds", "When the source last answered.")
DURATION = Gauge("last_duration_seconds", "How long the last successful pass took.")
FAILURES = Gauge("failures_total", "Passes that have failed.")
FAILURES_IN_A_ROW = Gauge("consecutive_failures", "Passes that have failed since the last success.")
NEXT_DUE = Gauge("next_due_timestamp_seconds", "When the window after the latest stored is due.")
HELD = Gauge("held_windows", "Windows whose revision is held because the source has lost rows.")
WAITING = Gauge("outbox_depth", "Notifications that are waiting to be delivered.")
REFUSED = Gauge("outbox_refused", "Notifications that the receiver has refused so far.")
STORE_UP = Gauge("store_up", "Whether this process can read and write the store.")
STORE_ERRORS = Gauge("store_errors_total", "Times that this process's work met a store failure.")
LEADER = Gauge("leader", "Whether this process is the one that evaluates and delivers.")
CONFIG_OK = Gauge(
    "config_ok", "Whether the last reload succeeded, and no included file is missing."
)
LAST_TICK = Gauge("last_tick_timestamp_seconds", "When this process's scheduler last woke.")
BUSY_SINCE = Gauge("busy_since_timestamp_seconds", "When the pass that is running now began.")
BUILD = Gauge("build_info", "Always 1. Names the release.")


@dataclass
class Health:
    """What the store cannot record. The daemon updates it, and scrapes read it."""

    leader: bool = False
    store_errors: int = 0
    last_tick_at: datetime | None = None
    config_ok: bool = True
    """Whether the last reload succeeded."""
    busy_since: dict[str, datetime] = field(default_factory=dict)
    """The monitors that are in a pass now."""
    tick_due: float = math.inf
    """By the monotonic clock. Each tick that finds the store writable puts it off."""
    lacks_file: bool = False
    """Whether the store knows monitors of an included file that is gone."""

    @property
    def is_tick_late(self) -> bool:
        return time.monotonic() > self.tick_due


def process_samples(health: Health, store_up: bool) -> Iterator[Sample]:
    yield STORE_UP, "", store_up
    yield STORE_ERRORS, "", health.store_errors
    yield LEADER, "", health.leader
    yield CONFIG_OK, "", health.config_ok and not health.lacks_file
    yield LAST_TICK, "", _seconds(health.last_tick_at)
    # A copy, because passes start and end on other threads.
    for monitor, since in health.busy_since.copy().items():
        yield BUSY_SINCE, label("monitor", monitor), since.timestamp()
    yield BUILD, label("version", _release()), 1


def monitor_samples(
    monitor: Monitor, status: MonitorStatus, latest: Revision | None, held: int
) -> Iterator[Sample]:
    labels = label("monitor", monitor.name)
    yield MONITOR, joined(*spelt(monitor.tags), labels), 1
    yield LAST_SUCCESS, labels, _seconds(status.last_success_at)
    yield DURATION, labels, status.duration_seconds
    yield FAILURES, labels, status.failures
    yield FAILURES_IN_A_ROW, labels, status.failures_in_a_row
    yield HELD, labels, held
    if latest:
        following = monitor.window.calendar.containing(latest.window.end)
        yield NEXT_DUE, labels, (following.end + monitor.labels.delay).timestamp()


def alert_samples(db: Transaction, config: Config, now: datetime) -> Iterator[Sample]:
    silences = active_silences(db, now)
    by_monitor: dict[str, list[Alert]] = {each.name: [] for each in config.monitors}
    for alert in find_alerts(db, list(by_monitor), status="firing"):
        by_monitor[alert.monitor].append(alert)
    for monitor, alerts in by_monitor.items():
        held_back = silenced(alerts, silences)
        yield OPEN, label("monitor", monitor), len(alerts)
        for alert in alerts:
            own = spelt({"metric": alert.metric, "severity": alert.severity})
            labels = joined(*labels_of(alert.monitor, alert.slice), *own)
            yield FIRING, labels, 1
            yield SILENCED, labels, alert.fingerprint in held_back


def delivery_samples(db: Transaction, config: Config) -> Iterator[Sample]:
    depths = outbox_depths(db, owners.own_monitors(db, config))
    for receiver in config.receivers:
        depth = depths.get(receiver.name, Depth())
        yield WAITING, label("receiver", receiver.name), depth.waiting
        yield REFUSED, label("receiver", receiver.name), depth.refused


def _seconds(instant: datetime | None) -> float | None:
    return instant.timestamp() if instant else None


@cache
def _release() -> str:
    return version("rocwatch")
