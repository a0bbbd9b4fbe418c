"""One pass for one monitor: do what is due, record how it went, and tell the receivers."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import sqlalchemy as sa

from monitor.config.model import Config, Monitor
from monitor.domain.results import Revision
from monitor.domain.slices import OVERALL
from monitor.domain.windows import Window
from monitor.drift.bounds import setting_for
from monitor.drift.case import SPANS
from monitor.drift.data_checks import outage_findings
from monitor.drift.findings import Clear, Findings, Firing, resolve, transitions
from monitor.errors import InputError, LeaseLost, RocwatchError, StoreUnavailable
from monitor.notify.announce import announce, announce_advice
from monitor.pipeline import schedule
from monitor.pipeline.generations import current_generation
from monitor.pipeline.tracker import by_key
from monitor.pipeline.work import Work
from monitor.redact import scrub
from monitor.source.sql import SqlSource
from monitor.store.alerts import open_alerts, save_alerts
from monitor.store.leases import Lease, Leases
from monitor.store.monitors import Status, load_status, save_status
from monitor.store.outbox import delete_delivered
from monitor.store.retention import delete_curves
from monitor.store.windows import list_windows

log = logging.getLogger(__name__)

Track = Callable[[Sequence[Window]], Iterable[Window]]
"""Wraps a list of windows, to show progress."""

OUTAGE_GRACE = timedelta(minutes=15)
"""How long a daemon tries a source before that is an alert. A restart should page nobody."""
OVERDUE = timedelta(hours=1)
_LEASE_WAIT_SECONDS = 900


def run_monitor(
    config: Config,
    monitor: Monitor,
    leases: Leases,
    as_of: datetime,
    *,
    source: SqlSource | None = None,
    track: Track = iter,
    retrying: bool = False,
) -> None:
    """A failure is recorded and announced, then raised.

    `retrying` says that the caller will try again soon, so that it need not wait for the lease
    and a short outage is no alert.
    """
    started = time.monotonic()
    with (
        monitor_lease(leases, monitor.name, wait=not retrying) as lease,
        source or SqlSource(monitor) as reader,
    ):
        try:
            generation = current_generation(lease, monitor, as_of, reader.first_time)
            worked = generation and _catch_up(
                config, Work(lease, monitor, generation, reader, as_of), track
            )
        except (StoreUnavailable, LeaseLost):
            raise
        except Exception as error:
            _record_failure(config, monitor, lease, as_of, error, retrying)
            raise
        findings = outage_findings(None, None, None)
        if generation is None:
            findings[OVERALL, "no_rows"] = Firing(
                "The source has no rows", "Nothing can be judged yet."
            )
        with lease.write() as db:
            status = load_status(db, monitor.name)
            duration = time.monotonic() - started if worked else status.duration_seconds
            now = datetime.now(UTC)
            save_status(
                db, Status(monitor.name, status.generation_id, now, duration, status.failures)
            )
            _conclude(db, config, monitor, findings, as_of)


def tidy(config: Config, leases: Leases) -> None:
    """Resolve the alerts of monitors that have left the config, and delete old notifications."""
    now, names = datetime.now(UTC), {monitor.name for monitor in config.monitors}
    with leases.store.read() as db:
        removed = {alert.monitor for alert in open_alerts(db)} - names
    for name in removed:
        with monitor_lease(leases, name, wait=False) as lease, lease.write() as db:
            save_alerts(
                db, [resolve(alert, "monitor removed", now) for alert in open_alerts(db, name)]
            )
            announce(db, config, name, now)
    if config.retention.notifications is not None:
        with leases.store.write() as db:
            delete_delivered(db, now - config.retention.notifications)


@contextmanager
def monitor_lease(leases: Leases, name: str, wait: bool = True) -> Iterator[Lease]:
    with leases.hold(f"monitor:{name}", _LEASE_WAIT_SECONDS if wait else 0) as lease:
        if lease is None:
            raise LeaseLost(f"Another rocwatch process is working on {name}.")
        yield lease


def _catch_up(config: Config, work: Work, track: Track) -> bool:
    """Says whether there was anything to read."""
    missing, revisable = work.missing_windows(), work.windows_to_revise()
    newest = work.history.starts[-1] if work.history.starts else None
    older = [window for window in missing if newest and window.start < newest]
    new = missing[len(older) :]
    work.source.expect([*older, *revisable, *new])
    for window in track(older):
        work.backfill(window)
    work.follow_settings()

    fault = None
    for window in track(revisable):
        try:
            work.revise(window)
        except InputError as error:
            # Bad rows in a window that is already stored must not hold up a new one.
            fault = error
    if work.tracker.baseline.reason.startswith(("first start", "model version")):
        work.tracker.follows_versions_until = work.generation.first_due
    for window in track(new):
        is_advised = window == new[-1] and work.monitor.measures.recommend
        work.evaluate(
            window, partial(_announce_advice, config, work, newest) if is_advised else None
        )
    if new and config.retention.snapshots is not None:
        keep = set(work.history.starts[-SPANS[-1] :]).union(*work.tracker.baseline.members.values())
        with work.lease.write() as db:
            delete_curves(db, work.monitor.name, work.now - config.retention.snapshots, keep)
    if fault:
        raise fault
    return bool(missing or revisable)


def _announce_advice(
    config: Config, work: Work, earlier: datetime | None, db: sa.Connection
) -> None:
    """Tell of each advised threshold that differs from the one at the end of the last pass."""
    latest: Revision = work.history.revision(work.history.starts[-1])
    before = work.history.results(earlier, latest.results) if earlier else {}
    changes = []
    for slice, result in latest.results.items():
        old = before[slice].value("advised_threshold") if slice in before else None
        if (new := result.value("advised_threshold")) not in (None, old):
            window_start = work.monitor.window.calendar.stamp(latest.window.start)
            changes.append(
                {
                    "slice": dict(slice),
                    "window_start": window_start,
                    "threshold": new,
                    "previous": old,
                }
            )
    if changes:
        announce_advice(db, config, work.monitor.name, changes, datetime.now(UTC))


def _record_failure(
    config: Config,
    monitor: Monitor,
    lease: Lease,
    as_of: datetime,
    error: Exception,
    retrying: bool,
) -> None:
    now = datetime.now(UTC)
    cause = scrub(str(error) if isinstance(error, RocwatchError) else f"rocwatch failed: {error!r}")
    with lease.write() as db:
        status = load_status(db, monitor.name)
        since = status.failing_since or now
        status = replace(
            status,
            failures=status.failures + 1,
            failures_in_a_row=status.failures_in_a_row + 1,
            failing_since=since,
            last_error=cause,
        )
        save_status(db, status)
        calendar, due = monitor.window.calendar, schedule.last_due(monitor, as_of)
        newest = list_windows(db, status.generation_id, newest=1)
        waiting = calendar.shift(newest[0].window, 1) if newest else due
        is_down = not retrying or isinstance(error, InputError) or now - since >= OUTAGE_GRACE
        is_overdue = as_of - schedule.due_at(monitor, waiting) >= OVERDUE
        is_overdue &= is_down or status.failures_in_a_row >= 3
        findings = outage_findings(
            cause if is_down or is_overdue else None,
            calendar.describe(waiting.start) if is_overdue else None,
            waiting.start if waiting <= due else None,
        )
        # Nothing has recovered while the pass is failing.
        firing: Findings = {
            key: found for key, found in findings.items() if isinstance(found, Firing)
        }
        _conclude(db, config, monitor, firing, as_of)


def _conclude(
    db: sa.Connection,
    config: Config,
    monitor: Monitor,
    findings: Findings,
    as_of: datetime,
) -> None:
    for key in findings:
        if setting_for(monitor, *key) == "off":
            findings[key] = Clear("bound removed")
    save_alerts(db, transitions(monitor, by_key(open_alerts(db, monitor.name)), findings, as_of))
    announce(db, config, monitor.name, datetime.now(UTC))
