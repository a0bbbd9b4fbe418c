"""Alerts and silences."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

import sqlalchemy as sa

from monitor.domain.alerts import Alert, Silence
from monitor.domain.slices import Slice
from monitor.store.database import upsert
from monitor.store.schema import alerts, silences


def save_alerts(db: sa.Connection, changed: Iterable[Alert]) -> None:
    rows = [
        vars(alert)
        | {
            "slice": alert.slice.to_json(),
            "fingerprint": alert.fingerprint,
            # PostgreSQL text cannot hold NUL, which a slice value from another database can.
            "summary": alert.summary.replace("\0", "\ufffd"),
            "description": alert.description.replace("\0", "\ufffd"),
        }
        for alert in changed
    ]
    upsert(db, alerts, rows)


def open_alerts(db: sa.Connection, monitor: str | None = None) -> list[Alert]:
    """Those of one monitor, or of all; causes come before their echoes."""
    conditions = [] if monitor is None else [alerts.c.monitor == monitor]
    return sorted(find_alerts(db, alerts.c.resolved_at.is_(None), *conditions), key=Alert.sort_key)


def find_alerts(
    db: sa.Connection,
    *conditions: sa.ColumnElement[bool],
    limit: int | None = None,
    offset: int = 0,
) -> list[Alert]:
    """Open ones first, then the newest, with causes before their echoes."""
    query = sa.select(*(column for column in alerts.c if column.name != "fingerprint"))
    query = query.where(*conditions).order_by(
        alerts.c.resolved_at.is_not(None),
        alerts.c.resolved_at.desc(),
        alerts.c.cause.is_not(None),
        alerts.c.since.desc().nulls_first(),
        alerts.c.monitor,
        alerts.c.metric.desc(),
        alerts.c.slice,
        alerts.c.id,
    )
    rows = db.execute(query.limit(limit).offset(offset)).mappings()
    return [Alert(**{**row, "slice": Slice.from_json(row["slice"])}) for row in rows]


def save_silence(db: sa.Connection, silence: Silence) -> None:
    upsert(db, silences, [asdict(silence)])


def active_silences(db: sa.Connection, now: datetime) -> list[Silence]:
    query = sa.select(silences).where(silences.c.ends_at > now).order_by(silences.c.ends_at)
    return [Silence(**row._mapping) for row in db.execute(query)]
