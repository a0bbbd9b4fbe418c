"""The alert page."""

from dataclasses import dataclass
from datetime import date

from monitor.domain.alerts import Alert, Silence
from monitor.domain.windows import Calendar
from monitor.store.alerts import spells_of
from monitor.store.database import Transaction
from monitor.store.windows import find_windows
from monitor.web.charts.figure import Chart
from monitor.web.views.monitor_summary import MonitorSummary
from monitor.web.views.page_context import PageContext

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


def alert_view(db: Transaction, alert: Alert, summary: MonitorSummary | None) -> AlertView:
    """`summary` is None if the alert's monitor has left the config."""
    chart = window = None
    if summary and summary.recent:
        generation_id, start = summary.status.generation_id, alert.window_start
        found = list(find_windows(db, generation_id, start, start)) if start else []
        context = PageContext(db, summary, found[0] if found else None)
        if points := context.history([alert.slice]).get(alert.slice):
            spells = context.spells(alert.slice, alert.metric)
            chart, window = context.trends.chart(alert.metric, points, spells), context.pinned
    related = summary.alerts if summary and not alert.resolved_at else []
    return AlertView(
        alert,
        summary.monitor.window.calendar if summary else Calendar(),
        summary.silence_of(alert) if summary else None,
        chart,
        window,
        next((each for each in related if each.fingerprint == alert.cause), None),
        [each for each in related if each.cause == alert.fingerprint],
        spells_of(db, alert.fingerprint, limit=_SPELLS),
    )
