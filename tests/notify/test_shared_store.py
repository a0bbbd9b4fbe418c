"""Two configs on one store, each with a receiver named `oncall`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from monitor.cli.run import deliver_all
from monitor.store import owners
from monitor.store.outbox import delete_delivered
from tests.notify.desk import Desk, alert, states
from tests.notify.test_commands import notify
from tests.receiver import MockReceiver


@pytest.fixture
def other_hook():
    with MockReceiver() as receiver:
        yield receiver


@pytest.fixture
def other(desk, other_hook, tmp_path, monkeypatch):
    """A second config, which owns the monitor `spam`."""
    (tmp_path / "other").mkdir()
    other = Desk(tmp_path / "other", desk.config.store.get_secret_value(), desk.leases)
    other.configure({"url": other_hook.url}, monitors=["spam"])
    owned = {desk.path: {"fraud", "churn"}, other.path: {"spam"}}
    monkeypatch.setattr(owners, "own_monitors", lambda _, config: owned[config.path])
    return other


def monitors_in(body):
    return [each["labels"]["monitor"] for each in body]


@pytest.mark.parametrize("desk", ["sqlite", "postgres"], indirect=True)
def test_a_config_neither_sends_nor_counts_another_s_notifications(desk, other, hook, other_hook):
    desk.open(alert("chat"))
    desk.announce()

    assert deliver_all(other.config, other.leases)
    assert notify(other, "retry") == "No notification is left undelivered.\n"
    assert json.loads(notify(other, "list", "--all", "--format", "json")) == []
    assert (other.depths, other_hook.requests, desk.statuses) == ({}, [], ["waiting"])
    desk.deliver()
    assert [states(body) for body in hook.bodies] == [["firing chat"]]


def test_a_config_neither_announces_nor_shelves_for_another(desk, other, other_hook):
    desk.open(alert("chat"))
    desk.announce()
    other.configure({"name": "team", "url": other_hook.url}, monitors=["spam"])
    other.announce(monitor="spam")
    other.announce(monitor="fraud")

    assert [(each.receiver, each.status) for each in desk.notifications] == [("oncall", "waiting")]


def test_one_config_s_failing_receiver_holds_back_no_other(desk, other, hook, other_hook):
    other_hook.default = 503
    desk.open(alert("web", monitor="spam"), alert("chat"))
    other.tick(monitor="spam")
    desk.tick()

    assert (other.statuses, desk.statuses) == (["waiting"], ["delivered"])


def test_retention_deletes_only_the_given_monitors_notifications(desk, other):
    desk.open(alert("web", monitor="spam"), alert("chat"))
    other.tick(monitor="spam")
    desk.tick()
    with desk.store.write() as db:
        delete_delivered(db, ["spam"], datetime.now(UTC) + timedelta(days=1))

    assert (other.statuses, desk.statuses) == ([], ["delivered"])


def test_a_removed_monitor_s_resolve_goes_to_the_config_that_owned_it(
    desk, other, hook, other_hook
):
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.configure({"url": hook.url}, monitors=["churn"])
    desk.resolve(chat)
    desk.announce()
    other.deliver(eager=True)
    desk.deliver()

    assert [states(body) for body in hook.bodies] == [["firing chat"], ["resolved chat"]]
    assert other_hook.requests == []


def test_each_config_repeats_its_own_state_to_its_own_alertmanager(
    desk, other, hook, other_hook, advance
):
    desk.configure({"type": "alertmanager", "url": hook.url})
    other.configure({"type": "alertmanager", "url": other_hook.url}, monitors=["spam"])
    chat = desk.open(alert("chat"), alert("web", monitor="spam"))
    desk.tick()
    desk.resolve(chat)
    for _ in range(8):
        other.tick(monitor="spam")
        desk.tick()
        advance(seconds=61)

    assert list(map(monitors_in, hook.bodies)) == [["fraud"]] * (1 + 5)
    assert list(map(monitors_in, other_hook.bodies)) == [["spam"]] * 8
