"""Logs on stderr, as text or JSON, with secrets masked."""

import json
import logging
import sys
from datetime import UTC, datetime

from monitor.redact import scrub

# At their lower levels these log statements, requests and headers, which may hold secrets.
_LIBRARIES = ("alembic", "asyncio", "psycopg", "sqlalchemy", "trino", "uvicorn", "tzlocal")


def configure_logging(as_json: bool = False, level: str = "info") -> None:
    logging.basicConfig(
        format="%(message)s", level=level.upper(), handlers=[_Handler(as_json)], force=True
    )
    logging.captureWarnings(True)
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    # It warns each time that a job is still running when it is next due, which is normal here.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)


class _Handler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        level, message = record.levelname.lower(), scrub(self.format(record))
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
