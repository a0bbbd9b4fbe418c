"""The windows that a generation holds, and their revisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.domain.results import Revision, main_version
from monitor.domain.windows import Window
from monitor.store.database import upsert
from monitor.store.results import load_results, save_results
from monitor.store.schema import revisions, windows

FILE_NUMBER = 0
"""A baseline file's results are kept as a revision with this number, which no window has."""


@dataclass(frozen=True)
class StoredWindow:
    """One revision of a window, without its results."""

    window: Window
    revision_id: int
    number: int
    read_at: datetime
    slices: int
    versions: dict[str, int]
    unknown_labels: dict[str, int]
    repeated_ids: int
    checked_at: datetime
    """When the source was last read for this window."""
    held: bool
    """Whether that reading was set aside because the source had lost rows."""

    @property
    def version(self) -> str | None:
        return main_version(self.versions)


def list_windows(
    db: sa.Connection, generation_id: int | None, newest: int | None = None
) -> list[StoredWindow]:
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
) -> Iterator[StoredWindow]:
    """The current revision of each window that starts from `first` to `last`, both included."""
    start = windows.c.window_start
    query = (
        _select(generation_id, revisions.c.id == windows.c.revision_id)
        .where(start >= first if first else sa.true(), start <= last if last else sa.true())
        .order_by(start.desc() if newest_first else start)
    )
    return map(_stored, db.execute(query.limit(limit)).all())


def list_revisions(
    db: sa.Connection, generation_id: int | None, start: datetime
) -> list[StoredWindow]:
    """Every revision of one window, oldest first."""
    same_window = sa.and_(
        revisions.c.generation_id == windows.c.generation_id,
        revisions.c.window_start == windows.c.window_start,
        revisions.c.number != FILE_NUMBER,
    )
    query = _select(generation_id, same_window).where(windows.c.window_start == start)
    return [_stored(row) for row in db.execute(query.order_by(revisions.c.number))]


def load_revision(db: sa.Connection, stored: StoredWindow) -> Revision:
    return Revision(
        stored.window,
        load_results(db, stored.revision_id),
        stored.read_at,
        stored.number,
        stored.versions,
        stored.unknown_labels,
        stored.repeated_ids,
    )


def append_revision(db: sa.Connection, generation_id: int, revision: Revision) -> int:
    """Store a revision with its results and curves, make it current, and return its id."""
    start = revision.window.start
    revision_id: int = db.execute(
        sa.insert(revisions).returning(revisions.c.id),
        {
            "generation_id": generation_id,
            "window_start": start,
            "window_end": revision.window.end,
            "number": revision.number,
            "read_at": revision.read_at,
            "slices": len(revision.results),
            "versions": revision.versions,
            "unknown_labels": revision.unknown_labels,
            "repeated_ids": revision.repeated_ids,
        },
    ).scalar_one()
    save_results(db, revision_id, revision.results)
    if revision.number != FILE_NUMBER:
        current = {"revision_id": revision_id, "checked_at": revision.read_at, "held": False}
        upsert(db, windows, [{"generation_id": generation_id, "window_start": start} | current])
    return revision_id


def mark_checked(
    db: sa.Connection, generation_id: int, start: datetime, at: datetime, held: bool
) -> None:
    """Record a reading that added no revision."""
    db.execute(
        sa.update(windows)
        .where(windows.c.generation_id == generation_id, windows.c.window_start == start)
        .values(checked_at=at, held=held)
    )


def _select(
    generation_id: int | None, joined: sa.ColumnElement[bool]
) -> sa.Select[*tuple[Any, ...]]:
    return (
        sa.select(revisions, windows.c.checked_at, windows.c.held)
        .join_from(windows, revisions, joined)
        .where(windows.c.generation_id == generation_id)
    )


def _stored(row: sa.Row[*tuple[Any, ...]]) -> StoredWindow:
    revision_id, _, start, end, *rest = row
    return StoredWindow(Window(start, end), revision_id, *rest)
