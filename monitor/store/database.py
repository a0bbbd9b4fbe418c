"""Opening the store, and its transactions."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from monitor.domain.events import Author
from monitor.errors import StoreUnavailable
from monitor.redact import scrub
from monitor.source.urls import parse_url
from monitor.store.migrate import migrate
from monitor.store.rights import try_writing
from monitor.store.schema import monitors
from monitor.threads import note_progress


def json_text(value: Any) -> str:
    # Several times as fast as the standard library, which shows with thousands of slices.
    return to_json(value, ensure_ascii=True).decode()


_JSON: dict[str, Any] = {"json_serializer": json_text, "json_deserializer": from_json}


class Limits(NamedTuple):
    """The seconds that a transaction may spend on each thing."""

    lock: float = 25
    statement: float = 120
    idle: float = 3_600
    """Between statements, as when an export's reader is slow."""


_READ = Limits()
# A writer that is paused inside a transaction must lose its row locks before its lease runs out,
# and before those who wait for them give up.
_WRITE = Limits(idle=20)
_MIGRATION = Limits(lock=6 * 3_600, statement=6 * 3_600)
_KEYS_A_QUERY = 5_000
_ANSWER_SECONDS = 10.0
"""How much longer than the server's own limit its answer is waited for."""

Transaction = sa.Connection
"""What `Store.read` and `Store.write` give. Outside the store it is only handed to queries."""


class Store:
    """A SQLite or PostgreSQL store, migrated to this release's format. Threads may share it."""

    def __init__(self, url: str, lazy: bool = False, durable: bool = True) -> None:
        """`lazy` leaves connecting and migrating to the first transaction.

        A SQLite store that is not `durable` does not wait for the disk, so a power cut may ruin it.
        """
        parsed = parse_url(url, "store")
        self._sqlite = parsed.get_backend_name() == "sqlite"
        self._engine = (
            _sqlite_engine(parsed, durable) if self._sqlite else _postgresql_engine(parsed)
        )
        self._migrated = False
        self._migrating = threading.Lock()
        self._writing = threading.Lock()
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

    @contextmanager
    def write(self, author: Author | None = None) -> Iterator[Transaction]:
        """A transaction that commits whole or not at all. Work under a lease uses `Lease.write`.

        What it changes goes in the record under `author`, by default rocwatch itself.
        """
        self._migrate()
        with self._transaction(writes=True) as db:
            yield db.execution_options(author=author)

    def ping(self) -> None:
        """Raise unless a table can be read."""
        with self.read() as db:
            db.execute(sa.select(monitors.c.name).limit(1)).all()

    def check_writable(self) -> None:
        """Raise unless every table could be written now, waiting as a write would."""
        with self.write() as db:
            try_writing(db)

    def probe(self) -> bool:
        """The same check, but it migrates nothing and creates no file.

        It says whether the store has this release's format.
        """
        if self._sqlite and not (path := Path(self._engine.url.database or "")).exists():
            if not os.access(path.parent, os.W_OK):
                raise StoreUnavailable(
                    f"The store cannot be created: {path.parent} is not a writable folder."
                )
            return False
        with self._transaction(writes=True) as db:
            return try_writing(db)

    def _migrate(self) -> None:
        if not self._migrated:
            with _locked(self._migrating, _READ.lock, "The store is still being opened."):
                write = partial(self._transaction, True, _MIGRATION)
                migrate(partial(self._transaction, False), write)
                self._migrated = True

    @contextmanager
    def _transaction(self, writes: bool, limits: Limits | None = None) -> Iterator[sa.Connection]:
        limits = limits or (_WRITE if writes else _READ)
        begun = _begun_on_sqlite if self._sqlite else _begun_on_postgresql
        # SQLite's writers poll for its lock, so among many threads one could miss it every time.
        turn = _locked(self._writing, limits.lock, "The store is locked by another writer.")
        try:
            with (
                turn if self._sqlite and writes else nullcontext(),
                self._engine.connect() as connection,
                begun(connection, writes, limits),
            ):
                yield connection
                connection.commit()
            note_progress()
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


def insert_rows(db: sa.Connection, table: sa.Table, **columns: Iterable[Any]) -> None:
    """Straight through the driver, which is far faster for thousands. JSON must be text already."""
    names = ", ".join(map(db.dialect.identifier_preparer.quote, columns))
    marks = ", ".join(["?" if db.dialect.name == "sqlite" else "%s"] * len(columns))
    if rows := list(zip(*columns.values(), strict=True)):
        db.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", rows)


def batches(keys: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """In runs short enough for one IN clause."""
    return (keys[start : start + _KEYS_A_QUERY] for start in range(0, len(keys), _KEYS_A_QUERY))


def insert(db: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that takes ON CONFLICT clauses, which both kinds of store spell alike."""
    return import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)


@contextmanager
def _locked(lock: "threading.Lock", seconds: float, fault: str) -> Iterator[None]:
    if not lock.acquire(timeout=seconds):
        raise StoreUnavailable(fault)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _begun_on_sqlite(db: sa.Connection, writes: bool, limits: Limits) -> Iterator[None]:
    db.exec_driver_sql(f"PRAGMA busy_timeout = {limits.lock * 1_000:.0f}")
    # Taking the write lock first makes a second writer wait instead of failing.
    db.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
    yield


@contextmanager
def _begun_on_postgresql(db: sa.Connection, writes: bool, limits: Limits) -> Iterator[None]:
    # Whatever the server's default, a writer that has waited for a lock must see what was done
    # under it.
    db.execution_options(isolation_level="READ COMMITTED" if writes else "REPEATABLE READ")
    db.exec_driver_sql(
        f"SET LOCAL lock_timeout = {limits.lock * 1_000:.0f}; "
        f"SET LOCAL statement_timeout = {limits.statement * 1_000:.0f}; "
        f"SET LOCAL idle_in_transaction_session_timeout = {limits.idle * 1_000:.0f}"
    )
    driver: Any = db.connection.driver_connection
    driver.patience = limits.statement + _ANSWER_SECONDS
    try:
        yield
    finally:
        driver.patience = _ANSWER_SECONDS


def _sqlite_engine(url: sa.URL, durable: bool) -> sa.Engine:
    engine = sa.create_engine(
        url, connect_args={"timeout": _READ.lock, "isolation_level": None}, **_JSON
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        if not durable:
            connection.execute("PRAGMA synchronous = OFF")
        # WAL lets pages be read during a write. Setting it rewrites the file's header, so it
        # is done only to a new file: a store from a newer release must stay untouched.
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            # With the usual 4 KB, a page would often hold one curve and stay a third empty.
            connection.execute("PRAGMA page_size = 8192")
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
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query)),
        # Prepared statements break behind PgBouncer.
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        **_JSON,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_: object, __: object, arguments: list[Any], options: dict[str, Any]) -> Any:
        # psycopg is slow to import, and a SQLite store does not need it.
        from monitor.store.postgresql import Connection

        connection = Connection.connect(*arguments, **options)
        connection.patience = _ANSWER_SECONDS
        return connection

    return engine
