"""Pages that stay undelivered while their alerts are open."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from monitor.config.model import Config
from monitor.notify.notice import Notice
from monitor.store import outbox, owners
from monitor.store.alerts import open_alerts
from monitor.store.database import Transaction
from monitor.store.outbox import Notification

STUCK_AFTER = timedelta(minutes=10)
"""Outlasts a receiver's restart, and several tries of a refusal."""


def has_stuck_page(db: Transaction, config: Config, now: datetime) -> bool:
    """`now` is the real time."""
    return any(stuck_pages(db, config, now))


def stuck_pages(db: Transaction, config: Config, now: datetime) -> Iterator[Notification]:
    """The overdue notifications that were the first to tell of an alert that is still open.

    The alert about such pages is left out, or it would keep itself open.
    """
    receivers = {receiver.name for receiver in config.receivers}
    firing: dict[str, set[str]] = {}
    for each in outbox.undelivered(db, owners.own_monitors(db, config)):
        if each.receiver not in receivers or now - each.created_at < STUCK_AFTER:
            continue
        if each.monitor not in firing:
            alerts = open_alerts(db, each.monitor)
            firing[each.monitor] = {a.fingerprint for a in alerts if a.metric != "undelivered"}
        notice = firing[each.monitor] and outbox.content_of(db, each).get("notice")
        if notice and firing[each.monitor].intersection(Notice.from_json(notice).new):
            yield each
