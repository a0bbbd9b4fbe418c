"""The profiles of days."""

import zlib
from collections.abc import Iterable
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from monitor.domain.days import Day, Profile
from monitor.domain.slices import Slice
from monitor.domain.windows import Window
from monitor.store.database import upsert
from monitor.store.schema import days, generations

_COLUMNS = days.c["day_start", "day_end", "checked", "body"]
_PLAIN = [each.name for each in fields(Day) if each.name not in ("window", "is_checked")]


def save_days(db: sa.Connection, generation_id: int, changed: Iterable[Day]) -> None:
    upsert(db, days, [{"generation_id": generation_id} | _row(day) for day in changed])


def load_days(
    db: sa.Connection, generation_id: int | None, first: datetime, after: datetime | None = None
) -> list[Day]:
    """Those that start from `first` up to, but not including, `after`. Oldest first."""
    query = sa.select(*_COLUMNS).where(
        days.c.generation_id == generation_id,
        days.c.day_start >= first,
        days.c.day_start < after if after else sa.true(),
    )
    return [_day(*row) for row in db.execute(query.order_by(days.c.day_start))]


def newest_day(db: sa.Connection, generation_id: int | None) -> Day | None:
    query = sa.select(*_COLUMNS).where(days.c.generation_id == generation_id)
    row = db.execute(query.order_by(days.c.day_start.desc()).limit(1)).first()
    return _day(*row) if row else None


def checked_until(db: sa.Connection, monitor: str) -> datetime | None:
    """The end of the newest day that is checked, in any generation."""
    return db.scalar(select_checked_until(monitor))


def select_checked_until(monitor: str | sa.ColumnElement[str]) -> sa.Select[datetime]:
    """It looks at the end of each generation only, so a long history costs no more."""
    own = sa.select(days.c.day_end).where(days.c.generation_id == generations.c.id, days.c.checked)
    last = own.order_by(days.c.day_start.desc()).limit(1).correlate(generations).scalar_subquery()
    query = sa.select(sa.func.max(last)).select_from(generations)
    return query.where(generations.c.monitor == monitor)


def _row(day: Day) -> dict[str, Any]:
    body = {name: getattr(day, name) for name in _PLAIN} | {
        "slice_rows": {slice.to_json(): rows for slice, rows in day.slice_rows.items()},
        "scores": {slice.to_json(): each._asdict() for slice, each in day.scores.items()},
        "features": {name: each._asdict() for name, each in day.features.items()},
    }
    return {
        "day_start": day.window.start,
        "day_end": day.window.end,
        "checked": day.is_checked,
        "body": zlib.compress(to_json(body), 1),
    }


def _day(start: datetime, end: datetime, checked: bool, packed: bytes) -> Day:
    body = from_json(zlib.decompress(packed))
    body |= {
        "slice_rows": {Slice.from_json(text): rows for text, rows in body["slice_rows"].items()},
        "scores": {Slice.from_json(text): Profile(**each) for text, each in body["scores"].items()},
        "features": {name: Profile(**each) for name, each in body["features"].items()},
        "absent": tuple(body["absent"]),
    }
    return Day(Window(start, end), is_checked=checked, **body)
