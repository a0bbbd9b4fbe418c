import json
import re

import pytest

from tests.notify.desk import alert, echo_of
from tests.receiver import Reply

BASE = "http://127.0.0.1:9762"


def pagerduty(hook):
    return {"type": "pagerduty", "url": hook.url, "routing_key": "k" * 32}


def events(hook):
    """Each event's action, and the number of its incident in order of first mention."""
    keys = list(dict.fromkeys(body["dedup_key"] for body in hook.bodies))
    return [(body["event_action"], keys.index(body["dedup_key"])) for body in hook.bodies]


def flood(desk, text):
    texts = {"summary": text * 400, "description": text * 900}
    desk.open(*(alert(f"{index}{text * 200}", **texts) for index in range(1_000)))
    desk.tick()


def test_the_webhook_body_is_alertmanagers_version_4(desk, hook):
    chat = alert("chat", description="Why.", evidence={"value": 0.7, "rows": 900, "low": None})
    desk.open(chat)
    desk.tick()

    labels = {
        "alertname": "RocwatchDrift",
        "severity": "critical",
        "monitor": "fraud",
        "metric": "roc_auc",
        "level": "channel",
        "channel": "chat",
    }
    annotations = {
        "summary": chat.summary,
        "description": "Why.",
        "value": "0.7",
        "rows": "900",
        "runbook_url": f"{BASE}/runbook#roc_auc",
    }
    assert hook.bodies[0] == {
        "version": "4",
        "id": desk.notifications[0].id,
        "groupKey": '{}:{monitor="fraud"}',
        "truncatedAlerts": 0,
        "status": "firing",
        "receiver": "oncall",
        "groupLabels": {"monitor": "fraud"},
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": BASE,
        "alerts": [
            {
                "status": "firing",
                "labels": labels,
                "annotations": annotations,
                "startsAt": f"{chat.opened_at:%Y-%m-%dT%H:%M:%SZ}",
                "endsAt": "0001-01-01T00:00:00Z",
                "generatorURL": f"{BASE}/alerts/{chat.id}",
                "fingerprint": chat.fingerprint,
            }
        ],
    }


def test_a_full_webhook_body_counts_what_it_left_out_and_keeps_what_changed(desk, hook):
    chat = desk.open(alert("chat"))
    desk.tick()
    flood(desk, "x")
    desk.resolve(chat)
    desk.tick()

    request = hook.requests[-1]
    assert len(request.body) < 1_000_000
    assert len(request.json["alerts"]) + request.json["truncatedAlerts"] == 1_001
    assert request.json["alerts"][-1]["status"] == "resolved"


@pytest.mark.parametrize("text", ["x", "&", "😀"])
def test_slack_takes_a_thousand_alerts(desk, hook, text):
    desk.configure({"type": "slack", "url": hook.url})
    flood(desk, text)

    texts = [block["text"]["text"] for block in hook.bodies[0]["blocks"]]
    assert 2 < len(texts) <= 50
    assert max(map(len, texts)) <= 3_000
    assert len(hook.requests[0].body) < 12_000
    listed = sum("[critical]" in each for each in texts)
    assert listed
    assert f"{1_000 - listed} more left out" in texts[-1]


@pytest.mark.parametrize("text", ["x", "😀"])
def test_teams_takes_a_thousand_alerts(desk, hook, text):
    desk.configure({"type": "teams", "url": hook.url})
    flood(desk, text)

    (request,) = hook.requests
    body = request.json["attachments"][0]["content"]["body"]
    assert len(request.body) < 28_000
    assert len(body) > 2
    assert f"{1_000 - (len(body) - 2)} more left out" in body[-1]["inlines"][0]["text"]


def test_pagerduty_takes_a_thousand_alerts_as_one_event(desk, hook):
    desk.configure(pagerduty(hook))
    flood(desk, "é")

    (request,) = hook.requests
    payload = request.json["payload"]
    assert len(request.body) < 512_000
    assert len(payload["summary"].encode()) <= 1_024
    assert payload["summary"].endswith("(and 999 more)")
    details = payload["custom_details"]
    assert len(details["alerts"]) + details["alerts_left_out"] == 1_000


def test_slack_cannot_be_made_to_ping_by_a_slice_value(desk, hook):
    desk.configure({"type": "slack", "url": hook.url})
    chat = desk.open(alert("<!channel> & @here", description="<@U1>"))
    desk.tick()

    text = hook.requests[0].body.decode()
    links = {f"{BASE}/alerts/{chat.id}", f"{BASE}/runbook#roc_auc", f"{BASE}/monitor?name=fraud"}
    assert set(re.findall(r"<([^|>]*)", text)) == links
    assert "&lt;!channel&gt; &amp; @here" in text
    assert text.count('"type":"mrkdwn"') == text.count('"verbatim":true') > 0


def test_slack_shows_users_text_only_where_markup_is_not_read(desk, hook):
    desk.configure({"type": "slack", "url": hook.url}, monitors=["_web_"])
    desk.open(alert("_web_", monitor="_web_", description="*_web_*"))
    desk.tick(monitor="_web_")

    blocks = json.dumps(hook.bodies[0]["blocks"])
    shown = re.sub(r"<http[^|]*", "", blocks)
    assert re.findall(r'"type": "(\w+)", "text": "[^"]*_web_', shown) == ["plain_text"] * 2


def test_a_teams_card_has_buttons(desk, hook):
    desk.configure({"type": "teams", "url": hook.url})
    chat = desk.open(alert("chat"))
    desk.tick()

    actions = hook.bodies[0]["attachments"][0]["content"]["actions"]
    assert [(each["type"], each["url"].removeprefix(BASE)) for each in actions] == [
        ("Action.OpenUrl", path)
        for path in (f"/alerts/{chat.id}", "/runbook#roc_auc", "/monitor?name=fraud")
    ]


def test_teams_shows_a_slice_value_only_where_markdown_is_not_read(desk, hook):
    desk.configure({"type": "teams", "url": hook.url})
    chat = desk.open(alert("[click](x)"))
    desk.tick()

    text = json.dumps(hook.bodies[0])
    assert re.findall(r'"type": "(\w+)", "text": "[^"]*\[click', text) == ["TextRun"]
    assert f"{BASE}/alerts/{chat.id}" in text


def test_a_new_cause_opens_an_incident_and_an_echo_joins_one(desk, hook):
    desk.configure(pagerduty(hook))
    chat, web = alert("chat"), alert("web")
    quiet, loud = echo_of(chat), echo_of(chat, "app", quiet=False)
    steps = [
        (desk.open, [chat, quiet]),
        (desk.open, [web]),
        (desk.open, [loud]),
        (desk.resolve, [chat, quiet]),
        (desk.resolve, [web]),
        (desk.open, [alert("chat")]),
        (desk.resolve, [loud]),
    ]
    for change, alerts in steps:
        change(*alerts)
        desk.tick()

    opened = [("trigger", 0), ("trigger", 1), ("trigger", 0)]
    assert events(hook) == [*opened, ("resolve", 1), ("trigger", 2), ("resolve", 0)]
    assert {body["routing_key"] for body in hook.bodies} == {"k" * 32}
    assert desk.depths == {}


def test_an_untold_echo_that_outlives_its_cause_opens_an_incident(desk, hook):
    desk.configure(pagerduty(hook))
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.open(echo_of(chat))
    desk.tick()
    desk.resolve(chat)
    desk.tick()

    assert events(hook) == [("trigger", 0), ("trigger", 1), ("resolve", 0)]


def test_pagerduty_events_go_on_from_the_one_that_failed(desk, hook, advance):
    desk.configure(pagerduty(hook))
    hook.script(202, Reply(429))
    desk.open(alert("chat"), alert(metric="volume", severity="warning"))
    desk.tick()
    advance(minutes=1)
    desk.deliver()

    assert [body["payload"]["severity"] for body in hook.bodies] == ["critical", "warning"]


def test_a_receiver_whose_type_changes_is_told_afresh(desk, hook):
    desk.open(alert("chat"))
    desk.tick()
    desk.configure(pagerduty(hook))
    desk.tick()

    assert hook.bodies[-1]["event_action"] == "trigger"


def test_mending_a_wrong_type_leaves_no_incident_open(desk, hook):
    hook.script(400)
    chat = desk.open(alert("chat"))
    desk.tick()
    desk.configure(pagerduty(hook))
    desk.announce()
    desk.deliver(eager=True)
    desk.resolve(chat)
    desk.tick()

    assert events(hook) == [("trigger", 0), ("trigger", 0), ("resolve", 0)]
