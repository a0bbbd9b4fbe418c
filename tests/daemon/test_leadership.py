"""Which daemon works on which monitor."""

import pytest
import sqlalchemy as sa

from monitor.server import leadership
from monitor.server.leadership import Leadership
from monitor.store import schema
from monitor.store.database import Store
from monitor.store.leases import Leases
from tests.servers import wait_until


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/store.db") as opened:
        yield opened


@pytest.fixture
def rivals(store):
    with Leases(store) as first, Leases(store) as second:
        yield Leadership(first), Leadership(second)


def led(daemon, monitors):
    daemon.renew(list(monitors))
    return "".join(sorted(daemon.monitors))


def test_a_standby_takes_nothing_until_it_can_take_all(rivals):
    old, new = rivals
    assert (led(old, "bc"), led(new, "abcd")) == ("bc", "")
    assert (led(old, "e"), led(new, "abcd")) == ("e", "abcd")


def test_a_leader_keeps_its_monitors_when_a_reload_adds_anothers(rivals):
    first, second = rivals
    assert (led(first, "a"), led(second, "b")) == ("a", "b")
    assert led(first, "abc") == "ac"
    assert (led(second, "d"), led(first, "abc")) == ("d", "abc")


def test_a_monitor_that_nobody_leads_is_taken_by_a_standby_in_the_end(rivals, monkeypatch):
    first, second = rivals
    assert (led(first, "ab"), led(second, "bc")) == ("ab", "")
    monkeypatch.setattr(leadership, "_ORPHAN_SECONDS", 0)
    assert led(second, "bc") == "c"


def test_a_leader_that_stops_ticking_is_replaced_though_its_process_lives(store, monkeypatch):
    monkeypatch.setattr("monitor.store.leases.LIFETIME_SECONDS", 0.3)
    with Leases(store) as first, Leases(store) as second:
        stuck, standby = Leadership(first), Leadership(second)
        assert led(stuck, "ab") == "ab"
        wait_until(lambda: led(standby, "ab") == "ab", 10)


def test_a_leader_that_has_lost_one_monitor_gives_up_the_rest(store, rivals):
    old, new = rivals
    led(old, "ab")
    with store.write() as db:
        db.execute(sa.delete(schema.leases).where(schema.leases.c.name == "leader:b"))
    assert (led(new, "b"), led(old, "ab"), led(new, "ab")) == ("b", "", "ab")
