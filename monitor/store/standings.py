"""Where many monitors stand, in one query. A scrape cannot afford several for each."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor.domain.revisions import Revision
from monitor.domain.windows import Window
from monitor.store.days import select_checked_until
from monitor.store.monitors import MonitorStatus
from monitor.store.schema import feature_drift, monitors, revisions, windows


class Standing(NamedTuple):
    status: MonitorStatus
    newest: Revision | None = None
    """Of the newest window, without its notes."""
    held: int = 0
    checked_until: datetime | None = None
    drift_mark: tuple[datetime, str | None] | None = None
    """It changes when the newest feature drift does."""


def load_standings(db: sa.Connection, names: Collection[str]) -> dict[str, Standing]:
    def newest(table: sa.Table, column: Any) -> Any:
        own = sa.select(column).where(table.c.generation_id == monitors.c.generation_id)
        own = own.order_by(table.c.window_start.desc()).limit(1)
        return own.correlate(monitors).scalar_subquery()

    held = windows.c.generation_id == monitors.c.generation_id, windows.c.held
    query = (
        sa.select(
            monitors,
            *revisions.c["id", "window_start", "window_end", "read_at", "number", "edits"],
            sa.select(sa.func.count()).where(*held).correlate(monitors).label("held"),
            select_checked_until(monitors.c.name).label("checked_until"),
            newest(feature_drift, feature_drift.c.window_start).label("drift_start"),
            newest(feature_drift, feature_drift.c.body["stamp"].as_string()).label("drift_stamp"),
        )
        .outerjoin_from(
            monitors, revisions, revisions.c.id == newest(windows, windows.c.revision_id)
        )
        .where(monitors.c.name.in_(names))
    )
    found = {row.name: _standing(row) for row in db.execute(query)}
    return {name: found.get(name) or Standing(MonitorStatus(name)) for name in names}


def _standing(row: sa.Row[*tuple[Any, ...]]) -> Standing:
    status = MonitorStatus(**dict(zip(monitors.c.keys(), row, strict=False)))
    newest = row.id and Revision(
        Window(row.window_start, row.window_end),
        row.read_at,
        row.read_at,
        row.number,
        id=row.id,
        edits=row.edits,
    )
    mark = row.drift_start and (row.drift_start, row.drift_stamp)
    return Standing(status, newest, row.held, row.checked_until, mark)
