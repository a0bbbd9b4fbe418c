from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from monitor.notify.announce import announce, announce_advice
from monitor.notify.news import news
from monitor.store import schema
from monitor.store.outbox import delete_delivered, deliveries_of
from monitor.store.owners import Owner, save_owner
from tests.notify.desk import alert, echo_of, states

on_both_stores = pytest.mark.parametrize("desk", ["sqlite", "postgres"], indirect=True)


def heard(hook):
    return [states(body) for body in hook.bodies]


def test_only_a_quiet_echo_of_a_told_and_open_cause_is_no_news():
    cause = alert("chat")
    echo, told = echo_of(cause), {cause.fingerprint}

    assert not news([], told)
    assert not news([cause, echo], told)
    assert news([cause, echo], set())
    assert news([echo], told)
    assert news([cause, echo_of(cause, quiet=False)], told)


@on_both_stores
def test_an_alert_is_announced_once_and_resolved_once(desk, hook):
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.tick()

    assert heard(hook) == [["firing chat"], ["resolved chat"]]
    assert [body["status"] for body in hook.bodies] == ["firing", "resolved"]
    with desk.store.read() as db:
        assert [each.id for each in deliveries_of(db, chat.id)] == [b["id"] for b in hook.bodies]


def test_an_incident_that_healed_before_anyone_was_told_pages_nobody(desk):
    desk.resolve(alert("chat"))
    desk.announce()

    assert desk.notifications == []


def test_a_rebuilt_alert_is_not_paged_again(desk, hook):
    first = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(first)
    second = desk.open(alert("chat", severity="warning", summary="rebuilt"))
    desk.tick()
    desk.resolve(second)
    desk.tick()

    fired, resolved = (body["alerts"][0] for body in hook.bodies)
    assert resolved["labels"] == fired["labels"]
    assert resolved["annotations"]["summary"] == "rebuilt"


def test_an_alert_deleted_from_the_store_is_still_resolved(desk, hook):
    desk.open(alert("chat"))
    desk.tick()
    with desk.store.write() as db:
        db.execute(sa.delete(schema.alerts))
    desk.tick()

    assert heard(hook) == [["firing chat"], ["resolved chat"]]


def test_a_monitor_that_has_left_the_config_resolves(desk, hook):
    desk.configure({"url": hook.url}, monitors=["old"])
    old = desk.open(alert("chat", monitor="old"))
    desk.tick(monitor="old")
    with desk.store.write() as db:
        save_owner(db, "old", Owner.of(desk.config, desk.config.monitors[0]))
    desk.configure({"url": hook.url})
    desk.resolve(old)
    desk.tick(monitor="old")

    assert heard(hook) == [["firing chat"], ["resolved chat"]]


def test_a_quiet_echo_rides_along_after_the_causes(desk, hook):
    cause = desk.open(alert("chat"))
    desk.tick()
    desk.open(echo_of(cause))
    desk.tick()
    desk.open(alert("web"))
    desk.tick()

    assert heard(hook) == [["firing chat"], ["firing web", "firing chat", "firing overall"]]


def test_an_untold_echo_resolves_in_silence(desk, hook):
    cause = desk.open(alert("chat"))
    desk.tick()
    echo = desk.open(echo_of(cause))
    desk.tick()
    desk.resolve(cause, echo)
    desk.tick()

    assert heard(hook) == [["firing chat"], ["resolved chat"]]


def test_a_new_receiver_gets_what_is_open_and_no_old_resolve(desk, hook):
    desk.open(chat := alert("chat"), alert("web"))
    desk.tick()
    desk.resolve(chat)
    desk.configure({"name": "new", "url": hook.url})
    desk.tick()

    assert (hook.bodies[-1]["receiver"], heard(hook)[-1]) == ("new", ["firing web"])


def test_a_silence_holds_an_alert_back_until_it_expires(desk, hook):
    desk.silence(1, slice={"channel": "chat"})
    desk.open(alert("chat"), alert("web"))
    desk.tick()
    desk.tick(hours_on=2)

    assert heard(hook) == [["firing web"], ["firing chat", "firing web"]]


def test_a_told_alert_resolves_under_a_silence_or_comes_again_after_it(desk, hook):
    desk.open(chat := alert("chat"), alert("web"))
    desk.tick()
    desk.silence(1, monitor="fraud")
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.tick(hours_on=2)
    desk.tick(hours_on=3)

    assert heard(hook)[1:] == [["resolved chat"], ["firing web"]]


def test_drift_is_sent_while_the_source_is_down(desk, hook):
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.open(alert("web"), alert(metric="source_down", severity="warning"))
    desk.tick()

    assert heard(hook)[1:] == [["firing web", "firing overall", "resolved chat"]]


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({"monitor": "churn"}, set()),
        ({"severity": "warning"}, {"volume"}),
        ({"metric": ["precision_at_k", "volume"]}, {"precision_at_k:50", "volume"}),
        ({"slice": {"channel": "chat"}}, {"roc_auc"}),
        ({"slice": {}}, {"volume"}),
        ({"severity": "warning", "metric": "roc_auc"}, set()),
    ],
)
def test_routing_picks_the_alerts(desk, hook, match, expected):
    desk.configure({"url": hook.url, "match": match})
    volume = alert(metric="volume", severity="warning")
    desk.open(alert("chat"), alert("web", "precision_at_k:50"), volume)
    desk.tick()

    assert {a["labels"]["metric"] for body in hook.bodies for a in body["alerts"]} == expected


def test_every_monitor_reminds_but_reminders_do_not_pile_up(desk, hook):
    desk.configure({"url": hook.url, "remind_every": "4h"})
    desk.open(alert("chat"), alert("web", monitor="churn"))
    counts = []
    for hours, receiver_is_up in [(0, True), (3, True), (5, False), (10, False)]:
        for monitor in ("fraud", "churn"):
            desk.announce(hours, monitor)
        if receiver_is_up:
            desk.deliver()
        counts.append(len(desk.notifications))

    assert counts == [2, 2, 4, 4]


def test_a_crash_before_the_commit_loses_nothing(desk, hook):
    desk.open(alert("chat"))
    with pytest.raises(KeyboardInterrupt), desk.store.write() as db:
        announce(db, desk.config, "fraud", datetime.now(UTC))
        raise KeyboardInterrupt
    desk.tick()

    assert heard(hook) == [["firing chat"]]


@on_both_stores
def test_instances_that_announce_at_once_enqueue_one_notification(desk):
    desk.open(*(alert(f"c{index}") for index in range(100)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: desk.announce(), range(4)))

    assert len(desk.notifications) == 1


@on_both_stores
def test_awkward_slice_values_arrive_as_they_are(desk, hook):
    desk.open(replace(alert('a"\n\0ü'), evidence={"value": 0.7012345678, "diagnoses": ["a", "b"]}))
    desk.tick()

    (sent,) = hook.bodies[0]["alerts"]
    assert sent["labels"]["channel"] == 'a"\n\0ü'
    assert (sent["annotations"]["value"], sent["annotations"]["diagnoses"]) == ("0.701235", "a, b")


def test_advice_goes_only_where_it_is_wanted_and_is_never_replayed_stale(desk, hook):
    desk.configure({"url": hook.url, "advice": True}, {"name": "other", "url": hook.url})
    overall, chat = {"slice": {}, "threshold": 0.4}, {"slice": {"channel": "chat"}, "threshold": 1}
    newer = overall | {"threshold": 0.5}
    hook.script(400)
    for changes in ([overall, chat], [], [newer]):
        with desk.store.write() as db:
            announce_advice(db, desk.config, "fraud", changes, datetime.now(UTC))
    desk.deliver()
    desk.deliver(eager=True)

    assert [body["changes"] for body in hook.bodies] == [[newer], [chat]]


@on_both_stores
def test_retention_keeps_the_undelivered_and_what_overtook_them(desk, hook):
    hook.script(200, 400, 200)
    for channel in ("a", "b", "c"):
        desk.open(alert(channel))
        desk.tick()
    for days, left in [(-1, ["delivered", "refused", "delivered"]), (1, ["refused", "delivered"])]:
        with desk.store.write() as db:
            delete_delivered(db, ["fraud"], datetime.now(UTC) + timedelta(days=days))
        assert desk.statuses == left
