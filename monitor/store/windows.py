"""The windows that a generation holds, and their revisions."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor.domain.revisions import Revision
from monitor.domain.windows import Window
from monitor.store.database import upsert
from monitor.store.schema import revisions, windows

if TYPE_CHECKING:
    from monitor.domain.table import ResultTable

FILE_NUMBER = 0
"""A baseline file's results are kept as a revision with this number, which no window has."""


_NOTES = ("unreadable_times", "eroded", "settings")
_LAST_READ = ("tried_settings", "held_loss", "missing_since", "awaits_labels")
"""The fields of `Revision` that are kept by name in JSON, with it and with its window."""


def list_windows(
    db: sa.Connection, generation_id: int | None, newest: int | None = None
) -> list[Revision]:
    """Each window's current revision, oldest first; `newest` keeps only the last few."""
    return list(find_windows(db, generation_id, newest_first=True, limit=newest))[::-1]


def find_windows(
    db: sa.Connection,
    generation_id: int | None,
    first: datetime | None = None,
    last: datetime | None = None,
    *,
    newest_first: bool = False,
    limit: int | None = None,
) -> Iterator[Revision]:
    """The current revision of each window that starts from `first` to `last`, both included."""
    start = windows.c.window_start
    query = (
        _select(generation_id, revisions.c.id == windows.c.revision_id)
        .where(start >= first if first else sa.true(), start <= last if last else sa.true())
        .order_by(start.desc() if newest_first else start)
    )
    return map(_revision, db.execute(query.limit(limit)).all())


def list_revisions(db: sa.Connection, generation_id: int | None, start: datetime) -> list[Revision]:
    """Every revision of one window, oldest first."""
    same_window = sa.and_(
        revisions.c.generation_id == windows.c.generation_id,
        revisions.c.window_start == windows.c.window_start,
        revisions.c.number > FILE_NUMBER,
    )
    query = _select(generation_id, same_window).where(windows.c.window_start == start)
    return [_revision(row) for row in db.execute(query.order_by(revisions.c.number))]


def append_revision(
    db: sa.Connection, generation_id: int, revision: Revision, results: "ResultTable"
) -> Revision:
    """Store a revision with its results and curves, and make it current. It gains its id."""
    # It needs NumPy, which the commands that only read should not wait for.
    from monitor.store.result_rows import save_results

    revision = replace(revision, slices=len(results))
    row = {"generation_id": generation_id} | _row(revision)
    revision_id: int = db.execute(sa.insert(revisions).returning(revisions.c.id), row).scalar_one()
    save_results(db, revision_id, results)
    revision = replace(revision, id=revision_id)
    if revision.number > FILE_NUMBER:
        _make_current(db, generation_id, revision)
    return revision


def append_file(
    db: sa.Connection, generation_id: int, results: "ResultTable", now: datetime
) -> int:
    """Store the results of a baseline file, and return the id that they are kept under."""
    # A file has no dates, but each one needs a key of its own.
    files = sa.select(sa.func.max(revisions.c.window_start)).where(
        revisions.c.generation_id == generation_id, revisions.c.number == FILE_NUMBER
    )
    key = (db.scalar(files) or datetime.fromtimestamp(0, UTC)) + timedelta(seconds=1)
    revision = Revision(Window(key, key), now, now, FILE_NUMBER)
    return append_revision(db, generation_id, revision, results).id


def update_revision(db: sa.Connection, generation_id: int, revision: Revision) -> None:
    """Record a read that added no revision."""
    db.execute(sa.update(revisions).where(revisions.c.id == revision.id).values(_row(revision)))
    _make_current(db, generation_id, revision)


def _row(revision: Revision) -> dict[str, Any]:
    columns = ("number", "read_at", "slices", "versions", "unknown_labels", "repeated_ids")
    return {name: getattr(revision, name) for name in columns} | {
        "window_start": revision.window.start,
        "window_end": revision.window.end,
        "notes": {name: getattr(revision, name) for name in _NOTES},
    }


def _make_current(db: sa.Connection, generation_id: int, revision: Revision) -> None:
    row = {
        "generation_id": generation_id,
        "window_start": revision.window.start,
        "revision_id": revision.id,
        "checked_at": revision.checked_at,
        "held": revision.held,
        "last_read": {name: getattr(revision, name) for name in _LAST_READ},
    }
    upsert(db, windows, [row])


def _select(
    generation_id: int | None, joined: sa.ColumnElement[bool]
) -> sa.Select[*tuple[Any, ...]]:
    return (
        sa.select(revisions, windows.c.checked_at, windows.c.last_read)
        .join_from(windows, revisions, joined)
        .where(windows.c.generation_id == generation_id)
    )


def _revision(row: sa.Row[*tuple[Any, ...]]) -> Revision:
    fields = row._asdict()
    fields |= (fields.pop("notes") or {}) | (fields.pop("last_read") or {})
    if since := fields.get("missing_since"):
        fields["missing_since"] = datetime.fromisoformat(since)
    del fields["generation_id"]
    return Revision(Window(fields.pop("window_start"), fields.pop("window_end")), **fields)
