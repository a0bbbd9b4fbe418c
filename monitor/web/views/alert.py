"""The alert page."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from monitor.domain.alerts import Alert, Silence
from monitor.domain.windows import Calendar
from monitor.store.alerts import find_alerts
from monitor.store.schema import alerts
from monitor.store.windows import find_windows
from monitor.web.charts.figure import Chart
from monitor.web.views.scene import Scene
from monitor.web.views.standing import Standing

_SPELLS = 20


@dataclass(frozen=True)
class AlertView:
    alert: Alert
    calendar: Calendar
    silence: Silence | None
    chart: Chart | None
    """None if the store no longer shows the alert's slice."""
    window: date | None
    """The window in which to look at the slice."""
    cause: Alert | None
    echoes: list[Alert]
    spells: list[Alert]
    """Each time that this alert has opened, newest first."""


def alert_view(db: sa.Connection, alert: Alert, standing: Standing | None) -> AlertView:
    """`standing` is None if the alert's monitor has left the config."""
    chart = window = None
    if standing and standing.recent:
        generation_id, start = standing.status.generation_id, alert.window_start
        found = list(find_windows(db, generation_id, start, start)) if start else []
        scene = Scene(db, standing, found[0] if found else None)
        if points := scene.history([alert.slice]).get(alert.slice):
            spells = scene.spells(alert.slice, alert.metric)
            chart, window = scene.trends.chart(alert.metric, points, spells), scene.pinned
    related = standing.alerts if standing and not alert.resolved_at else []
    return AlertView(
        alert,
        standing.monitor.window.calendar if standing else Calendar(),
        standing.silence_of(alert) if standing else None,
        chart,
        window,
        next((each for each in related if each.fingerprint == alert.cause), None),
        [each for each in related if each.cause == alert.fingerprint],
        find_alerts(db, alerts.c.fingerprint == alert.fingerprint, limit=_SPELLS),
    )
