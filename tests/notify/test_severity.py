"""An open alert whose severity changes."""

from dataclasses import replace

import pytest

from monitor.notify.news import Pager
from tests.notify.alertmanager import Alertmanager
from tests.notify.desk import alert, echo_of


@pytest.fixture
def warning():
    return alert(metric="feature:amount", severity="warning")


def become(desk, each, *severities):
    for severity in severities:
        desk.open(replace(each, severity=severity))
        desk.tick()


def pagerduty(desk, hook, **settings):
    desk.configure({"type": "pagerduty", "url": hook.url, "routing_key": "R0UT1NG", **settings})


def events(hook):
    """Each as its action and the severity with which its incident opened."""
    opened = {}
    for body in hook.bodies:
        opened.setdefault(body["dedup_key"], body.get("payload", {}).get("severity"))
    return [(body["event_action"], opened[body["dedup_key"]]) for body in hook.bodies]


def test_pagerduty_is_paged_once_for_a_rise_and_both_incidents_end_with_the_alert(
    desk, hook, warning
):
    pagerduty(desk, hook)
    become(desk, warning, "warning", "critical", "critical", "warning", "critical")
    assert events(hook) == [("trigger", "warning"), ("trigger", "critical")]

    desk.resolve(warning)
    desk.tick()
    assert sorted(events(hook)[2:]) == [("resolve", "critical"), ("resolve", "warning")]


def test_the_first_incident_outlasts_the_other_alerts_in_it(desk, hook, warning):
    pagerduty(desk, hook)
    other = desk.open(alert(metric="volume", severity="warning"))
    become(desk, warning, "warning", "critical")
    desk.resolve(other)
    desk.tick()

    assert events(hook) == [("trigger", "warning"), ("trigger", "critical")]


def test_an_echo_that_rises_with_its_cause_joins_its_new_incident(desk, hook):
    pagerduty(desk, hook)
    cause = alert("chat", metric="daily_scores")
    for severity in ("warning", "critical"):
        desk.open(
            *(
                replace(each, severity=severity, id=each.fingerprint)
                for each in (replace(echo_of(cause), metric=cause.metric), cause)
            )
        )
        desk.tick()

    assert events(hook) == [("trigger", "warning"), ("trigger", "critical")]
    assert len(hook.bodies[1]["payload"]["custom_details"]["alerts"]) == 2


def test_a_webhook_gets_a_resolve_for_each_set_of_labels_and_only_at_the_end(desk, hook, warning):
    become(desk, warning, "warning", "critical", "critical")
    desk.resolve(warning)
    desk.tick()

    first, risen, ended = (
        {each["fingerprint"]: each["labels"] for each in body["alerts"]} for body in hook.bodies
    )
    assert [labels["severity"] for labels in risen.values()] == ["critical", "warning"]
    assert first == {warning.fingerprint: risen[warning.fingerprint]}
    assert ended == risen
    statuses = [{each["status"] for each in body["alerts"]} for body in hook.bodies]
    assert statuses == [{"firing"}, {"firing"}, {"resolved"}]


def test_alertmanager_holds_the_critical_alert_until_the_end(desk, warning):
    with Alertmanager() as server:
        desk.configure({"type": "alertmanager", "url": server.url})
        become(desk, warning, "warning", "critical")
        held = sorted(each["labels"]["severity"] for each in server.alerts())
        assert held == ["critical", "warning"]

        desk.resolve(warning)
        desk.tick()
        assert server.alerts() == []


@pytest.mark.parametrize("type", ["slack", "teams"])
def test_chat_lists_it_once_as_critical(desk, hook, warning, type):
    desk.configure({"type": type, "url": hook.url})
    become(desk, warning, "warning", "critical")

    _, risen = map(str, hook.bodies)
    assert "fraud: 1 new" in risen
    assert "[critical]" in risen
    assert "[warning]" not in risen


@pytest.mark.parametrize("severity", ["warning", "critical"])
def test_a_receiver_of_one_severity_hears_only_of_that(desk, hook, warning, severity):
    pagerduty(desk, hook, match={"severity": severity})
    become(desk, warning, "warning", "critical")
    desk.resolve(warning)
    desk.tick()

    assert events(hook) == [("trigger", severity), ("resolve", severity)]


def test_a_rise_waits_for_the_end_of_a_silence(desk, hook, warning):
    pagerduty(desk, hook)
    become(desk, warning, "warning")
    desk.silence(1, monitor="fraud")
    become(desk, warning, "critical")
    assert len(hook.bodies) == 1

    desk.tick(hours_on=2)
    assert events(hook) == [("trigger", "warning"), ("trigger", "critical")]


def test_an_edit_that_raises_a_drift_alerts_severity_pages_nobody(desk, hook):
    become(desk, alert(severity="warning"), "warning", "critical")

    assert len(hook.bodies) == 1


def test_a_backtest_counts_the_same_pages(warning):
    pager, severities = Pager(), ("warning", "warning", "critical", "warning", "critical")

    paged = [bool(pager.hear([replace(warning, severity=each)])) for each in severities]

    assert paged == [True, False, True, False, False]
