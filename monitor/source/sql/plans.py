"""Asks SQLite or MySQL how it would run a statement."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError


def explain(
    connection: sa.Connection, words: str, statement: sa.Select[Any]
) -> Sequence[Mapping[Any, Any]]:
    """The plan's steps. Empty for an account that may read a view but not see how."""
    text = statement.compile(connection, compile_kwargs={"literal_binds": True})
    try:
        return connection.exec_driver_sql(f"{words} {text}").mappings().all()
    except DBAPIError as error:
        if error.connection_invalidated:
            raise
        return []
