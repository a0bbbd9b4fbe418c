"""Reads that stall, and servers that allow few connections or little idleness."""

import gc
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from monitor.errors import SourceUnavailable
from monitor.source.collector import Collector
from monitor.source.sql import memory, packed, session
from monitor.source.sql import source as sql
from monitor.source.sql.dialects import mysql
from monitor.source.sql.dialects.base import Dialect
from tests.servers import PgBouncer, Relay, wait_until
from tests.source.tables import WEEK, rows_in, source_at
from tests.source.test_faults import fill

pytestmark = pytest.mark.slow

ROWS = 20_000
TIGHT = {"memory_limit": 24 * ROWS, "timeout": "20s"}
AS_TEXT = {"query": "SELECT at, score::text AS score, label FROM predictions"}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(session, "STOP_SECONDS", 0.2)
    monkeypatch.setattr(memory, "_STALL_SECONDS", 0.3)
    monkeypatch.setattr(packed, "_SMALL_PLAN", 0)


def is_reading():
    return any(thread.name == "source" for thread in threading.enumerate())


def read(url, **settings):
    with source_at(url, source=settings) as source:
        return rows_in(source.read(WEEK))


@pytest.mark.parametrize("stall_after", [600, 60_000], ids=["first queries", "rows"])
@pytest.mark.parametrize("database", ["postgres", "postgres-portable", "mariadb"], indirect=True)
def test_a_stalled_read_leaves_no_thread_connection_or_lock(database, stall_after):
    fill(database, ROWS)
    with Relay(database.url, stall_after) as relay:
        with pytest.raises(SourceUnavailable, match=r"source\.timeout"):
            read(relay.url, timeout="0.5s")
        wait_until(lambda: not relay.clients and not is_reading(), 10)
        database.execute("ALTER TABLE predictions ADD note TEXT")


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mariadb"], indirect=True)
def test_a_read_that_waits_for_a_lock_ends_while_the_lock_stays(database):
    fill(database, 1)
    locks = {"sqlite": "BEGIN EXCLUSIVE", "mysql": "LOCK TABLES predictions WRITE"}
    with database.engine.connect() as db:
        db.exec_driver_sql(locks.get(database.name, "LOCK predictions"))
        with pytest.raises(SourceUnavailable, match=r"source\.timeout"):
            read(database.url, timeout="0.2s")
        wait_until(lambda: not is_reading(), 10)


def test_a_mysql_server_that_never_greets_is_hung_up_on(monkeypatch):
    monkeypatch.setattr(mysql, "CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        with pytest.raises(SourceUnavailable, match="timed out"):
            read(f"mysql://127.0.0.1:{silent.getsockname()[1]}/risk")
        wait_until(lambda: not is_reading(), 10)


def test_a_mysql_query_may_take_longer_than_the_greeting(maria, monkeypatch):
    monkeypatch.setattr(mysql, "CONNECT_SECONDS", 0.3)
    fill(maria, 1)
    assert read(maria.url, query="SELECT * FROM predictions WHERE SLEEP(0.4 * label) = 0") == 1


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_a_pool_of_one_serves_every_reader(pg, mode):
    fill(pg, ROWS)
    with PgBouncer(pg.url, mode) as pool:
        for settings in (TIGHT, TIGHT | AS_TEXT, {"mode": "pushdown"}):
            assert read(pool.url(), **settings) == read(pg.url, **settings)
        wait_until(lambda: not is_reading(), 10)


def test_reads_take_turns_on_an_account_with_one_connection(pg, maria):
    fill(pg, ROWS)
    fill(maria, ROWS)
    pg.execute("CREATE ROLE one LOGIN CONNECTION LIMIT 1", "GRANT SELECT ON predictions TO one")
    maria.execute(
        "CREATE USER one@localhost WITH MAX_USER_CONNECTIONS 1",
        "GRANT SELECT ON predictions TO one@localhost",
    )
    with ThreadPoolExecutor(4) as pool:
        reads = [
            pool.submit(read, str(sa.make_url(database.url).set(username="one")), **settings)
            for database, settings in [(pg, TIGHT | AS_TEXT), (maria, TIGHT)] * 2
        ]
    assert [each.result() for each in reads] == [ROWS] * 4


def test_halves_that_end_far_apart_outlast_the_idle_limit(pg, monkeypatch):
    fill(pg, ROWS)
    pg.execute(
        "CREATE ROLE brisk LOGIN",
        "GRANT SELECT ON predictions TO brisk",
        "ALTER ROLE brisk SET idle_in_transaction_session_timeout = '1s'",
    )
    binary_rows, connections = packed._binary_rows, []

    def second_is_slow(connection, statement):
        connections.append(connection)
        wait_until(lambda: len(connections) == 2)
        if connection is connections[1]:
            connection.execute(sa.select(sa.func.pg_sleep(2.5)))
        return binary_rows(connection, statement)

    monkeypatch.setattr(packed, "_binary_rows", second_is_slow)
    assert read(str(sa.make_url(pg.url).set(username="brisk"))) == ROWS


def test_a_pause_outlasts_the_idle_limit_of_mariadb(maria, monkeypatch):
    fill(maria, 10)
    read_exact = sql._read_exact
    monkeypatch.setattr(sql, "_read_exact", lambda scan: time.sleep(1.3) or read_exact(scan))
    maria.execute("SET GLOBAL wait_timeout = 1, GLOBAL idle_transaction_timeout = 1")
    try:
        assert read(maria.url) == 10
    finally:
        maria.execute("SET GLOBAL wait_timeout = DEFAULT, GLOBAL idle_transaction_timeout = 0")


def test_many_reads_all_finish_within_twice_one_limit(pg, monkeypatch):
    fill(pg, ROWS)
    monkeypatch.setattr(memory, "_STALL_SECONDS", 20)
    monkeypatch.setattr(Dialect, "chunk_rows", 500)
    gc.collect()
    totals, grow_to = [], memory.Claim.grow_to

    def noting(claim, *arguments):
        grow_to(claim, *arguments)
        with memory._changed:
            totals.append(sum(each.size for each in memory._claims))

    monkeypatch.setattr(memory.Claim, "grow_to", noting)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: read(pg.url, **TIGHT, **AS_TEXT), range(8))) == [ROWS] * 8
    assert TIGHT["memory_limit"] < max(totals) <= 2 * TIGHT["memory_limit"]


def test_stalled_reads_give_up_their_memory_to_one_that_needs_it(pg):
    fill(pg, ROWS)
    gc.collect()
    settings = TIGHT | AS_TEXT | {"timeout": "10m"}
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(2))
        relay = stack.enter_context(Relay(pg.url, stall_after=350_000))
        hung = []
        for count in (1, 2):
            hung.append(pool.submit(read, relay.url, **settings))
            wait_until(lambda: len(relay.stalled) == count)  # noqa: B023
        # Its own rows stay claimed, as while they are measured.
        assert rows_in(stack.enter_context(pg.source(source=TIGHT)).read(WEEK)) == ROWS
        stopped = wait_until(lambda: [each for each in hung if each.done()])
        assert "needed this read's memory" in str(stopped[0].exception())


def test_the_error_of_a_failed_read_does_not_hold_its_rows(pg):
    def collectors():
        gc.collect()
        return sum(type(each) is Collector for each in gc.get_objects())

    fill(pg, ROWS)
    before = collectors()
    with Relay(pg.url, stall_after=200_000) as relay, pytest.raises(SourceUnavailable) as kept:
        read(relay.url, **AS_TEXT, timeout="0.5s")
    wait_until(lambda: not is_reading())
    assert kept.value
    assert collectors() <= before
