"""Expiring leases, so that each piece of work has one writer at a time."""

import logging
import os
import socket
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from monitor.errors import LeaseLost, StoreUnavailable
from monitor.store.database import Store, insert
from monitor.store.migrate import check_format
from monitor.store.schema import leases

LIFETIME_SECONDS = 30.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lease:
    store: Store
    name: str
    holder: str

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that commits only if nobody has taken the lease over."""
        with self.store.write() as db:
            yield db
            # The update locks the row, so a takeover cannot slip in before the commit.
            if not _renew(db, [self.holder]):
                raise LeaseLost(f"Another rocwatch process has taken over {self.name}.")


class Leases:
    """One process's leases. A thread renews them until they are released."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._held: dict[str, Lease] = {}
        self._owner = f"{socket.gethostname()} {os.getpid()} {uuid4().hex}"
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._renewer = threading.Thread(target=self._keep_alive, name="leases", daemon=True)
        self._renewer.start()

    def __enter__(self) -> "Leases":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release every lease, and take no more."""
        self._closed.set()
        for lease in list(self._held.values()):
            self.release(lease)

    @contextmanager
    def hold(self, name: str, wait_seconds: float = 0) -> Iterator[Lease | None]:
        """The lease for the length of the block, or None if it stays taken for the whole wait."""
        deadline = time.monotonic() + wait_seconds
        lease = self.acquire(name)
        if lease is None and wait_seconds:
            log.info("Waiting for another rocwatch process to finish with %s", name)
        while lease is None and time.monotonic() < deadline:
            time.sleep(0.2)
            lease = self.acquire(name)
        try:
            yield lease
        finally:
            if lease:
                self.release(lease)

    def acquire(self, name: str) -> Lease | None:
        """Take the lease if it is free, has expired, or belongs to a process known to be dead."""
        lease = Lease(self.store, name, f"{self._owner}-{uuid4().hex}")
        with self._lock:
            if name in self._held or self._closed.is_set() or not self._claim(lease):
                return None
            self._held[name] = lease
        return lease

    def acquire_all(self, names: Collection[str]) -> list[Lease]:
        """Every one of them, or none. In order, so that of two rivals one gets them all."""
        taken: list[Lease] = []
        try:
            for name in sorted(names):
                if not (lease := self._held.get(name) or self.acquire(name)):
                    break
                taken.append(lease)
        finally:
            if len(taken) < len(names):
                while taken:
                    self.release(taken.pop())
        return taken

    def are_kept(self, held: Sequence[Lease]) -> bool:
        """Renews them, and says whether nobody has taken any of them over."""
        if not held:
            return True
        with self.store.write() as db:
            return _renew(db, [lease.holder for lease in held]) == len(held)

    def _claim(self, lease: Lease) -> bool:
        name = lease.name
        with self.store.write() as db:
            # In a rolling upgrade, an old instance must stop writing once the format has moved on.
            check_format(db)
            holder = db.scalar(sa.select(leases.c.holder).where(leases.c.name == name))
            free = leases.c.expires_epoch < _clock(db)
            # One of our own is left over from a release that the store failed to record.
            if holder and (holder.startswith(self._owner) or _is_dead(holder)):
                free |= leases.c.holder == holder
            claim = {"holder": lease.holder, "expires_epoch": _clock(db) + LIFETIME_SECONDS}
            taken = db.scalar(
                insert(db, leases)
                .values(name=name, **claim)
                .on_conflict_do_update(index_elements=["name"], set_=claim, where=free)
                .returning(leases.c.name)
            )
        return taken is not None

    def release(self, lease: Lease) -> None:
        self._held.pop(lease.name, None)
        # If the store is down, the lease runs out by itself.
        with suppress(StoreUnavailable), self.store.write() as db:
            db.execute(sa.delete(leases).where(leases.c.holder == lease.holder))

    def _keep_alive(self) -> None:
        while not self._closed.wait(LIFETIME_SECONDS / 5):
            if holders := [lease.holder for lease in list(self._held.values())]:
                with suppress(StoreUnavailable), self.store.write() as db:
                    _renew(db, holders)


def is_held(db: sa.Connection, name: str) -> bool:
    live = sa.select(leases.c.holder).where(
        leases.c.name == name, leases.c.expires_epoch >= _clock(db)
    )
    holder = db.scalar(live)
    return holder is not None and not _is_dead(holder)


def _renew(db: sa.Connection, holders: list[str]) -> int:
    renewal = sa.update(leases).where(leases.c.holder.in_(holders))
    return db.execute(renewal.values(expires_epoch=_clock(db) + LIFETIME_SECONDS)).rowcount


def _clock(db: sa.Connection) -> sa.ColumnElement[Any]:
    """Unix time by the database's clock, which all instances share."""
    if db.dialect.name == "sqlite":
        return sa.literal(time.time())
    return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def _is_dead(holder: str) -> bool:
    """Saves the wait after a crash on this host. A wrong guess is safe: commits check the lease."""
    host, pid, _ = holder.rsplit(" ", 2)
    if host != socket.gethostname() or os.name != "posix":
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
