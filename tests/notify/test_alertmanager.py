from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from monitor.domain.slices import Slice
from monitor.notify import sender
from monitor.notify.probe import send_test
from tests.notify.alertmanager import Alertmanager
from tests.notify.desk import alert, states
from tests.receiver import MockReceiver, Reply
from tests.servers import wait_until


def configure(desk, *urls):
    desk.configure({"type": "alertmanager", "url": list(urls)})


def test_an_alert_fires_and_resolves_through_a_real_alertmanager(desk, hook):
    with Alertmanager(hook.url) as server:
        configure(desk, server.url)
        odd = Slice([("channel", "chat"), ("Sales Channel", None), ("job", ""), ("ü", 'a"\n')])
        chat = desk.open(alert(slice=odd, evidence={"value": 0.7}))
        desk.announce()
        desk.deliver(eager=True)

        (held,) = server.alerts()
        assert (held["labels"]["slice_job"], held["annotations"]["value"]) == ("(empty)", "0.7")
        assert datetime.fromisoformat(held["endsAt"]) > datetime.now(UTC) + timedelta(days=62)
        wait_until(lambda: hook.bodies)
        desk.resolve(chat)
        desk.tick()
        assert server.alerts() == []
        wait_until(lambda: hook.bodies[1:])

        assert [states(body) for body in hook.bodies] == [["firing chat"], ["resolved chat"]]
        assert send_test(desk.config, desk.config.receivers[0]) == [None]


def test_a_restarted_alertmanager_gets_a_thousand_alerts_back(desk, advance):
    with Alertmanager() as server:
        configure(desk, f"{server.url}/api/v2/alerts")
        desk.open(*(alert(f"c{index}") for index in range(1_000)))
        desk.tick()
        server.restart()
        desk.tick()
        assert server.alerts() == []

        advance(seconds=61)
        desk.tick()
        assert len(server.alerts()) == 1_000
    assert desk.statuses == ["delivered"]


def test_each_run_sends_the_latest_figures_even_of_a_silenced_alert(desk, hook):
    configure(desk, hook.url)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.silence(1, monitor="fraud")
    desk.open(replace(chat, summary="worse"))
    desk.announce()
    desk.deliver(eager=True)

    assert [body[0]["annotations"]["summary"] for body in hook.bodies] == [chat.summary, "worse"]
    assert hook.requests[0].path == "/hook/api/v2/alerts"


def test_a_resolve_is_repeated_for_five_minutes(desk, hook, advance):
    configure(desk, hook.url)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    for _ in range(10):
        desk.tick()
        advance(seconds=61)

    assert len(hook.bodies) == 1 + 5
    assert all(body == hook.bodies[1] for body in hook.bodies[1:])


def test_an_alert_that_fires_again_is_not_resolved_by_a_repeat(desk, hook):
    configure(desk, hook.url)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.resolve(chat)
    desk.tick()
    desk.open(alert("chat"))
    desk.tick()

    (sent,) = hook.bodies[-1]
    assert datetime.fromisoformat(sent["endsAt"]) > datetime.now(UTC)


@pytest.mark.parametrize("trouble", [503, Reply(503, delay=60)])
def test_a_dead_instance_holds_back_no_other_and_gets_its_resolve_later(
    desk, hook, advance, monkeypatch, trouble
):
    monkeypatch.setattr(sender, "_STRAGGLER_SECONDS", 0.3)
    with MockReceiver(200, trouble) as flaky:
        configure(desk, flaky.url, hook.url)
        chat = desk.open(alert("chat"))
        desk.tick()
        desk.resolve(chat)
        desk.tick()
        assert desk.statuses == ["delivered", "delivered"]

        advance(days=7)
        desk.deliver(eager=True)
        assert flaky.bodies[-1] == hook.bodies[1]


def test_a_notification_waits_until_some_instance_accepts_it(desk, hook, advance):
    with MockReceiver(default=400) as refusing:
        configure(desk, refusing.url, hook.url)
        hook.script(503)
        desk.open(alert("chat"))
        desk.tick()
        assert desk.statuses == ["waiting"]

        advance(seconds=10)
        desk.deliver()
        assert desk.statuses == ["delivered"]


@pytest.mark.parametrize("age", [timedelta(), timedelta(days=1)])
def test_a_resolve_counts_on_an_instance_whose_clock_is_behind(desk, age):
    with Alertmanager() as server:
        configure(desk, server.url)
        ours = datetime.now(UTC) + timedelta(minutes=2)
        chat = desk.open(alert("chat", opened_at=ours - age))
        desk.tick()
        assert len(server.alerts()) == 1
        desk.open(replace(chat, resolved_at=ours, resolution="recovered"))
        desk.tick()

        assert server.alerts() == []
