"""Puts in the outbox whatever a receiver has yet to be told.

It compares states and does not follow events, so it can be called at any time, any number of times.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.config.model import Config
from monitor.config.receivers import Receiver
from monitor.domain.alerts import Alert, silenced
from monitor.domain.windows import Calendar
from monitor.notify.notice import Item, Notice, new_id
from monitor.notify.plan import news
from monitor.notify.told import Ledger, Told, as_firing, calendar_of, recall
from monitor.store import outbox
from monitor.store.alerts import active_silences, open_alerts

log = logging.getLogger(__name__)


def announce(
    db: sa.Connection, config: Config, monitor_name: str, now: datetime, *, behind: bool = False
) -> None:
    """Enqueue at most one notification for each receiver, and write nothing if nothing changed.

    `db` is a write transaction and `now` the real time. `behind` says that windows are left to
    catch up on: the drift alerts may not be the final ones, so only data alerts are announced.
    """
    outbox.lock_announcements(db, monitor_name)
    if shelved := outbox.shelve_others(db, [receiver.name for receiver in config.receivers]):
        log.warning("Shelved %d notifications whose receivers have left the config", shelved)
    if not config.receivers:
        return
    current = {alert.fingerprint: alert for alert in open_alerts(db, monitor_name)}
    held_back = silenced(current.values(), active_silences(db, now)) if current else {}
    states = outbox.announced_of_monitor(db, monitor_name)

    for receiver in config.receivers:
        ledger = Ledger.from_json(states.get(receiver.name), receiver.type)
        still_open, ended = _as_seen_by(db, monitor_name, ledger.told, current, now, behind)
        shown = {
            key: alert
            for key, alert in still_open.items()
            if receiver.match.covers(alert) and key not in held_back
        }
        told = {
            key: entry if key in shown else replace(entry, muted=True)
            for key, entry in ledger.told.items()
            if key in still_open
        }
        new = news(
            (alert for key, alert in still_open.items() if key in shown or key in told),
            {key for key, entry in told.items() if not (entry.muted and key in shown)},
        )
        new = [alert for alert in new if not (behind and alert.is_drift)]
        remind = (
            bool(shown) and not behind and _needs_reminder(db, receiver, monitor_name, ledger, now)
        )

        updated = replace(ledger, told=told)
        if new or ended or remind:
            id, calendar = new_id(), calendar_of(config, monitor_name)
            updated = Ledger(receiver.type, _tell(told, shown, id), now.isoformat())
            resolved = [ledger.told[alert.fingerprint].item(alert, calendar) for alert in ended]
            notice = _notice(monitor_name, updated.told, shown, new, resolved, remind, calendar)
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
        if updated != ledger:
            outbox.save_announced(db, receiver.name, monitor_name, updated.to_json())


def announce_advice(
    db: sa.Connection,
    config: Config,
    monitor_name: str,
    changes: list[dict[str, Any]],
    now: datetime,
) -> None:
    """Enqueue changes of the advised threshold. Each is JSON-ready, and names its `slice`."""
    for receiver in config.receivers:
        if changes and receiver.advice and receiver.match.covers_monitor(monitor_name):
            outbox.enqueue(
                db,
                id=new_id(),
                receiver=receiver.name,
                monitor=monitor_name,
                now=now,
                summary=f"{monitor_name}: new threshold advice",
                content={"advice": changes},
            )


def _as_seen_by(
    db: sa.Connection,
    monitor: str,
    told: Mapping[str, Told],
    current: dict[str, Alert],
    now: datetime,
    behind: bool,
) -> tuple[dict[str, Alert], list[Alert]]:
    """The open alerts by fingerprint, and the told ones that have ended."""
    gone = recall(db, monitor, {key: told[key] for key in told.keys() - current.keys()}, now)
    ended = sorted(gone.values(), key=Alert.sort_key)
    if not behind:
        return current, ended
    still_open = {key: alert for key, alert in current.items() if key in told or not alert.is_drift}
    still_open |= {alert.fingerprint: as_firing(alert) for alert in ended if alert.is_drift}
    return still_open, [alert for alert in ended if not alert.is_drift]


def _needs_reminder(
    db: sa.Connection, receiver: Receiver, monitor: str, ledger: Ledger, now: datetime
) -> bool:
    if not (receiver.remind_every and ledger.notified_at):
        return False
    if now - datetime.fromisoformat(ledger.notified_at) < receiver.remind_every:
        return False
    # Reminders that piled up while a receiver was down would all arrive at once.
    queue = outbox.queue_of(db, receiver.name)
    return not any(each.monitor == monitor and each.status == "waiting" for each in queue)


def _tell(told: Mapping[str, Told], shown: Mapping[str, Alert], id: str) -> dict[str, Told]:
    """The ledger's entries once the notification with this id has told of all that is shown."""
    entries = dict(told)
    for key, alert in shown.items():
        if key in told:
            entries[key] = replace(told[key], muted=False)
            continue
        root, passed = alert, {key}
        while (cause := root.cause or "") in shown and cause not in told and cause not in passed:
            passed.add(cause)
            root = shown[cause]
        # A new cause needs a new incident: a trigger on an open one pages nobody.
        incident = told[cause].incident if cause in told else f"{id}-{root.severity}"
        entries[key] = Told.of(alert, incident)
    return entries


def _notice(
    monitor: str,
    told: Mapping[str, Told],
    shown: Mapping[str, Alert],
    new: list[Alert],
    resolved: list[Item],
    remind: bool,
    calendar: Calendar,
) -> Notice:
    fresh = {alert.fingerprint for alert in new}
    firing = [told[key].item(alert, calendar) for key, alert in shown.items()]
    firing.sort(key=lambda item: (item.is_echo, item.fingerprint not in fresh))
    return Notice(
        monitor,
        firing,
        resolved,
        new=sorted(fresh),
        muted={key: entry.incident for key, entry in told.items() if entry.muted},
        raised=sorted({item.incident for item in firing if remind or item.fingerprint in fresh}),
        closed=sorted(
            {item.incident for item in resolved} - {entry.incident for entry in told.values()}
        ),
    )
