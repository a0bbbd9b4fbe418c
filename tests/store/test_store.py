"""Migrations, leases and transactions, on both kinds of store."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from subprocess import run
from sys import executable

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from monitor.errors import InputError, LeaseLost
from monitor.store import migrate, schema
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.monitors import MonitorStatus, load_status, save_status
from tests.servers import wait_until


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres_url")


def test_migrations_make_exactly_the_schema(url):
    with Store(url) as store, store.read() as db:
        context = MigrationContext.configure(db, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.FORMAT


def test_processes_that_start_together_all_open_a_new_store(url):
    program = "import sys; from monitor.store.database import Store; Store(sys.argv[1])"
    with ThreadPoolExecutor(3) as pool:
        ended = list(
            pool.map(lambda _: run([executable, "-c", program, url], capture_output=True), range(3))
        )
    assert [each.stderr for each in ended] == [b""] * 3


@pytest.mark.parametrize(
    "level", ["repeatable read", pytest.param("serializable", marks=pytest.mark.slow)]
)
def test_first_starts_and_writers_that_meet_succeed_whatever_the_default_isolation(
    postgres_url, level
):
    url = sa.make_url(postgres_url)
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    program = """
import sys
from monitor.store.database import Store
from monitor.store.leases import Leases
with Store(sys.argv[1]) as store, Leases(store) as leases:
    for _ in range(20):
        with leases.hold("work"):
            pass"""
    waiters = sa.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    with engine.connect() as db, ThreadPoolExecutor(4) as pool:
        db.exec_driver_sql(
            f"ALTER DATABASE {url.database} SET default_transaction_isolation = '{level}'"
        )
        db.execute(sa.select(sa.func.pg_advisory_lock(migrate._LOCK_KEY)))
        command = [executable, "-c", program, postgres_url]
        starts = [pool.submit(run, command, capture_output=True) for _ in range(4)]
        try:
            wait_until(lambda: db.scalar(waiters) == 4)
        finally:
            db.execute(sa.select(sa.func.pg_advisory_unlock_all()))
    assert [each.result().stderr for each in starts] == [b""] * 4


def test_store_from_a_newer_release_is_refused_untouched(tmp_path):
    path = Path(tmp_path / "store.db")
    Store(f"sqlite:///{path}").close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    before = path.read_bytes()

    with pytest.raises(InputError, match="newer release"):
        Store(f"sqlite:///{path}")
    assert path.read_bytes() == before


def test_lease_has_one_holder_until_it_is_released(url):
    with Store(url) as store, Leases(store) as first, Leases(store) as second:
        with first.hold("work") as held, second.hold("work") as refused:
            assert (bool(held), refused) == (True, None)
        assert second.acquire("work")


def test_writer_that_was_paused_past_its_lease_cannot_commit(url):
    with Store(url) as store, Leases(store) as old, Leases(store) as new:
        paused = old.acquire("work")
        with store.write() as db:
            db.execute(sa.update(schema.leases).values(expires_epoch=0))
        assert new.acquire("work")

        with pytest.raises(LeaseLost), paused.write() as db:
            save_status(db, MonitorStatus("fraud", failures=1))
        with store.read() as db:
            assert load_status(db, "fraud").failures == 0


def test_window_is_stored_whole_or_not_at_all(site):
    site.add_weeks(4)
    site.run()
    site.add_week(0.5)
    with closing(sqlite3.connect(site.folder / "rocwatch.db")) as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON rocwatch_alerts "
            "BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        assert "full" in site.run(code=1).err
        assert len(site.overall()) == len(site.json("curves", "--level", "overall")) == 4
        db.execute("DROP TRIGGER full")

    site.run()
    assert len(site.overall()) == 5
    assert len(site.pages()) == 1
