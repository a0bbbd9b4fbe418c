"""The versions of a generation's baseline."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.config.judging import BaselineRule
from monitor.domain.baselines import Baseline
from monitor.domain.events import Event
from monitor.domain.slices import Slice
from monitor.store.database import upsert
from monitor.store.events import add_events, author_of
from monitor.store.schema import baselines, generations

_OF_GENERATION = baselines.c.generation_id == generations.c.id


def load_baseline(db: sa.Connection, generation_id: int | None) -> Baseline | None:
    """The newest version."""
    row = db.execute(_versions(generation_id).limit(1)).first()
    return _baseline(row) if row else None


def load_baselines(db: sa.Connection, generation_id: int) -> list[Baseline]:
    """Every version, oldest first."""
    return [_baseline(row) for row in db.execute(_versions(generation_id))][::-1]


def save_baseline(db: sa.Connection, generation_id: int, baseline: Baseline) -> None:
    """Add this version or update it; earlier versions stay."""
    # Most slices share their windows, so they are listed together.
    groups: dict[tuple[datetime, ...], list[dict[str, str | None]]] = {}
    for slice, starts in baseline.members.items():
        groups.setdefault(starts, []).append(dict(slice))
    columns = ("version", "reason", "since", "size", "file_revision", "applies_from")
    row = {name: getattr(baseline, name) for name in columns} | {
        "generation_id": generation_id,
        "rule": baseline.rule.model_dump(mode="json", by_alias=True, exclude_none=True),
        "configured": baseline.configured.model_dump(mode="json", by_alias=True, exclude_none=True),
        "notes": {
            "accepted": sorted([slice.to_json(), metric] for slice, metric in baseline.accepted),
            "floors": {slice.to_json(): floor for slice, floor in baseline.floors.items()},
            "file_settings": baseline.file_settings,
            "file_tried": baseline.file_tried,
        },
        "members": [
            {"windows": [start.isoformat() for start in starts], "slices": slices}
            for starts, slices in groups.items()
        ],
    }
    _record_if_new(db, generation_id, baseline, row["rule"])
    upsert(db, baselines, [row])


def _record_if_new(db: sa.Connection, generation_id: int, baseline: Baseline, rule: Any) -> None:
    """A version that another generation of the monitor has had is only being carried over."""
    if baseline.version == 1:
        return
    monitor = db.scalar(sa.select(generations.c.monitor).where(generations.c.id == generation_id))
    known = sa.select(baselines.c.version).join(generations, _OF_GENERATION)
    known = known.where(generations.c.monitor == monitor, baselines.c.version == baseline.version)
    if monitor and not db.scalar(known.limit(1)):
        since = baseline.since.isoformat(timespec="seconds")
        file = baseline.rule.file
        origin = f"the file {file.name}" if file else f"{baseline.since:%Y-%m-%d %H:%M} UTC"
        summary = f"Baseline {baseline.version} starts from {origin}"
        details = {"baseline": baseline.version, "since": since, "rule": rule}
        # A person's reason is their own to give.
        reason = baseline.reason if author_of(db).via == "automatic" else None
        add_events(db, [Event("rebaseline", summary, (monitor,), (), details, reason)])


def _versions(generation_id: int | None) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(baselines).where(baselines.c.generation_id == generation_id)
    return query.order_by(baselines.c.version.desc())


def _baseline(row: sa.Row[*tuple[Any, ...]]) -> Baseline:
    members: dict[Slice, tuple[datetime, ...]] = {}
    for group in row.members:
        starts = tuple(map(datetime.fromisoformat, group["windows"]))
        members |= {
            Slice.of(tuple(values), tuple(values.values())): starts for values in group["slices"]
        }
    notes = row.notes or {}
    return Baseline(
        row.version,
        row.reason,
        BaselineRule.model_validate(row.rule),
        BaselineRule.model_validate(row.configured),
        row.since,
        row.size,
        members,
        row.file_revision,
        row.applies_from,
        frozenset((Slice.from_json(slice), metric) for slice, metric in notes.get("accepted", ())),
        {Slice.from_json(slice): floor for slice, floor in notes.get("floors", {}).items()},
        notes.get("file_settings", {}),
        notes.get("file_tried", {}),
    )
