"""Keeps every Alertmanager instance holding what is firing.

Alertmanager takes a state and forgets it on a restart, so each request carries the whole of it,
and one accepted request delivers all that is in the queue.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from monitor.notify.attempts import asked_to_wait, concluded, due, persist
from monitor.notify.bodies.prometheus import label_sets, prometheus_alert
from monitor.notify.notice import Item, Notice, stamp
from monitor.notify.notification_log import NotificationLog, as_firing, monitor_named, recall
from monitor.notify.notifier import Notifier
from monitor.notify.request import Failure, Request, encode
from monitor.notify.sender import post
from monitor.store import outbox
from monitor.store.database import Transaction
from monitor.store.leases import Lease
from monitor.store.notification_log import (
    load_receiver_state,
    logs_of_receiver,
    save_receiver_state,
)
from monitor.store.outbox import Notification

RESEND_EVERY = timedelta(minutes=1)
REPEAT_RESOLVES_FOR = timedelta(minutes=5)
LIFETIME = timedelta(days=65)
"""Outlasts two monthly runs from cron. An alert that expired would pass for a recovery."""
CLOCK_SKEW = timedelta(minutes=5)
"""A resolve is dated this much earlier. Alertmanager ignores one that its clock has not reached."""

_TEST_LIFETIME = timedelta(minutes=5)
_API_PATH = "/api/v2/alerts"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Resolve:
    item: Item
    first_sent_epoch: float
    owed: list[int]
    """The instances, by position in `url`, that have not accepted it yet."""

    @property
    def monitor(self) -> str:
        return self.item.labels["monitor"]

    def goes_to(self, instance: int, now: datetime) -> bool:
        age = timedelta(seconds=now.timestamp() - self.first_sent_epoch)
        return age < (LIFETIME if instance in self.owed else REPEAT_RESOLVES_FOR)


@dataclass(frozen=True)
class _Resending:
    """What to repeat, and when. Configs may share it, and each changes only its monitors' part."""

    next_epochs: dict[str, float | None] = field(default_factory=dict)
    """By monitor. None while there is nothing to repeat."""
    next_epoch: float | None = None
    """For the monitors not listed there: a store from release 0.1 has one time for all."""
    resolves: list[_Resolve] = field(default_factory=list)

    def earliest(self, monitors: Collection[str]) -> float | None:
        epochs = (self.next_epochs.get(monitor, self.next_epoch) for monitor in monitors)
        return min((epoch for epoch in epochs if epoch is not None), default=None)

    def after_sending(
        self, monitors: Collection[str], next_epoch: float | None, resolves: list[_Resolve]
    ) -> "_Resending":
        return replace(
            self,
            next_epochs=self.next_epochs | dict.fromkeys(monitors, next_epoch),
            resolves=[each for each in self.resolves if each.monitor not in monitors] + resolves,
        )


_STORED = TypeAdapter(_Resending)


class Alertmanager(Notifier):
    def is_due(self, db: Transaction, monitors: Collection[str], eager: bool) -> bool:
        queue = outbox.queue_of(db, monitors, self.receiver.name)
        if due(queue, eager):
            return True
        next_epoch = self._resending(db).earliest(monitors)
        if next_epoch is None or asked_to_wait(queue):
            return False
        return eager or next_epoch <= datetime.now(UTC).timestamp()

    def send_due(self, lease: Lease, monitors: Collection[str], eager: bool) -> None:
        """Send the state to all instances at once. It is delivered when any of them accepts it."""
        with lease.store.read() as db:
            if not self.is_due(db, monitors, eager):
                return
        self._send(lease, monitors, eager)

    def _send(self, lease: Lease, monitors: Collection[str], eager: bool) -> None:
        now, name = datetime.now(UTC), self.receiver.name
        with lease.store.read() as db:
            queue = outbox.queue_of(db, monitors, name)
            firing = self._firing(db, monitors, now)
            resolves = self._resolves(db, monitors, queue, firing, now)
        requests = [
            self._request(
                instance,
                firing + [each.item for each in resolves if each.goes_to(instance, now)],
                now + LIFETIME,
            )
            for instance in self._instances
        ]
        outcomes: list[Failure | None] = []

        def attempt() -> Failure | None:
            outcomes[:] = post(self.receiver, requests)
            failures = [failure for failure in outcomes if failure]
            return min(failures, key=lambda each: each.refused) if all(outcomes) else None

        failure, tries = persist(attempt, eager) if firing or resolves or queue else (None, 0)
        asked = failure.retry_after_seconds if failure else None
        senders = {item.labels["monitor"] for item in (*firing, *(r.item for r in resolves))}
        if failure and failure.answered and not asked and len(senders) > 1:
            # The fault may lie in one monitor's alerts.
            for monitor in sorted(monitors):
                self._send(lease, [monitor], eager=False)
            return
        failed = {instance: outcome for instance, outcome in enumerate(outcomes) if outcome}
        for instance, outcome in failed.items():
            log.warning("url[%d] of %s failed: %s", instance, name, outcome.reason)

        pause = max(RESEND_EVERY.total_seconds(), asked or 0)
        next_epoch = now.timestamp() + pause if firing or resolves else None
        resolves = [replace(each, owed=sorted(failed.keys() & each.owed)) for each in resolves]
        with lease.write() as db:
            for notification in queue:
                outbox.save_progress(db, concluded(notification, failure, tries))
            resending = self._resending(db).after_sending(monitors, next_epoch, resolves)
            save_receiver_state(db, name, _STORED.dump_python(resending))

    def send_test(self, item: Item) -> list[Failure | None]:
        expiry = datetime.now(UTC) + _TEST_LIFETIME
        return post(
            self.receiver, [self._request(each, [item], expiry) for each in self._instances]
        )

    @property
    def _instances(self) -> range:
        return range(len(self.receiver.url))

    def _request(self, instance: int, items: list[Item], expiry: datetime) -> Request:
        url = urlsplit(self.receiver.url[instance].get_secret_value())
        path = url.path.rstrip("/").removesuffix(_API_PATH) + _API_PATH
        ends_at = expiry.isoformat(timespec="seconds")
        body = encode(
            [prometheus_alert(_backdated(item), self.config.base_url, ends_at) for item in items]
        )
        return Request(url._replace(path=path).geturl(), body, {}, explains_refusals=True)

    def _firing(self, db: Transaction, monitors: Collection[str], now: datetime) -> list[Item]:
        """All that was sent and has not been resolved, with the latest figures."""
        items = []
        for monitor, state in logs_of_receiver(db, monitors, self.receiver.name).items():
            entries = NotificationLog.from_json(state, self.receiver.type).entries
            settings = monitor_named(self.config, monitor)
            for key, alert in recall(db, monitor, entries, now).items():
                items.append(entries[key].item(as_firing(alert), settings))
        return list(label_sets(items))

    def _resolves(
        self,
        db: Transaction,
        monitors: Collection[str],
        queue: Sequence[Notification],
        firing: list[Item],
        now: datetime,
    ) -> list[_Resolve]:
        """The new ones, and the earlier ones that some instance should get again."""
        earlier = self._resending(db).resolves
        latest = {_identity(each.item): each for each in earlier if each.monitor in monitors}
        for notification in queue:
            if notice := outbox.content_of(db, notification).get("notice"):
                for item in label_sets(Notice.from_json(notice).resolved):
                    latest[_identity(item)] = _Resolve(item, now.timestamp(), [*self._instances])
        still_firing = set(map(_identity, firing))
        return [
            resolve
            for key, resolve in latest.items()
            if key not in still_firing
            and any(resolve.goes_to(instance, now) for instance in self._instances)
        ]

    def _resending(self, db: Transaction) -> _Resending:
        return _STORED.validate_python(load_receiver_state(db, self.receiver.name))


NOTIFIER = Alertmanager


def _identity(item: Item) -> frozenset[tuple[str, str]]:
    """An alert that fires again under other labels is, to Alertmanager, another alert."""
    return frozenset(item.labels.items())


def _backdated(item: Item) -> Item:
    if not item.ends_at:
        return item
    end = datetime.fromisoformat(item.ends_at) - CLOCK_SKEW
    start = min(datetime.fromisoformat(item.starts_at), end)
    return replace(item, starts_at=stamp(start), ends_at=stamp(end))
