"""`check` finds a store that cannot be written, and changes none."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from monitor.errors import StoreUnavailable
from monitor.store.database import Store
from monitor.store.schema import outbox
from tests.servers import require


@pytest.fixture
def check(site):
    site.add_weeks(2, rows=200)
    return lambda code: site.command("check", "--as-of", site.as_of(), code=code).err


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.mark.parametrize("is_new", [True, False])
def test_a_read_only_postgresql_store_fails(site, check, postgres_url, is_new):
    site.config["store"] = postgres_url
    if not is_new:
        site.run()
    tables = "SELECT count(*) FROM pg_tables"
    before = execute(postgres_url, tables)
    check(0)
    assert execute(postgres_url, tables) == before

    name = sa.make_url(postgres_url).database
    execute(postgres_url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    assert "read-only" in check(1)


def test_each_missing_grant_is_named(site, check, postgres_url):
    site.config["store"] = postgres_url
    site.run()
    role = f"guest_{sa.make_url(postgres_url).database}"
    execute(postgres_url, f"CREATE ROLE {role} LOGIN")
    site.config["store"] = postgres_url.replace("postgres@", f"{role}@")
    for grant, fault in [
        ("SELECT ON ALL TABLES", "permission denied"),
        ("INSERT, UPDATE, DELETE ON ALL TABLES", "sequence"),
        ("USAGE ON ALL SEQUENCES", None),
    ]:
        execute(postgres_url, f"GRANT {grant} IN SCHEMA public TO {role}")
        assert fault in check(1) if fault else check(0) == ""


@pytest.mark.parametrize("fault", ["read-only", "permission denied"])
def test_the_daemons_check_finds_the_same_faults(postgres_url, fault):
    Store(postgres_url).close()
    role = f"guest_{sa.make_url(postgres_url).database}"
    execute(postgres_url, f"CREATE ROLE {role} LOGIN")
    for kind in ("TABLES", "SEQUENCES"):
        execute(postgres_url, f"GRANT ALL ON ALL {kind} IN SCHEMA public TO {role}")
    if fault == "read-only":
        execute(postgres_url, f"ALTER ROLE {role} SET default_transaction_read_only = on")
    else:
        execute(postgres_url, f"REVOKE INSERT ON {outbox.name} FROM {role}")

    store = Store(postgres_url.replace("postgres@", f"{role}@"))
    with store, pytest.raises(StoreUnavailable, match=fault):
        store.check_writable()


def test_a_sqlite_store_is_left_as_it_was(site, check):
    path = site.folder / "rocwatch.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE other (id)")
    for _ in ("before its tables exist", "after"):
        before = path.read_bytes()
        check(0)
        assert path.read_bytes() == before
        site.run()


@pytest.mark.parametrize("locked", ["store", "store/s.db"])
def test_a_sqlite_store_that_cannot_be_written_fails(site, check, locked):
    (site.folder / "store").mkdir()
    site.config["store"] = "sqlite:///store/s.db"
    site.run()
    (site.folder / locked).chmod(0o555)
    command = [sys.executable, "-m", "monitor", "check", "-c", site.write_config()]
    if os.geteuid() == 0:
        # Root ignores a file's mode unless it gives that up.
        command = [require("setpriv"), "--bounding-set=-dac_override", *command]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 1
    assert "error: store:" in done.stderr
