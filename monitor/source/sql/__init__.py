"""Reads a monitor's rows from a database. What differs between databases is in `dialects`."""

from monitor.source.sql.source import SqlSource

__all__ = ["SqlSource"]
