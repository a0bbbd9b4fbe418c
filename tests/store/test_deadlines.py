"""No wait on the store lasts for ever, but for a migration's."""

import threading
import time

import pytest
import sqlalchemy as sa
from alembic import command

from monitor.errors import StoreUnavailable
from monitor.store import database, schema
from monitor.store.database import Limits, Store
from monitor.store.leases import Leases
from tests.servers import Relay, wait_until


@pytest.fixture
def impatient(monkeypatch):
    """Call it to shorten every limit but the migration's."""

    def shorten():
        for name in ("_READ", "_WRITE"):
            monkeypatch.setattr(database, name, Limits(lock=0.1, statement=0.3))
        monkeypatch.setattr(database, "_ANSWER_SECONDS", 0.5)

    return shorten


def test_a_lock_on_any_one_table_fails_the_check_until_it_is_gone(postgres_url, impatient):
    with Store(postgres_url) as store:
        impatient()
        with store.write() as db:
            db.exec_driver_sql(f"LOCK {schema.outbox.name} IN SHARE MODE")
            store.ping()
            with pytest.raises(StoreUnavailable, match="lock timeout"):
                store.check_writable()
        store.check_writable()


def test_a_locked_sqlite_store_fails_other_threads_and_other_processes(tmp_path, impatient):
    url = f"sqlite:///{tmp_path}/store.db"
    with Store(url) as store, Store(url) as other:
        impatient()
        with store.write():
            for each in (store, other):
                with pytest.raises(StoreUnavailable, match="locked"):
                    each.check_writable()
        other.check_writable()


def test_a_statement_that_runs_on_is_ended(postgres_url, impatient):
    with Store(postgres_url) as store:
        impatient()
        with pytest.raises(StoreUnavailable, match="statement timeout"), store.read() as db:
            db.execute(sa.select(sa.func.pg_sleep(600)))


def test_a_frozen_connection_is_closed_and_replaced(postgres_url, impatient):
    with Relay(postgres_url) as relay, Store(relay.url) as store:
        impatient()
        with pytest.raises(StoreUnavailable, match="no answer"), store.write() as db:
            relay.frozen = True
            db.execute(sa.select(1))
        wait_until(lambda: not relay.clients)

        relay.frozen = False
        store.ping()
        # Now it freezes while it lies in the pool.
        relay.stalled |= relay.clients
        store.check_writable()
        wait_until(lambda: not relay.stalled)


def test_a_migration_may_outlast_the_limits(postgres_url, impatient, monkeypatch):
    upgrade = command.upgrade

    def slowly(config, revision):
        config.attributes["connection"].execute(sa.select(sa.func.pg_sleep(1.2)))
        upgrade(config, revision)

    monkeypatch.setattr(command, "upgrade", slowly)
    impatient()
    with Store(postgres_url) as store:
        assert store.probe()


def test_a_claim_that_hangs_holds_up_no_other(postgres_url):
    waiting = sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with Store(postgres_url) as store, Leases(store) as leases:
        hung = threading.Thread(target=leases.acquire, args=["a"])
        with store.write() as db:
            row = {"name": "a", "holder": "elsewhere 1 x", "expires_epoch": time.time() + 600}
            db.execute(sa.insert(schema.leases).values(row))
            hung.start()
            wait_until(lambda: db.scalar(waiting))
            assert leases.acquire("b")
        hung.join()
