"""Each monitor's health, and the generations of its results."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from monitor.domain.revisions import MeasureSettings
from monitor.store.database import upsert
from monitor.store.schema import generations, monitors


@dataclass(frozen=True)
class MonitorStatus:
    name: str
    generation_id: int | None = None
    """The generation that commands, gauges and pages show."""
    last_success_at: datetime | None = None
    """When a pass last reached the source, and ended with nothing left to read."""
    duration_seconds: float | None = None
    """How long that pass took."""
    failures: int = 0
    failures_in_a_row: int = 0
    failing_since: datetime | None = None
    last_error: str | None = None
    """Why the monitor is failing now."""
    probed_at: datetime | None = None
    """When the source last answered, by the clock that decides what is due."""


@dataclass(frozen=True)
class Generation:
    """The results computed under one fingerprint of the settings. Two are never compared."""

    id: int
    monitor: str
    fingerprint: str
    first_row_at: datetime
    first_due: datetime
    """The newest window that was due at first start."""
    negative_label: str | None = None
    """The label value inferred to be the negative class, which then holds for later windows."""
    judged_with: str | None = None
    """A fingerprint of the settings behind the stored verdicts."""
    measured_with: MeasureSettings | None = None
    """The measures that were on at the last pass. None in a store of format 0001."""
    judge_from: datetime | None = None
    """While verdicts and alerts lag behind the results, the first window to judge again."""
    edited_after: datetime | None = None
    """The end of the newest window at the last edit of the config. Windows up to it hold no
    news, so a verdict on them that the edit has turned to `ok` is no recovery."""
    advised_window: datetime | None = None
    """The window whose advised thresholds the receivers were last told of."""

    def to_judge_from(self, start: datetime) -> "Generation":
        """With this window, and those after it, to be judged again."""
        return replace(self, judge_from=min(self.judge_from or start, start))


def load_status(db: sa.Connection, name: str) -> MonitorStatus:
    row = db.execute(sa.select(monitors).where(monitors.c.name == name)).first()
    return MonitorStatus(**row._mapping) if row else MonitorStatus(name)


def save_status(db: sa.Connection, status: MonitorStatus) -> None:
    upsert(db, monitors, [asdict(status)])


def load_generations(db: sa.Connection, monitor: str) -> list[Generation]:
    """Oldest first."""
    query = sa.select(generations).where(generations.c.monitor == monitor)
    return [Generation(**row._mapping) for row in db.execute(query.order_by(generations.c.id))]


def add_generation(db: sa.Connection, **fields: object) -> Generation:
    row = db.execute(sa.insert(generations).values(fields).returning(generations)).one()
    return Generation(**row._mapping)


def save_generation(db: sa.Connection, generation: Generation) -> None:
    update = sa.update(generations).where(generations.c.id == generation.id)
    db.execute(update.values(asdict(generation)))


def load_generation(db: sa.Connection, monitor: str) -> Generation | None:
    """The one in force."""
    query = sa.select(generations).join(monitors).where(monitors.c.name == monitor)
    row = db.execute(query).first()
    return Generation(**row._mapping) if row else None
