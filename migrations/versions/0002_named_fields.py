"""Figures and verdicts by name, the owners of monitors, and what a pass needs to resume."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_FIGURE = {
    "value": None,
    "low": None,
    "high": None,
    "variance": 0.0,
    "size": 0.0,
    "error": 0.0,
    "reason": None,
}
_VERDICT = {
    **dict.fromkeys(["state", "reason", "value", "baseline", "lower_bound", "upper_bound"]),
    "span": 1,
    "detectable": None,
    "written": False,
}
_TIME = sa.DateTime(timezone=True)
_NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "generations": {
        "measured_with": sa.JSON,
        "judge_from": _TIME,
        "edited_after": _TIME,
        "advised_window": _TIME,
    },
    "monitors": {"probed_at": _TIME},
    "revisions": {"notes": sa.JSON},
    "windows": {"last_read": sa.JSON},
    "baselines": {"applies_from": _TIME, "notes": sa.JSON},
    "alerts": {"setting": sa.Text},
}


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(f"rocwatch_{table}", sa.Column(name, kind))
    op.add_column(
        "rocwatch_revisions", sa.Column("edits", sa.Integer, nullable=False, server_default="0")
    )
    op.create_table(
        "rocwatch_owners",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("config", sa.Text, nullable=False),
        sa.Column("settings", sa.Text),
    )
    op.execute(
        "UPDATE rocwatch_generations SET advised_window = (SELECT max(window_start) "
        "FROM rocwatch_windows WHERE generation_id = rocwatch_generations.id)"
    )
    # All that is known of a held window is that it had lost over 1%.
    windows = sa.table("rocwatch_windows", sa.column("held"), sa.column("last_read", sa.JSON))
    op.get_bind().execute(
        sa.update(windows).where(windows.c.held).values(last_read={"held_loss": 0.01})
    )
    _rewrite("rocwatch_results", lambda body: body | {"figures": _named(body["figures"], _FIGURE)})
    _rewrite("rocwatch_verdicts", lambda body: _named(body, _VERDICT))


def _named(entries: dict[str, list[Any]], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        metric: {
            name: value
            for (name, default), value in zip(defaults.items(), values, strict=True)
            if value != default
        }
        for metric, values in entries.items()
    }


def _rewrite(name: str, convert: Callable[[Any], Any]) -> None:
    """A revision at a time, so that memory does not grow with the history."""
    db = op.get_bind()
    table = sa.table(
        name, sa.column("revision_id"), sa.column("slice_id"), sa.column("body", sa.JSON)
    )
    for revision_id in db.scalars(sa.select(table.c.revision_id).distinct()).all():
        own = table.c.revision_id == revision_id
        rows = db.execute(sa.select(table.c.slice_id, table.c.body).where(own)).all()
        db.execute(
            sa.update(table).where(own, table.c.slice_id == sa.bindparam("slice")),
            [{"slice": slice_id, "body": convert(body)} for slice_id, body in rows],
        )
