"""Opening the store, and its transactions."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from monitor.errors import StoreUnavailable
from monitor.redact import scrub
from monitor.source.urls import parse_url
from monitor.store.migrate import check_format, migrate
from monitor.store.rights import try_writing
from monitor.store.schema import FORMAT, monitors

# A writer that is paused inside a transaction must lose its row locks before its lease runs out.
_IDLE_LIMIT = sa.text("SET LOCAL idle_in_transaction_session_timeout = '20s'")
# Several times as fast as the standard library, which shows with thousands of slices.
_JSON: dict[str, Any] = {
    "json_serializer": lambda value: to_json(value, ensure_ascii=True).decode(),
    "json_deserializer": from_json,
}

Transaction = sa.Connection
"""What `Store.read` and `Store.write` give. Outside the store it is only handed to queries."""


class Store:
    """A SQLite or PostgreSQL store, migrated to this release's format. Threads may share it."""

    def __init__(self, url: str, lazy: bool = False) -> None:
        """`lazy` leaves connecting and migrating to the first transaction."""
        parsed = parse_url(url, "store")
        self._sqlite = parsed.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(parsed) if self._sqlite else _postgresql_engine(parsed)
        self._migrated = False
        self._migrating = threading.Lock()
        try:
            if not lazy:
                self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self) -> AbstractContextManager[Transaction]:
        """A transaction in which every query sees the same moment."""
        self._migrate()
        return self._transaction(writes=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """A transaction that commits whole or not at all. Work under a lease uses `Lease.write`."""
        self._migrate()
        return self._transaction(writes=True)

    def ping(self) -> None:
        """Raise unless a table can be read."""
        with self.read() as db:
            db.execute(sa.select(monitors.c.name).limit(1)).all()

    def probe(self) -> bool:
        """Raise unless the store can be written, and say whether it has this release's format.

        It changes nothing, and creates no file.
        """
        if self._sqlite and not (path := Path(self._engine.url.database or "")).exists():
            if not os.access(path.parent, os.W_OK):
                raise StoreUnavailable(
                    f"The store cannot be created: {path.parent} is not a writable folder."
                )
            return False
        with self._transaction(writes=False) as db:
            is_current = check_format(db) == FORMAT
        with self._transaction(writes=True) as db:
            try_writing(db, needs_migrating=not is_current)
        return is_current

    def _migrate(self) -> None:
        if not self._migrated:
            with self._migrating:
                migrate(partial(self._transaction, False), partial(self._transaction, True))
                self._migrated = True

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                if self._sqlite:
                    # Taking the write lock first makes a second writer wait instead of failing.
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                elif writes:
                    connection.execute(_IDLE_LIMIT)
                else:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = " ".join(scrub(str(getattr(error, "orig", error))).split())
            place = self._engine.url.database
            raise StoreUnavailable(f"The store {place} failed: {cause}") from None


def upsert(db: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows, replacing any that have the same primary key."""
    if rows:
        statement = insert(db, table)
        changes = {name: statement.excluded[name] for name in rows[0]}
        db.execute(
            statement.on_conflict_do_update(index_elements=table.primary_key, set_=changes), rows
        )


def insert(db: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that takes ON CONFLICT clauses, which both kinds of store spell alike."""
    return import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": 20, "isolation_level": None}, **_JSON)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        # WAL lets pages be read during a write. Setting it rewrites the file's header, so it
        # is done only to a new file: a store from a newer release must stay untouched.
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            connection.execute("PRAGMA journal_mode = WAL")

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    # The keepalives and timeouts turn a server that has vanished into an error within a minute.
    defaults = {
        "application_name": "rocwatch",
        "connect_timeout": "5",
        "keepalives_idle": "15",
        "keepalives_interval": "5",
        "keepalives_count": "3",
        "tcp_user_timeout": "30000",
    }
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query)),
        # Prepared statements break behind PgBouncer.
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        **_JSON,
    )
