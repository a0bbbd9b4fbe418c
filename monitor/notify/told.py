"""What one receiver has been told of one monitor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.config.judging import Severity
from monitor.config.model import Config
from monitor.domain.alerts import Alert
from monitor.domain.metrics import title
from monitor.domain.slices import Slice
from monitor.domain.windows import Calendar
from monitor.notify.notice import Item
from monitor.store.alerts import find_alerts
from monitor.store.schema import alerts

_FINGERPRINTS_A_QUERY = 5_000


@dataclass(frozen=True)
class Told:
    """An alert that the receiver believes to be firing."""

    id: str
    slice: str
    metric: str
    severity: Severity
    opened_at: str
    incident: str
    muted: bool = False
    """It has been silenced or routed away since, so it is news again when that ends."""

    @staticmethod
    def of(alert: Alert, incident: str) -> "Told":
        slice, opened_at = alert.slice.to_json(), alert.opened_at.isoformat()
        return Told(alert.id, slice, alert.metric, alert.severity, opened_at, incident)

    def item(self, alert: Alert, calendar: Calendar) -> Item:
        """The alert's latest facts, under the labels and start by which the receiver knows it."""
        opened_at = datetime.fromisoformat(self.opened_at)
        known = replace(alert, severity=self.severity, opened_at=opened_at)
        return Item.of(known, self.incident, calendar)


@dataclass(frozen=True)
class Ledger:
    type: str
    """The receiver's type. Another type is another place, where what is open is news again."""
    told: dict[str, Told] = field(default_factory=dict)
    """By fingerprint."""
    notified_at: str | None = None

    @staticmethod
    def from_json(state: dict[str, Any] | None, type: str) -> "Ledger":
        if state is None:
            return Ledger(type)
        told = {fingerprint: Told(**entry) for fingerprint, entry in state["told"].items()}
        if state["type"] != type:
            told = {fingerprint: replace(entry, muted=True) for fingerprint, entry in told.items()}
        return Ledger(type, told, state["notified_at"])

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"told": {key: vars(entry) for key, entry in self.told.items()}}


def recall(
    db: sa.Connection, monitor: str, told: Mapping[str, Told], now: datetime
) -> dict[str, Alert]:
    """The latest spell of each told alert, by fingerprint."""
    fingerprints, latest = list(told), dict[str, Alert]()
    for start in range(0, len(fingerprints), _FINGERPRINTS_A_QUERY):
        batch = fingerprints[start : start + _FINGERPRINTS_A_QUERY]
        for alert in find_alerts(db, alerts.c.fingerprint.in_(batch)):
            latest.setdefault(alert.fingerprint, alert)
    return {key: latest.get(key) or _withdrawn(monitor, entry, now) for key, entry in told.items()}


def as_firing(alert: Alert) -> Alert:
    """The alert as it looks to a receiver that has not heard of its end."""
    return replace(alert, resolved_at=None, resolution=None)


def calendar_of(config: Config, monitor_name: str) -> Calendar:
    calendars = (each.window.calendar for each in config.monitors if each.name == monitor_name)
    return next(calendars, Calendar())


def _withdrawn(monitor: str, told: Told, now: datetime) -> Alert:
    """Stands for an alert that is no longer in the store: its receiver still needs a resolve."""
    slice = Slice.from_json(told.slice)
    return Alert(
        monitor,
        slice,
        told.metric,
        told.severity,
        opened_at=datetime.fromisoformat(told.opened_at),
        summary=f"{title(told.metric)}: {slice}",
        resolved_at=now,
        resolution="withdrawn",
        id=told.id,
    )
