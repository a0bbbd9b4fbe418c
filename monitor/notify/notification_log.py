"""The notification log: which of a monitor's alerts a receiver has been sent.

It is stored by its fields' names, so a new field needs a default, for the rows that lack it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from monitor.config.judging import Severity
from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert
from monitor.domain.metrics import title
from monitor.domain.slices import Slice
from monitor.notify.notice import Item
from monitor.store.alerts import latest_spells
from monitor.store.database import Transaction


@dataclass(frozen=True)
class LogEntry:
    """An alert that the receiver believes to be firing."""

    id: str
    slice: str
    metric: str
    severity: Severity
    """The gravest that it was sent with."""
    opened_at: str
    incident: str
    muted: bool = False
    """It has been silenced or routed away since, so it is news again when that ends."""
    tags: dict[str, str] = field(default_factory=dict)
    """As first sent. Under other labels it would be another alert to Alertmanager."""
    earlier: dict[Severity, str] = field(default_factory=dict)
    """The incident of each milder severity that it was sent with. They end when the alert does."""

    @staticmethod
    def of(alert: Alert, incident: str, tags: dict[str, str]) -> "LogEntry":
        slice, opened_at = alert.slice.to_json(), alert.opened_at.isoformat()
        return LogEntry(
            alert.id, slice, alert.metric, alert.severity, opened_at, incident, tags=tags
        )

    @property
    def incidents(self) -> set[str]:
        return {self.incident, *self.earlier.values()}

    def risen_to(self, severity: Severity, incident: str) -> "LogEntry":
        earlier = self.earlier | {self.severity: self.incident}
        return replace(self, severity=severity, incident=incident, earlier=earlier, muted=False)

    def item(self, alert: Alert, monitor: Monitor | None) -> Item:
        """The alert's latest facts, under the labels and start by which the receiver knows it."""
        opened_at = datetime.fromisoformat(self.opened_at)
        known = replace(alert, severity=self.severity, opened_at=opened_at)
        item = Item.of(known, self.incident, self.tags, monitor)
        return replace(item, earlier_severities=list(self.earlier))


_STORED_ENTRIES = TypeAdapter(dict[str, LogEntry])


@dataclass(frozen=True)
class NotificationLog:
    type: str
    """The receiver's type. Another type is another place, where what is open is news again."""
    entries: dict[str, LogEntry] = field(default_factory=dict)
    """By fingerprint."""
    notified_at: str | None = None

    @staticmethod
    def from_json(state: dict[str, Any] | None, type: str) -> "NotificationLog":
        if state is None:
            return NotificationLog(type)
        entries = _STORED_ENTRIES.validate_python(state["told"])
        if state["type"] != type:
            entries = {key: replace(entry, muted=True) for key, entry in entries.items()}
        return NotificationLog(type, entries, state["notified_at"])

    def to_json(self) -> dict[str, Any]:
        entries = _STORED_ENTRIES.dump_python(self.entries)
        return {"type": self.type, "told": entries, "notified_at": self.notified_at}


def recall(
    db: Transaction, monitor: str, entries: Mapping[str, LogEntry], now: datetime
) -> dict[str, Alert]:
    """The latest spell of each entry's alert, by fingerprint."""
    latest = latest_spells(db, list(entries))
    return {key: latest.get(key) or _withdrawn(monitor, each, now) for key, each in entries.items()}


def as_firing(alert: Alert) -> Alert:
    """The alert as it looks to a receiver that has not heard of its end."""
    return replace(alert, resolved_at=None, resolution=None)


def monitor_named(config: Config, name: str) -> Monitor | None:
    return next((each for each in config.monitors if each.name == name), None)


def _withdrawn(monitor: str, entry: LogEntry, now: datetime) -> Alert:
    """Stands for an alert that is no longer in the store: its receiver still needs a resolve."""
    slice = Slice.from_json(entry.slice)
    return Alert(
        monitor,
        slice,
        entry.metric,
        entry.severity,
        opened_at=datetime.fromisoformat(entry.opened_at),
        summary=f"{title(entry.metric)}: {slice}",
        resolved_at=now,
        resolution="withdrawn",
        id=entry.id,
    )
