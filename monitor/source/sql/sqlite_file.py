"""Opens a SQLite file for reading, even one in WAL mode in a folder that cannot be written."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from monitor.source.protocol import Changed

LOCK_SECONDS = 30
# Longer than a tick of the file system's clock, within which two writes would look like one.
_TICK_SECONDS = 0.02
_NO_LOG = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_ADVICE = "Let rocwatch write to its folder, or have the writer keep a connection open."


class Opened(sqlite3.Connection):
    file: Path
    inode: int | None
    """From just before the file was opened."""

    def is_still_in_place(self) -> bool:
        """Whether the path has not been given to another file since."""
        return self.inode is not None and _inode(self.file) == self.inode


class Unlocked(Opened):
    """Reads the main file alone, which holds every row as long as there is no log."""

    stamp: tuple[int, ...]

    def confirm(self) -> None:
        if _stamp(self.file) != self.stamp:
            raise Changed(f"{self.file} was written to during each try to read it. {_ADVICE}")


def connect(file: Path) -> sqlite3.Connection:
    uri = f"{file.as_uri()}?mode=ro"
    inode = _inode(file)
    locked = sqlite3.connect(uri, 0, uri=True, check_same_thread=False, factory=Opened)
    locked.file, locked.inode = file, inode
    try:
        locked.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        # Even a reader must make the log and its index, if no writer has them open.
        if error.sqlite_errorcode & 0xFF in _NO_LOG:
            locked.close()
            return _unlocked(file.resolve(), uri)
    locked.execute(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1_000}")
    return locked


def _unlocked(file: Path, uri: str) -> Unlocked:
    stamp = _stamp(file)
    time.sleep(_TICK_SECONDS)
    for log in (Path(f"{file}-wal"), Path(f"{file}-journal")):
        if log.exists() and log.stat().st_size:
            raise Changed(f"{log} holds changes that SQLite cannot read from here. {_ADVICE}")
    connection = sqlite3.connect(
        f"{uri}&immutable=1", uri=True, check_same_thread=False, factory=Unlocked
    )
    connection.file, connection.inode, connection.stamp = file, stamp[0], stamp
    return connection


def _inode(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_ino
    return None


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
