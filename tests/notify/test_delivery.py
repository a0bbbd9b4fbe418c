import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from monitor.errors import LeaseLost
from monitor.notify.receivers.webhook import Webhook as WebhookNotifier
from monitor.store import leases, outbox
from monitor.store.outbox import Depth
from tests.notify.desk import alert, states
from tests.receiver import Reply


@pytest.mark.parametrize("trouble", [500, 503, 408, 429, Reply(hang_up=True)])
def test_a_passing_error_backs_off_and_keeps_the_order_and_the_id(desk, hook, advance, trouble):
    hook.script(trouble)
    chat = desk.open(alert("chat"))
    desk.tick()
    advance(minutes=-1)
    desk.resolve(chat)
    desk.tick()
    assert len(hook.requests) == 1
    assert desk.depths == {"oncall": Depth(waiting=2)}

    advance(minutes=2)
    desk.deliver()
    assert [states(body) for body in hook.bodies] == [["firing chat"], ["resolved chat"]]
    first, again, _ = hook.requests
    assert first.body == again.body
    assert first.headers["webhook-id"] == again.headers["webhook-id"] == first.json["id"]
    assert desk.depths == {}


def test_passing_errors_never_give_up_and_back_off_is_capped(desk, hook, advance):
    hook.script(*[502] * 15)
    desk.open(alert("chat"))
    for _ in range(16):
        desk.tick()
        advance(seconds=61)

    assert [(each.status, each.attempts) for each in desk.notifications] == [("delivered", 16)]


def test_eager_delivery_ignores_back_off_and_retries_quickly(desk, hook):
    hook.script(500, 500, 500)
    desk.open(alert("chat"))
    desk.tick()
    desk.deliver(eager=True)

    assert desk.statuses == ["delivered"]


def test_retry_after_is_honoured_even_when_eager(desk, hook, advance):
    hook.script(Reply(429, headers={"Retry-After": "300"}))
    desk.open(alert("chat"))
    desk.announce()
    desk.deliver(eager=True)
    advance(seconds=200)
    desk.deliver(eager=True)
    assert len(hook.requests) == 1

    advance(seconds=101)
    desk.deliver()
    assert desk.statuses == ["delivered"]


@pytest.mark.parametrize("value", ["soon", "9" * 400, "Fri, 31 Dec 9999 23:59:59 GMT", "-5"])
def test_an_absurd_retry_after_holds_nothing_back_for_long(desk, hook, advance, value):
    hook.script(Reply(503, headers={"Retry-After": value}))
    desk.open(alert("chat"))
    desk.tick()
    assert desk.notifications[0].last_error == "HTTP 503 Service Unavailable"
    advance(minutes=61)
    desk.deliver()

    assert desk.statuses == ["delivered"]


def test_a_refusal_blocks_nothing_and_stays_visible(desk, hook):
    hook.script(400)
    for channel in ("chat", "web"):
        desk.open(alert(channel))
        desk.tick()
    desk.deliver()

    assert desk.statuses == ["refused", "delivered"]
    assert desk.depths == {"oncall": Depth(refused=1)}


@pytest.mark.parametrize("status", [307, 400, 401, 404, 410, 413])
def test_any_refusal_is_tried_again_within_a_minute(desk, hook, advance, status):
    hook.script(*[503] * 8, status)
    desk.open(alert("chat"))
    for _ in range(10):
        desk.tick()
        advance(seconds=60)

    assert desk.statuses == ["delivered"]


def test_a_refusal_is_tried_ever_more_slowly_and_never_given_up(desk, hook, advance, monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda _, most: most)
    hook.default = 400
    desk.open(alert("chat"))
    desk.tick()
    for tries, seconds in enumerate([30, 60, 120, 240, 480, 960, 1_920, 3_600, 3_600], 1):
        advance(seconds=seconds * 0.6)
        desk.deliver()
        assert len(hook.requests) == tries
        advance(seconds=seconds * 0.4)
        desk.deliver()
        assert len(hook.requests) == tries + 1


def test_a_refusal_that_the_first_release_gave_up_is_tried_again(desk, hook):
    desk.open(alert("chat"))
    desk.announce()
    never = {
        "status": "refused",
        "attempts": 1,
        "next_attempt_at": datetime(9000, 1, 1, tzinfo=UTC),
    }
    given_up = replace(desk.notifications[0], **never)
    with desk.store.write() as db:
        outbox.save_progress(db, given_up)
    desk.deliver()

    assert desk.statuses == ["delivered"]


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize(
    ("kind", "trouble"),
    [
        ("webhook", 500),
        ("webhook", Reply(hang_up=True)),
        ("alertmanager", 500),
        ("alertmanager", 400),
        ("alertmanager", Reply(hang_up=True)),
    ],
)
def test_one_bad_body_holds_up_no_other_monitor(desk, hook, kind, trouble, eager):
    desk.configure({"type": kind, "url": hook.url})
    hook.default = lambda request: trouble if b"fraud" in request.body else 200
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver(eager)

    assert [each.monitor for each in desk.notifications if each.delivered_at] == ["churn"]


def test_a_body_that_cannot_be_written_holds_up_no_other_monitor(desk, monkeypatch):
    def bodies(_, notice, id):
        return {"message": float("nan") if notice.monitor == "fraud" else {}}

    monkeypatch.setattr(WebhookNotifier, "notice_bodies", bodies)
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver()

    assert desk.statuses == ["refused", "delivered"]


@pytest.mark.parametrize("trouble", [500, Reply(hang_up=True)])
def test_a_bad_body_does_not_keep_back_its_own_monitors_next_page_for_good(
    desk, hook, advance, trouble
):
    chat = desk.open(alert("chat"))
    desk.tick()
    hook.default = lambda request: trouble if b"chat" in request.body else 200
    desk.resolve(chat)
    desk.tick()
    desk.open(alert("web"))
    desk.tick()
    advance(minutes=11)
    desk.deliver()

    assert states(hook.bodies[-1]) == ["firing web"]


def test_a_retry_after_holds_for_every_monitor(desk, hook):
    hook.script(Reply(429, headers={"Retry-After": "300"}))
    for monitor in ("fraud", "churn"):
        desk.open(alert("chat", monitor=monitor))
        desk.announce(monitor=monitor)
    desk.deliver()

    assert len(hook.requests) == 1


def test_a_refused_firing_is_not_replayed_after_its_resolve(desk, hook):
    hook.script(400)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.deliver(eager=True)

    assert [states(body) for body in hook.bodies] == [["resolved chat"]]
    assert desk.depths == {}


def test_a_refused_resolve_is_not_replayed_once_the_alert_fires_again(desk, hook):
    hook.script(200, 400)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.open(alert("chat"))
    desk.tick()
    desk.deliver(eager=True)

    assert [states(body) for body in hook.bodies] == [["firing chat"], ["firing chat"]]
    assert desk.depths == {}


@pytest.mark.parametrize("kind", ["webhook", "pagerduty"])
@pytest.mark.parametrize("seed", range(4))
def test_after_any_errors_the_receiver_ends_up_believing_the_truth(desk, hook, advance, kind, seed):
    key = {"routing_key": "k" * 32} if kind == "pagerduty" else {}
    desk.configure({"type": kind, "url": hook.url, **key})
    chance, firing = random.Random(seed), {}
    hook.script(*chance.choices([200, 400, 503], k=200))
    for _ in range(25):
        channel = chance.choice("abcd")
        if channel in firing:
            desk.resolve(firing.pop(channel))
        else:
            firing[channel] = desk.open(alert(channel))
        desk.announce()
        advance(seconds=chance.choice([0, 61]))
        desk.deliver(eager=chance.random() < 0.2)
    while desk.depths:
        desk.deliver(eager=True)

    believed = {}
    for body in hook.bodies:
        if kind == "webhook":
            believed |= {a["labels"]["channel"]: a["status"] == "firing" for a in body["alerts"]}
        elif body["event_action"] == "trigger":
            believed[body["dedup_key"]] = body["payload"]["custom_details"]["labels"]["channel"]
        else:
            believed[body["dedup_key"]] = None
    held = [key if kind == "webhook" else value for key, value in believed.items() if value]
    assert sorted(held) == sorted(firing)


def test_notifications_of_a_removed_receiver_are_shelved_until_it_returns(desk, hook):
    desk.open(alert("chat"))
    desk.announce()
    desk.configure()
    desk.tick()
    assert (desk.depths, desk.statuses) == ({}, ["shelved"])

    desk.configure({"url": hook.url})
    desk.tick()
    assert [states(body) for body in hook.bodies] == [["firing chat"]]


def test_nothing_is_sent_while_another_process_holds_the_lease(desk, hook):
    desk.open(alert("chat"))
    with leases.Leases(desk.store) as other, other.hold("receiver:oncall"):
        desk.tick()

    assert hook.requests == []


def test_a_sender_that_dies_before_marking_repeats_the_same_id(desk, hook, monkeypatch):
    desk.open(alert("chat"))
    with monkeypatch.context() as patch, pytest.raises(LeaseLost):
        patch.setattr(leases, "_renew", lambda *_: False)
        desk.tick()
    desk.deliver()

    first, second = hook.bodies
    assert first == second
