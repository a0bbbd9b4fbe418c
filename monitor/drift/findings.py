"""What a check found, and how that moves the alerts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from monitor.config.judging import Severity
from monitor.config.model import Monitor
from monitor.domain.alerts import Alert, fingerprint
from monitor.domain.metrics import DATA_ALERTS
from monitor.drift.case import Key


@dataclass(frozen=True)
class Firing:
    """Opens an alert, or refreshes the evidence of an open one."""

    summary: str
    description: str
    window_start: datetime | None = None
    since: datetime | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    cause: Key | None = None
    quiet: bool = False


@dataclass(frozen=True)
class Clear:
    """Resolves an open alert."""

    resolution: str = "recovered"
    note: str = ""
    """What the figure is now. It goes before the alert's description."""


@dataclass(frozen=True)
class Keep:
    """Leaves an alert as it is, and overrules what older windows found."""


Findings = dict[Key, Firing | Clear | Keep]
"""A key that could not be decided is left out."""


def transitions(
    monitor: Monitor, open_alerts: Mapping[Key, Alert], findings: Findings, now: datetime
) -> list[Alert]:
    """The alerts that open, change or resolve."""
    after = dict(open_alerts)
    for key, finding in findings.items():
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


def resolve(alert: Alert, resolution: str, now: datetime) -> Alert:
    return replace(alert, resolved_at=now, resolution=resolution)


def _fire(monitor: Monitor, key: Key, finding: Firing, old: Alert | None, now: datetime) -> Alert:
    slice, metric = key
    severity: Severity = "warning" if metric in DATA_ALERTS else monitor.alerting.severity
    since, description = (
        old.since if old else finding.since or finding.window_start,
        finding.description,
    )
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
    )
    return replace(alert, id=old.id, opened_at=old.opened_at) if old else alert
