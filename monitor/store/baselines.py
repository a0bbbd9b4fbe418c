"""The versions of a generation's baseline."""

from datetime import datetime

import sqlalchemy as sa

from monitor.config.judging import BaselineRule
from monitor.domain.baselines import Baseline
from monitor.domain.slices import Slice
from monitor.store.database import upsert
from monitor.store.schema import baselines


def load_baseline(db: sa.Connection, generation_id: int | None) -> Baseline | None:
    """The version in force."""
    query = sa.select(baselines).where(baselines.c.generation_id == generation_id)
    row = db.execute(query.order_by(baselines.c.version.desc()).limit(1)).first()
    if row is None:
        return None
    members: dict[Slice, tuple[datetime, ...]] = {}
    for group in row.members:
        starts = tuple(map(datetime.fromisoformat, group["windows"]))
        members |= {Slice(values.items()): starts for values in group["slices"]}
    rule, configured = map(BaselineRule.model_validate, (row.rule, row.configured))
    return Baseline(
        row.version, row.reason, rule, configured, row.since, row.size, members, row.file_revision
    )


def save_baseline(db: sa.Connection, generation_id: int, baseline: Baseline) -> None:
    """Add this version or update it; earlier versions stay."""
    # Most slices share their windows, so they are listed together.
    groups: dict[tuple[datetime, ...], list[dict[str, str | None]]] = {}
    for slice, starts in baseline.members.items():
        groups.setdefault(starts, []).append(dict(slice))
    row = vars(baseline) | {
        "generation_id": generation_id,
        "rule": baseline.rule.model_dump(mode="json", by_alias=True, exclude_none=True),
        "configured": baseline.configured.model_dump(mode="json", by_alias=True, exclude_none=True),
        "members": [
            {"windows": [start.isoformat() for start in starts], "slices": slices}
            for starts, slices in groups.items()
        ],
    }
    upsert(db, baselines, [row])
