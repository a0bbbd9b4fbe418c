"""What each receiver has been sent of each monitor, and what its type keeps between sends."""

from collections.abc import Collection
from typing import Any
from zlib import crc32

import sqlalchemy as sa

from monitor.store.database import upsert
from monitor.store.schema import announced

NO_MONITOR = ""
"""No monitor has an empty name, so this one is free for the state of a receiver as a whole."""


def lock_logs(db: sa.Connection, monitor: str) -> None:
    """Until the commit, keep other transactions from announcing the same change."""
    # SQLite has one writer at a time as it is.
    if db.dialect.name == "postgresql":
        key = sa.literal(crc32(f"{announced.name} {monitor}".encode()), sa.BigInteger)
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))


def logs_of_monitor(db: sa.Connection, monitor: str) -> dict[str, Any]:
    """By receiver."""
    query = sa.select(announced.c.receiver, announced.c.state).where(announced.c.monitor == monitor)
    return {row.receiver: row.state for row in db.execute(query)}


def logs_of_receiver(db: sa.Connection, monitors: Collection[str], receiver: str) -> dict[str, Any]:
    """By monitor."""
    query = sa.select(announced).where(
        announced.c.receiver == receiver, announced.c.monitor.in_(monitors)
    )
    return {row.monitor: row.state for row in db.execute(query)}


def save_log(db: sa.Connection, receiver: str, monitor: str, state: dict[str, Any]) -> None:
    upsert(db, announced, [{"receiver": receiver, "monitor": monitor, "state": state}])


def load_receiver_state(db: sa.Connection, receiver: str) -> Any:
    """Configs whose receivers have the same name share it. It is empty at first."""
    return logs_of_monitor(db, NO_MONITOR).get(receiver, {})


def save_receiver_state(db: sa.Connection, receiver: str, state: dict[str, Any]) -> None:
    save_log(db, receiver, NO_MONITOR, state)
