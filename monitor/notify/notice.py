"""What a notification says, before it is shaped for one type of receiver.

It is stored by its fields' names, so a new field needs a default, for the rows that lack it.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter

from monitor.config.judging import Severity
from monitor.config.model import Monitor
from monitor.domain.alerts import Alert
from monitor.domain.label_names import slice_labels
from monitor.domain.metrics import family
from monitor.domain.windows import Calendar


def new_id() -> str:
    return f"msg_{uuid4().hex}"


@dataclass(frozen=True)
class Item:
    """An alert as it stood when the notification was written."""

    id: str
    fingerprint: str
    incident: str
    """Shared by the causes that were announced together, and by their echoes."""
    is_echo: bool
    severity: Severity
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: str
    ends_at: str | None
    tags: dict[str, str] = field(default_factory=dict)
    """Those of `labels` that are the monitor's tags."""
    own_runbook: str | None = None
    """The monitor's `runbook_url`."""
    earlier_severities: list[Severity] = field(default_factory=list)
    """The milder ones under which the receiver also knows it."""

    @staticmethod
    def of(alert: Alert, incident: str, tags: dict[str, str], monitor: Monitor | None) -> "Item":
        """`monitor` is None once it has left the config."""
        record = alert.record(monitor.window.calendar if monitor else Calendar())
        facts = {
            "summary": alert.summary,
            "description": alert.description,
            **alert.evidence,
            **{name: record[name] for name in ("since", "window_start", "resolution", "cause")},
        }
        return Item(
            id=alert.id,
            fingerprint=alert.fingerprint,
            incident=incident,
            is_echo=alert.cause is not None,
            severity=alert.severity,
            labels={
                **tags,
                "alertname": "RocwatchDrift" if alert.is_drift else "RocwatchData",
                "severity": alert.severity,
                "monitor": alert.monitor,
                "metric": alert.metric,
                **slice_labels(alert.slice),
            },
            annotations={name: text for name, fact in facts.items() if (text := _text(fact))},
            starts_at=stamp(alert.opened_at),
            ends_at=stamp(max(alert.resolved_at, alert.opened_at)) if alert.resolved_at else None,
            tags=tags,
            own_runbook=monitor.runbook_url if monitor else None,
        )

    @property
    def summary(self) -> str:
        return self.annotations.get("summary", "")

    def page_url(self, base_url: str) -> str:
        # A test notification has no stored alert.
        return f"{base_url}/alerts/{self.id}" if self.id else f"{base_url}/"

    def guide_url(self, base_url: str) -> str:
        """rocwatch's own entry on this kind of alert."""
        return f"{base_url}/runbook#{family(self.labels['metric'])}"

    def links(self, base_url: str) -> dict[str, str]:
        """By the words that a person sees."""
        page, guide = self.page_url(base_url), self.guide_url(base_url)
        if self.own_runbook:
            return {"Alert": page, "Runbook": self.own_runbook, "Guide": guide}
        return {"Alert": page, "Runbook": guide}


@dataclass(frozen=True)
class Notice:
    """One monitor's whole state for one receiver, and what in it has changed."""

    monitor: str
    firing: list[Item]
    resolved: list[Item] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    """The fingerprints, among `firing`, that are the reason for the notification."""
    muted: dict[str, str] = field(default_factory=dict)
    """The incident of each fingerprint that was told and is open, but is now held back."""
    raised: list[str] = field(default_factory=list)
    """The incidents to draw attention to."""
    closed: list[str] = field(default_factory=list)
    """The incidents whose last alert has resolved."""

    def to_json(self) -> Any:
        return _STORED.dump_python(self)

    @staticmethod
    def from_json(content: Any) -> "Notice":
        return _STORED.validate_python(content)

    @property
    def has_news(self) -> bool:
        """It may have none once it is brought up to a later notice."""
        return bool(self.raised or self.resolved)

    @property
    def headline(self) -> str:
        counts = {
            "new": len(self.new),
            "resolved": len(self.resolved),
            "also firing" if self.new else "still firing": len(self.firing) - len(self.new),
            "silenced": len(self.muted),
        }
        told = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        return f"{self.monitor}: {told}"

    @property
    def groups(self) -> dict[str, list[Item]]:
        """The alerts under headings, in the order in which a person needs them."""
        new = set(self.new)
        groups = {
            "New": [item for item in self.firing if item.fingerprint in new],
            "Resolved": self.resolved,
            "Also firing" if new else "Still firing": [
                item for item in self.firing if item.fingerprint not in new
            ],
        }
        return {heading: items for heading, items in groups.items() if items}

    def brought_up_to(self, later: "Notice") -> "Notice":
        """What is still true of this notice after a later one was delivered."""
        firing = {item.fingerprint: item.incident for item in later.firing}
        still_open, incidents = firing | later.muted, set(firing.values())
        return replace(
            later,
            resolved=[item for item in self.resolved if item.fingerprint not in still_open],
            new=[fingerprint for fingerprint in self.new if fingerprint in firing],
            raised=[incident for incident in self.raised if incident in incidents],
            closed=self.closed,
        )


_STORED = TypeAdapter(Notice)


def _text(fact: Any) -> str:
    # A table is for the alert's page and JSON.
    if isinstance(fact, dict):
        return ""
    if isinstance(fact, float):
        return f"{fact:.6g}"
    if isinstance(fact, list | tuple):
        return ", ".join(map(_text, fact))
    return "" if fact is None else str(fact)


def stamp(instant: datetime) -> str:
    return Calendar().stamp(instant).replace("+00:00", "Z")
