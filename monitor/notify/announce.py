"""Puts in the outbox whatever a receiver has yet to be told.

It compares states and does not follow events, so it can be called at any time, any number of times.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from monitor.config.model import Config, Monitor
from monitor.config.receivers import Receiver
from monitor.domain.alerts import Alert, silenced
from monitor.notify.news import has_risen, news
from monitor.notify.notice import Notice, new_id
from monitor.notify.notification_log import LogEntry, NotificationLog, monitor_named, recall
from monitor.notify.routing import Routing, receivers_of
from monitor.store import outbox, owners
from monitor.store.alerts import active_silences, open_alerts
from monitor.store.database import Transaction
from monitor.store.notification_log import lock_logs, logs_of_monitor, save_log

log = logging.getLogger(__name__)


def announce(db: Transaction, config: Config, monitor_name: str, now: datetime) -> None:
    """Enqueue at most one notification for each receiver, and write nothing if nothing changed.

    `db` is a write transaction and `now` the real time. Another config's monitor is left alone.
    """
    monitors = owners.own_monitors(db, config)
    if monitor_name not in monitors:
        return
    lock_logs(db, monitor_name)
    if shelved := outbox.shelve_others(db, monitors, [each.name for each in config.receivers]):
        log.warning("Shelved %d notifications whose receivers have left the config", shelved)
    if not config.receivers:
        return
    current = {alert.fingerprint: alert for alert in open_alerts(db, monitor_name)}
    held_back = silenced(current.values(), active_silences(db, now)) if current else {}
    states = logs_of_monitor(db, monitor_name)
    monitor, routing = monitor_named(config, monitor_name), Routing(config, monitor_name)
    tags = monitor.tags if monitor else {}

    for receiver in config.receivers:
        logged = NotificationLog.from_json(states.get(receiver.name), receiver.type)
        gone = {key: entry for key, entry in logged.entries.items() if key not in current}
        ended = sorted(recall(db, monitor_name, gone, now).values(), key=Alert.sort_key)
        shown = {
            key: alert
            for key, alert in current.items()
            if routing.is_for(receiver, alert) and key not in held_back
        }
        entries = {
            key: entry if key in shown else replace(entry, muted=True)
            for key, entry in logged.entries.items()
            if key in current
        }
        new = news(
            (alert for key, alert in current.items() if key in shown or key in entries),
            {key for key in _told(entries, shown) if not (entries[key].muted and key in shown)},
        )
        remind = bool(shown) and _needs_reminder(db, receiver, monitor_name, logged, now)

        updated = replace(logged, entries=entries)
        if new or ended or remind:
            id = new_id()
            updated = NotificationLog(
                receiver.type, _log_shown(entries, shown, id, tags), now.isoformat()
            )
            resolved = [gone[alert.fingerprint].item(alert, monitor) for alert in ended]
            notice = replace(
                _notice(monitor_name, updated.entries, shown, new, remind, monitor),
                resolved=resolved,
                closed=sorted(_incidents(gone) - _incidents(updated.entries)),
            )
            outbox.enqueue(
                db,
                id=id,
                receiver=receiver.name,
                monitor=monitor_name,
                now=now,
                summary=notice.headline,
                content={"notice": notice.to_json()},
                alert_ids=[item.id for item in (*notice.firing, *notice.resolved)],
            )
        if updated != logged:
            save_log(db, receiver.name, monitor_name, updated.to_json())


def announce_advice(
    db: Transaction,
    config: Config,
    monitor_name: str,
    changes: list[dict[str, Any]],
    now: datetime,
) -> None:
    """Enqueue changes of the advised threshold. Each is JSON-ready, and names its `slice`."""
    for receiver in receivers_of(config, monitor_name):
        if changes and receiver.advice:
            outbox.enqueue(
                db,
                id=new_id(),
                receiver=receiver.name,
                monitor=monitor_name,
                now=now,
                summary=f"{monitor_name}: new threshold advice",
                content={"advice": changes},
            )


def owed_by(db: Transaction, config: Config, monitor: str) -> list[Receiver]:
    """The receivers that a pass may post to: those it is routed to, and those it owes a resolve."""
    routed, states = receivers_of(config, monitor), logs_of_monitor(db, monitor)
    return [
        each
        for each in config.receivers
        if each in routed
        or NotificationLog.from_json(states.get(each.name), each.type).entries
        or outbox.queue_of(db, [monitor], each.name)
    ]


def _needs_reminder(
    db: Transaction, receiver: Receiver, monitor: str, logged: NotificationLog, now: datetime
) -> bool:
    if not (receiver.remind_every and logged.notified_at):
        return False
    notified_at = datetime.fromisoformat(logged.notified_at)
    if now - notified_at < receiver.remind_every:
        return False
    # Reminders that piled up while a receiver was down would all arrive at once.
    queue = outbox.queue_of(db, [monitor], receiver.name)
    return not any(each.status == "waiting" or each.created_at >= notified_at for each in queue)


def _told(entries: Mapping[str, LogEntry], shown: Mapping[str, Alert]) -> set[str]:
    """The entries' fingerprints, less those of alerts that are to be told again as graver."""
    return {
        key
        for key, entry in entries.items()
        if not (key in shown and has_risen(shown[key], entry.severity))
    }


def _log_shown(
    entries: Mapping[str, LogEntry], shown: Mapping[str, Alert], id: str, tags: dict[str, str]
) -> dict[str, LogEntry]:
    """The log's entries once the notification with this id has told of all that is shown."""
    updated, told = dict(entries), _told(entries, shown)
    for key, alert in shown.items():
        if key in told:
            updated[key] = replace(entries[key], muted=False)
            continue
        root, passed = alert, {key}
        while (cause := root.cause or "") in shown and cause not in told and cause not in passed:
            passed.add(cause)
            root = shown[cause]
        # A new or graver cause needs a new incident: a trigger on an open one pages nobody.
        incident = entries[cause].incident if cause in told else f"{id}-{root.severity}"
        if key in entries:
            updated[key] = entries[key].risen_to(alert.severity, incident)
        else:
            updated[key] = LogEntry.of(alert, incident, tags)
    return updated


def _incidents(entries: Mapping[str, LogEntry]) -> set[str]:
    return {incident for entry in entries.values() for incident in entry.incidents}


def _notice(
    name: str,
    entries: Mapping[str, LogEntry],
    shown: Mapping[str, Alert],
    new: list[Alert],
    remind: bool,
    monitor: Monitor | None,
) -> Notice:
    fresh = {alert.fingerprint for alert in new}
    firing = [entries[key].item(alert, monitor) for key, alert in shown.items()]
    firing.sort(key=lambda item: (item.is_echo, item.fingerprint not in fresh))
    return Notice(
        name,
        firing,
        new=sorted(fresh),
        muted={key: entry.incident for key, entry in entries.items() if entry.muted},
        raised=sorted({item.incident for item in firing if remind or item.fingerprint in fresh}),
    )
