"""Rows as release 0.1 wrote them open, with or without keys that it did not have."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from monitor.store import outbox, schema
from monitor.store.notification_log import save_log, save_receiver_state
from tests.notify.desk import alert, states

with_later_keys = pytest.mark.parametrize("later", [{}, {"added_later": 1}])

ITEM = {
    "id": "a1",
    "fingerprint": "f1",
    "incident": "msg_1-critical",
    "is_echo": False,
    "severity": "critical",
    "labels": {"monitor": "fraud", "metric": "roc_auc", "channel": "chat"},
    "annotations": {"summary": "It fell"},
    "starts_at": "2026-03-02T00:00:00Z",
    "ends_at": "2026-03-09T00:00:00Z",
}


@with_later_keys
def test_a_logged_alert_is_not_paged_again_and_resolves(desk, hook, later):
    chat = desk.open(alert("chat"))
    entry = {
        "id": chat.id,
        "slice": '{"channel": "chat"}',
        "metric": "roc_auc",
        "severity": "critical",
        "opened_at": "2026-03-02T00:00:00+00:00",
        "incident": "msg_1-critical",
        "muted": False,
    }
    state = {"type": "webhook", "told": {chat.fingerprint: entry | later}, "notified_at": None}
    with desk.store.write() as db:
        save_log(db, "oncall", "fraud", state | later)
    desk.tick()
    desk.resolve(chat)
    desk.tick()

    assert [states(body) for body in hook.bodies] == [["resolved chat"]]


@with_later_keys
def test_a_waiting_notification_is_sent(desk, hook, later):
    notice = {"monitor": "fraud", "firing": [], "resolved": [ITEM | later], "new": []}
    notice |= {"muted": {}, "raised": [], "closed": ["msg_1-critical"]}
    row = {"id": "msg_2", "receiver": "oncall", "monitor": "fraud", "summary": "1 resolved"}
    with desk.store.write() as db:
        outbox.enqueue(db, **row, now=datetime.now(UTC), content={"notice": notice | later})
        db.execute(sa.update(schema.outbox).values(progress={"summary": "1 resolved"} | later))
    desk.deliver()

    assert [states(body) for body in hook.bodies] == [["resolved chat"]]


@with_later_keys
def test_alertmanager_gets_the_resolve_that_it_was_owed(desk, hook, later):
    desk.configure({"type": "alertmanager", "url": hook.url})
    an_hour_ago = datetime.now(UTC).timestamp() - 3_600
    resolve = {"item": ITEM | later, "first_sent_epoch": an_hour_ago, "owed": [0]}
    state = {"next_epoch": an_hour_ago, "resolves": [resolve | later]}
    with desk.store.write() as db:
        save_receiver_state(db, "oncall", state | later)
    desk.deliver()
    desk.deliver()

    assert [[each["endsAt"] for each in body] for body in hook.bodies] == [["2026-03-08T23:55:00Z"]]
