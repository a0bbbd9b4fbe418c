"""A page that stays undelivered is an alert to the other receivers."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from monitor.notify.stuck import has_stuck_page
from monitor.pipeline.undelivered import report_undelivered
from monitor.store.alerts import open_alerts
from monitor.store.database import Store
from monitor.store.schema import outbox
from tests.notify.desk import alert
from tests.notify.test_commands import notify
from tests.receiver import MockReceiver
from tests.servers import wait_until
from tests.site import recent_monday


@pytest.fixture
def team(desk, hook):
    """A receiver of warnings, beside one that refuses everything."""
    hook.default = 400
    with MockReceiver() as team:
        warnings = {"name": "team", "url": team.url, "match": {"severity": "warning"}}
        desk.configure({"url": hook.url}, warnings)
        yield team


def grow_old(store):
    with store.write() as db:
        db.execute(sa.update(outbox).values(created_at=datetime.now(UTC) - timedelta(minutes=11)))


def is_stuck(desk):
    with desk.store.read() as db:
        return has_stuck_page(db, desk.config, datetime.now(UTC))


def follow(desk):
    grow_old(desk.store)
    report_undelivered(desk.config, desk.store)
    desk.deliver()


def heard(receiver):
    return [
        (each["status"], each["labels"]["metric"])
        for body in receiver.bodies
        for each in body["alerts"]
    ]


@pytest.mark.parametrize("desk", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("ending", ["delivered", "resolved", "discarded", "receiver removed"])
def test_the_others_hear_of_a_stuck_page_and_of_its_end(desk, hook, team, ending):
    chat = desk.open(alert("chat"))
    desk.tick()
    assert not is_stuck(desk)
    assert not report_undelivered(desk.config, desk.store)

    follow(desk)
    assert is_stuck(desk)
    annotations = team.bodies[0]["alerts"][0]["annotations"]
    assert annotations["summary"] == "A page has not reached oncall"
    assert "HTTP 400" in annotations["description"]

    if ending == "delivered":
        hook.default = 200
        desk.deliver(eager=True)
    elif ending == "resolved":
        desk.resolve(chat)
    elif ending == "discarded":
        notify(desk, "discard", "--all")
    else:
        desk.configure({"name": "team", "url": team.url, "match": {"severity": "warning"}})
    follow(desk)
    assert not is_stuck(desk)
    assert heard(team) == [("firing", "undelivered"), ("resolved", "undelivered")]
    assert not any(b"undelivered" in request.body for request in hook.requests)


def test_the_alert_does_not_feed_on_itself(desk, team):
    team.default = 400
    chat = desk.open(alert("chat"))
    desk.tick()
    for _ in range(3):
        follow(desk)
    assert len(desk.notifications) == 2

    desk.resolve(chat)
    follow(desk)
    with desk.store.read() as db:
        assert open_alerts(db) == []


@pytest.mark.parametrize("match", [{"severity": "critical"}, {"monitor": "churn"}])
def test_it_reaches_someone_even_if_no_match_asks_for_it(desk, hook, team, match):
    desk.configure({"url": hook.url}, {"name": "team", "url": team.url, "match": match})
    desk.open(alert("chat", severity="warning"))
    desk.tick()
    follow(desk)

    assert heard(team) == [("firing", "undelivered")]


@pytest.mark.parametrize("command", ["run", "serve"])
def test_the_commands_raise_it(site, team, command):
    site.start, site.receiver.default = recent_monday(5), 400
    site.config["receivers"] += [
        {"name": "team", "url": team.url, "match": {"metric": "undelivered"}}
    ]
    site.add_weeks(4)
    site.add_week(0.55)
    site.run(code=1)
    assert heard(team) == []
    with Store(f"sqlite:///{site.folder}/rocwatch.db") as store:
        grow_old(store)

    if command == "run":
        site.run(code=1)
    else:
        with site.serving():
            wait_until(lambda: team.bodies)
    assert heard(team) == [("firing", "undelivered")]
