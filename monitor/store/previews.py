"""The label-free figures of windows that wait for their labels.

Each is a revision that is no window's current one, so nothing takes it for a window that is due.
"""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from monitor.config.model import Monitor
from monitor.domain.revisions import Revision
from monitor.domain.verdicts import Verdicts
from monitor.domain.windows import Window
from monitor.store.schema import generations, results, revisions, snapshots, verdicts, windows
from monitor.store.verdicts import save_verdicts
from monitor.store.windows import append_revision

if TYPE_CHECKING:
    from monitor.domain.table import ResultTable

PREVIEW_NUMBER = -1
_IS_PREVIEW = revisions.c.number == PREVIEW_NUMBER


class Preview(NamedTuple):
    revision: Revision
    judged_with: str
    """A fingerprint of the settings and the baseline behind its verdicts."""


def load_previews(db: sa.Connection, monitor: Monitor, generation_id: int | None) -> list[Preview]:
    """Those that come after the newest stored window, oldest first."""
    if not monitor.has_previews:
        return []
    query = sa.select(revisions).where(
        revisions.c.generation_id == generation_id, _IS_PREVIEW, ~_is_overtaken()
    )
    return [
        Preview(
            Revision(
                Window(row.window_start, row.window_end),
                row.read_at,
                row.read_at,
                PREVIEW_NUMBER,
                row.slices,
                row.versions,
                settings=row.notes["settings"],
                missing_since=since and datetime.fromisoformat(since),
                id=row.id,
                edits=row.edits,
            ),
            row.notes["judged_with"],
        )
        for row in db.execute(query.order_by(revisions.c.window_start))
        for since in [row.notes["missing_since"]]
    ]


def list_previews(db: sa.Connection, monitor: Monitor, generation_id: int | None) -> list[Revision]:
    return [each.revision for each in load_previews(db, monitor, generation_id)]


def newest_whole_preview(
    db: sa.Connection, monitor: Monitor, generation_id: int | None
) -> Revision | None:
    whole = (each for each in list_previews(db, monitor, generation_id) if not each.missing_since)
    return max(whole, key=lambda each: each.window, default=None)


def previewed_until(db: sa.Connection, monitor: Monitor) -> datetime | None:
    """The start of the newest preview that has all its days, in any generation."""
    if not monitor.has_previews:
        return None
    query = sa.select(revisions.c.window_start, revisions.c.notes).join(generations)
    found = db.execute(query.where(generations.c.monitor == monitor.name, _IS_PREVIEW))
    return max((start for start, notes in found if not notes["missing_since"]), default=None)


def save_preview(
    db: sa.Connection,
    generation_id: int,
    preview: Preview,
    measured: "ResultTable",
    judged: Verdicts,
) -> Revision:
    """In place of any that the window had."""
    revision = replace(preview.revision, number=PREVIEW_NUMBER, edits=preview.revision.edits + 1)
    _delete(db, generation_id, revisions.c.window_start == revision.window.start)
    revision = append_revision(db, generation_id, revision, measured)
    save_verdicts(db, revision.id, judged)
    notes = {name: getattr(revision, name) for name in ("settings", "missing_since")}
    notes["judged_with"] = preview.judged_with
    own = sa.update(revisions).where(revisions.c.id == revision.id)
    db.execute(own.values(notes=notes, edits=revision.edits))
    return revision


def delete_overtaken(db: sa.Connection, generation_id: int) -> None:
    _delete(db, generation_id, _is_overtaken())


def _is_overtaken() -> sa.ColumnElement[bool]:
    return sa.exists().where(
        windows.c.generation_id == revisions.c.generation_id,
        windows.c.window_start >= revisions.c.window_start,
    )


def _delete(db: sa.Connection, generation_id: int, chosen: sa.ColumnElement[bool]) -> None:
    own = revisions.c.generation_id == generation_id
    if ids := db.scalars(sa.select(revisions.c.id).where(own, _IS_PREVIEW, chosen)).all():
        for table in (verdicts, snapshots, results):
            db.execute(sa.delete(table).where(table.c.revision_id.in_(ids)))
        db.execute(sa.delete(revisions).where(revisions.c.id.in_(ids)))
