"""What a check found, and how that moves the alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from monitor.config.judging import Severity
from monitor.config.model import Monitor
from monitor.domain.alerts import Alert, AlertKey, fingerprint
from monitor.domain.metrics import DATA_ALERTS
from monitor.drift.bounds import is_measured, setting_for, spelt


@dataclass(frozen=True)
class Firing:
    """Opens an alert, or refreshes the evidence of an open one."""

    summary: str
    description: str
    window_start: datetime | None = None
    since: datetime | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    cause: AlertKey | None = None
    quiet: bool = False


@dataclass(frozen=True)
class Clear:
    """Resolves an open alert."""

    resolution: str = "recovered"
    note: str = ""
    """What the figure is now. It goes before the alert's description."""


@dataclass(frozen=True)
class Keep:
    """Leaves an alert as it is, whatever recovery an older window showed."""


Findings = dict[AlertKey, Firing | Clear | Keep]
"""A key that could not be decided is left out."""

OpenAlerts = Mapping[AlertKey, Alert]


def followed_by(earlier: Findings, later: Findings) -> Findings:
    """What two windows found, as if alerts had moved after each."""
    both = earlier | later
    for key in earlier.keys() & later.keys():
        first, second = earlier[key], later[key]
        if isinstance(first, Firing) and isinstance(second, Firing):
            both[key] = replace(second, since=first.since or first.window_start)
        elif isinstance(first, Firing) and isinstance(second, Keep):
            both[key] = first
    return both


def transitions(
    monitor: Monitor, open_alerts: OpenAlerts, findings: Findings, now: datetime
) -> list[Alert]:
    """The alerts that open, change or resolve. One whose bound is gone resolves, come what may."""
    after = dict(open_alerts)
    unbounded = {
        key: Clear("bound removed")
        for key in (*open_alerts, *findings)
        if setting_for(monitor, *key) == "off" or not is_measured(monitor, key[1])
    }
    for key, finding in (findings | unbounded).items():
        if isinstance(finding, Firing):
            # A cause that was told as an echo of something else has not told of this.
            if finding.cause and finding.cause in open_alerts and open_alerts[finding.cause].cause:
                finding = replace(finding, quiet=False)
            after[key] = _fire(monitor, key, finding, open_alerts.get(key), now)
        elif isinstance(finding, Clear) and key in after:
            description = f"{finding.note} {after[key].description}".strip()
            after[key] = resolve(
                replace(after[key], description=description), finding.resolution, now
            )
    still_open = {alert.fingerprint for alert in after.values() if not alert.resolved_at}
    for key, alert in after.items():
        if alert.cause and not alert.resolved_at and alert.cause not in still_open:
            after[key] = replace(alert, cause=None, quiet=False)
    return [alert for key, alert in after.items() if alert != open_alerts.get(key)]


def open_after(open_alerts: OpenAlerts, changed: list[Alert]) -> dict[AlertKey, Alert]:
    after = {**open_alerts, **{alert.key: alert for alert in changed}}
    return {key: alert for key, alert in after.items() if not alert.resolved_at}


def resolve(alert: Alert, resolution: str, now: datetime) -> Alert:
    return replace(alert, resolved_at=now, resolution=resolution)


def _fire(
    monitor: Monitor, key: AlertKey, finding: Firing, old: Alert | None, now: datetime
) -> Alert:
    slice, metric = key
    severity: Severity = "warning" if metric in DATA_ALERTS else monitor.alerting.severity
    if metric == "blind":
        severity = "critical"
    since = old.since if old else finding.since or finding.window_start
    description = finding.description
    if since and finding.window_start and since < finding.window_start:
        description += f" The evidence goes back to {monitor.window.calendar.describe(since)}."
    alert = Alert(
        monitor.name,
        slice,
        metric,
        severity,
        opened_at=now,
        summary=finding.summary,
        description=description,
        since=since,
        window_start=finding.window_start,
        evidence=finding.evidence,
        cause=finding.cause and fingerprint(monitor.name, *finding.cause),
        quiet=finding.quiet,
        setting=spelt(setting_for(monitor, slice, metric)),
    )
    return replace(alert, id=old.id, opened_at=old.opened_at) if old else alert
