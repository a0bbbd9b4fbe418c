"""Notifications on their way out.

Configs that share a store may name their receivers alike, so queries take the monitors to cover.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from monitor.domain.events import Event, Kind
from monitor.store.events import add_events
from monitor.store.schema import outbox, outbox_alerts

DeliveryStatus = Literal["waiting", "delivered", "refused", "shelved", "discarded"]
"""`shelved` is undelivered, for a receiver that has left the config. It goes if that returns.
`discarded` was given up by a person."""

_UNDELIVERED = outbox.c.status.in_(["waiting", "refused"])
_UNSENT = ["waiting", "refused", "shelved"]
_DISCARDED = outbox.c.status == "discarded"
_PROGRESS = ("summary", "accepted", "asked_to_wait", "refusals")


@dataclass(frozen=True)
class Notification:
    """A row of the outbox, less its content, which can be large."""

    sequence: int
    id: str
    """The same on every attempt, so that a receiver can drop repeats."""
    receiver: str
    monitor: str
    created_at: datetime
    status: DeliveryStatus
    attempts: int
    next_attempt_at: datetime
    last_error: str | None
    delivered_at: datetime | None
    summary: str
    accepted: tuple[str, ...] = ()
    """Where it takes several requests, the names of those that are done."""
    asked_to_wait: bool = False
    """Whether `next_attempt_at` is the receiver's own wish, from `Retry-After`."""
    refusals: int = 0
    """The attempts that were turned down."""

    @property
    def has_next_attempt(self) -> bool:
        # Release 0.1 gave a refusal a time that never comes.
        return self.status in ("waiting", "refused") and self.next_attempt_at.year < 9000

    def record(self) -> dict[str, Any]:
        """The JSON that commands and the API give."""
        times = {
            "created_at": self.created_at,
            "next_attempt_at": self.next_attempt_at if self.has_next_attempt else None,
            "delivered_at": self.delivered_at,
        }
        return {
            "id": self.id,
            "receiver": self.receiver,
            "monitor": self.monitor,
            "summary": self.summary,
            "status": self.status,
            "attempts": self.attempts,
            **{name: time and time.isoformat(timespec="seconds") for name, time in times.items()},
            "last_error": self.last_error,
        }


@dataclass(frozen=True)
class Depth:
    waiting: int = 0
    refused: int = 0


def outbox_depths(db: sa.Connection, monitors: Collection[str]) -> dict[str, Depth]:
    """By receiver. One with nothing undelivered is absent."""
    waiting = outbox.c.status == "waiting"
    query = sa.select(
        outbox.c.receiver,
        sa.func.count().filter(waiting),
        sa.func.count().filter(~waiting),
    )
    rows = db.execute(query.where(_UNDELIVERED, _of(monitors)).group_by(outbox.c.receiver))
    return {row[0]: Depth(row[1], row[2]) for row in rows}


def all_notifications(db: sa.Connection, monitors: Collection[str]) -> list[Notification]:
    """Oldest first."""
    return _find(db, _of(monitors))


def undelivered(db: sa.Connection, monitors: Collection[str]) -> list[Notification]:
    """The waiting and the refused, oldest first."""
    return _find(db, _UNDELIVERED, _of(monitors))


def deliveries_of(db: sa.Connection, alert_id: str) -> list[Notification]:
    """The notifications that carry an alert, oldest first."""
    carriers = sa.select(outbox_alerts.c.sequence).where(outbox_alerts.c.alert_id == alert_id)
    return _find(db, outbox.c.sequence.in_(carriers))


def queue_of(db: sa.Connection, monitors: Collection[str], receiver: str) -> list[Notification]:
    """All that a receiver has not accepted, in the order of sending."""
    return _find(db, outbox.c.status.in_(_UNSENT), outbox.c.receiver == receiver, _of(monitors))


def overtakers(db: sa.Connection, notification: Notification) -> list[Notification]:
    """The monitor's later notifications that may have reached the receiver, in whole or part.

    One that was discarded counts too: what it made stale must not be sent in its place.
    """
    later = _find(
        db,
        outbox.c.sequence > notification.sequence,
        outbox.c.receiver == notification.receiver,
        outbox.c.monitor == notification.monitor,
        (outbox.c.attempts > 0) | _DISCARDED,
    )
    return [each for each in later if each.status != "refused" or each.accepted]


def content_of(db: sa.Connection, notification: Notification) -> Any:
    return db.scalar(sa.select(outbox.c.content).where(outbox.c.id == notification.id))


def enqueue(
    db: sa.Connection,
    *,
    id: str,
    receiver: str,
    monitor: str,
    now: datetime,
    summary: str,
    content: dict[str, Any],
    alert_ids: Iterable[str] = (),
) -> None:
    row = sa.insert(outbox).values(
        id=id,
        receiver=receiver,
        monitor=monitor,
        created_at=now,
        content=content,
        status="waiting",
        progress={"summary": summary},
        attempts=0,
        next_attempt_at=now,
    )
    sequence = db.scalar(row.returning(outbox.c.sequence))
    if links := [{"alert_id": alert_id, "sequence": sequence} for alert_id in set(alert_ids)]:
        db.execute(sa.insert(outbox_alerts), links)


def save_progress(db: sa.Connection, notification: Notification) -> None:
    """Of its failures, the record gets only the first, and the first refusal."""
    before = next(iter(_find(db, outbox.c.id == notification.id)), None)
    fields = vars(notification)
    columns = ("status", "attempts", "next_attempt_at", "last_error", "delivered_at")
    db.execute(
        sa.update(outbox)
        .where(outbox.c.id == notification.id, ~_DISCARDED)
        .values(
            progress={name: fields[name] for name in _PROGRESS},
            **{name: fields[name] for name in columns},
        )
    )
    if before is None or before.status == "delivered":
        return
    # One that was discarded while it was on its way has arrived all the same.
    if notification.status == "delivered":
        _record(db, "delivery", notification, notification.last_error)
    elif notification.last_error and (
        not before.attempts or (notification.refusals and not before.refusals)
    ):
        _record(db, "delivery_failed", notification, notification.last_error)


def discard(db: sa.Connection, notifications: Iterable[Notification]) -> None:
    for each in notifications:
        unsent = sa.update(outbox).where(outbox.c.id == each.id, outbox.c.status.in_(_UNSENT))
        if db.execute(unsent.values(status="discarded")).rowcount:
            _record(db, "delivery_discarded", each, None)


def is_discarded(db: sa.Connection, notification: Notification) -> bool:
    return bool(_find(db, outbox.c.id == notification.id, _DISCARDED))


def shelve_others(db: sa.Connection, monitors: Collection[str], receivers: Collection[str]) -> int:
    """Set aside what is undelivered to any receiver but these. Returns how many there were."""
    strays = sa.update(outbox).where(
        _UNDELIVERED, _of(monitors), outbox.c.receiver.not_in(receivers)
    )
    ids = db.scalars(strays.values(status="shelved").returning(outbox.c.id)).all()
    for id in ids:
        (shelved,) = _find(db, outbox.c.id == id)
        _record(db, "delivery_failed", shelved, "the receiver has left the config")
    return len(ids)


def delete_delivered(db: sa.Connection, monitors: Collection[str], before: datetime) -> None:
    """Delete what was delivered before that time, or is older and discarded.

    One that overtook an undelivered notification is kept: it shows what in that one is stale.
    """
    earlier = outbox.alias()
    overtook = sa.exists().where(
        earlier.c.status.in_(_UNSENT),
        earlier.c.receiver == outbox.c.receiver,
        earlier.c.monitor == outbox.c.monitor,
        earlier.c.sequence < outbox.c.sequence,
    )
    is_old = (outbox.c.delivered_at < before) | (_DISCARDED & (outbox.c.created_at < before))
    old = sa.select(outbox.c.sequence).where(is_old, ~overtook, _of(monitors))
    db.execute(sa.delete(outbox_alerts).where(outbox_alerts.c.sequence.in_(old)))
    db.execute(sa.delete(outbox).where(outbox.c.sequence.in_(old.correlate(None))))


def _record(db: sa.Connection, kind: Kind, notification: Notification, reason: str | None) -> None:
    carried = sa.select(outbox_alerts.c.alert_id)
    carried = carried.where(outbox_alerts.c.sequence == notification.sequence)
    details = {
        "notification": notification.id,
        "receiver": notification.receiver,
        "attempts": notification.attempts,
    }
    summary = f"To {notification.receiver}: {notification.summary}"
    alert_ids, at = tuple(sorted(db.scalars(carried))), notification.delivered_at
    add_events(db, [Event(kind, summary, (notification.monitor,), alert_ids, details, reason, at)])


def _of(monitors: Collection[str]) -> sa.ColumnElement[bool]:
    return outbox.c.monitor.in_(monitors)


def _find(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Notification]:
    """Oldest first."""
    query = sa.select(*(column for column in outbox.c if column.name != "content"))
    found = []
    for row in db.execute(query.where(*conditions).order_by(outbox.c.sequence)).mappings():
        fields = dict(row)
        progress = fields.pop("progress")
        fields |= {name: progress[name] for name in _PROGRESS if name in progress}
        fields["accepted"] = tuple(fields.get("accepted", ()))
        found.append(Notification(**fields))
    return found
