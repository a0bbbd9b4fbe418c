"""Logs on stderr, as text or JSON, with secrets masked."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from typing import Any

from monitor.errors import RocwatchError
from monitor.redact import scrub, scrub_own

# At their lower levels these log statements, requests and headers, which may hold secrets.
_LIBRARIES = ("alembic", "asyncio", "psycopg", "sqlalchemy", "trino", "uvicorn", "tzlocal")


def configure_logging(as_json: bool = False, level: str = "info") -> None:
    logging.basicConfig(
        format="%(message)s", level=level.upper(), handlers=[_Handler(as_json)], force=True
    )
    logging.captureWarnings(True)
    # Python's own hooks would print these straight to stderr.
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _log_uncaught
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = _log_uncaught
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    # It warns each time that a job is still running when it is next due, which is normal here.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


def _log_uncaught(fault: Any) -> None:
    if fault.exc_type is not SystemExit:
        trace = (fault.exc_type, fault.exc_value, fault.exc_traceback)
        logging.getLogger(__name__).error("An exception was not handled", exc_info=trace)


def _scrubbed(record: logging.LogRecord, text: str) -> str:
    quotes_others = record.exc_info or any(
        isinstance(each, BaseException) and not isinstance(each, RocwatchError)
        for each in record.args or ()
    )
    is_own = record.name.startswith("monitor.") and not quotes_others
    return scrub_own(text) if is_own else scrub(text)


class _Handler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        level, message = record.levelname.lower(), _scrubbed(record, self.format(record))
        line = f"{time} {level:7} {message}"
        if self._as_json:
            line = json.dumps(
                {"time": time, "level": level, "logger": record.name, "message": message}
            )
        try:
            # Looked up each time, because a progress bar swaps the stream to keep lines above it.
            sys.stderr.write(line + "\n")
        except OSError:
            self.handleError(record)
