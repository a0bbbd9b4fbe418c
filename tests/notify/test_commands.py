import json

import pytest
from typer.testing import CliRunner

from monitor.cli.notify import app
from monitor.errors import InputError, RocwatchError
from tests.notify.desk import alert, states
from tests.receiver import MockReceiver, Reply


def notify(desk, *arguments):
    command = [*arguments, "-c", str(desk.path)]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def test_every_type_of_receiver_gets_a_test_and_nothing_is_stored(desk, hook):
    kinds = ("webhook", "slack", "teams", "alertmanager")
    pagerduty = {"type": "pagerduty", "url": hook.url, "routing_key": "k" * 32}
    desk.configure(pagerduty, *({"name": kind, "type": kind, "url": hook.url} for kind in kinds))

    assert notify(desk, "test").count("accepted") == 5
    assert [b"test notification" in request.body for request in hook.requests] == [True] * 5
    assert desk.notifications == []


def test_a_test_that_does_not_arrive_fails(desk, hook):
    hook.default = 403
    with pytest.raises(RocwatchError, match="did not reach: oncall"):
        notify(desk, "test")


@pytest.mark.parametrize("command", ["test", "list", "retry"])
def test_an_unknown_receiver_is_refused_with_the_known_ones(desk, command):
    with pytest.raises(InputError, match="The config has: oncall"):
        notify(desk, command, "--receiver", "oncal")


def test_a_refusal_is_listed_and_sent_once_the_config_is_mended(desk, hook):
    with MockReceiver(default=Reply(410, "channel_is_archived")) as archived:
        desk.configure({"type": "slack", "url": archived.url})
        desk.open(alert("chat"))
        desk.tick()
        with pytest.raises(RocwatchError, match="oncall: HTTP 410 Gone: channel_is_archived"):
            notify(desk, "retry")
    (listed,) = json.loads(notify(desk, "list", "--format", "json"))
    assert (listed["status"], listed["summary"]) == ("refused", "fraud: 1 new")

    desk.configure({"url": hook.url})
    notify(desk, "retry")

    assert [(body["id"], states(body)) for body in hook.bodies] == [(listed["id"], ["firing chat"])]
    assert notify(desk, "list") == "No undelivered notifications.\n"
    assert "delivered" in notify(desk, "list", "--all")


def test_a_discarded_notification_is_never_sent_and_frees_those_behind_it(desk, hook):
    hook.script(500)
    for channel in ("chat", "web"):
        desk.open(alert(channel))
        desk.tick()
    first, second = desk.notifications
    assert first.id in notify(desk, "list")

    assert notify(desk, "discard", first.id) == "Notifications discarded: 1.\n"
    notify(desk, "retry")

    assert desk.statuses == ["discarded", "delivered"]
    assert [body["id"] for body in hook.bodies] == [second.id]


def test_discard_takes_all_of_one_receiver_and_nothing_on_a_slip(desk, hook):
    desk.configure({"url": hook.url}, {"name": "team", "url": hook.url})
    desk.open(alert("chat"))
    desk.announce()
    for arguments in ([], [desk.notifications[0].id, "msg_0"], ["--all", "-r", "taem"]):
        with pytest.raises(InputError):
            notify(desk, "discard", *arguments)
    notify(desk, "discard", "--all", "-r", "team")

    assert desk.statuses == ["waiting", "discarded"]


def test_an_attempt_that_was_under_way_does_not_undo_a_discard(desk, hook):
    def discard_meanwhile(_):
        notify(desk, "discard", "--all")
        return 500

    hook.default = discard_meanwhile
    desk.open(alert("chat"))
    desk.tick()

    assert desk.statuses == ["discarded"]
