"""Bounded looks at an unknown database: its tables, their first rows, and a column's values."""

from collections import Counter
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, NoSuchTableError

from monitor import limits
from monitor.source.sql.dialects import dialect_of
from monitor.source.values import text_of

_SAMPLE_ROWS = 10_000
# Positives are rare, and may all lie beyond the sample.
_COUNTED_ROWS = 1_000_000
_BULKY = (sa.LargeBinary, sa.JSON, sa.ARRAY)


def table_names(connection: sa.Connection) -> list[str]:
    """Every table and view, named as `source.table` takes it."""
    inspector = sa.inspect(connection)
    schemas: list[str | None] = [None]
    # The URL did not name the other databases.
    if not dialect_of(connection).schemas_are_databases:
        skipped = (inspector.default_schema_name, "information_schema")
        schemas += [name for name in inspector.get_schema_names() if name not in skipped]
    names = []
    for schema in schemas:
        found = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        with suppress(NotImplementedError):
            found += inspector.get_materialized_view_names(schema)
        names += [f"{schema}.{name}" if schema else name for name in found]
    return names


def column_names(connection: sa.Connection, table: str) -> list[str]:
    """The columns worth sampling. A broken view has none."""
    clause = _table(table)
    try:
        columns = sa.inspect(connection).get_columns(clause.name, clause.schema)
    except (DBAPIError, NoSuchTableError):
        connection.rollback()
        return []
    return [column["name"] for column in columns if not isinstance(column["type"], _BULKY)]


def first_rows(connection: sa.Connection, table: str, columns: list[str]) -> dict[str, list[Any]]:
    """Each column's values in the table's first rows, as the driver gives them."""
    rows = connection.execute(sa.select(_table(table, *columns)).limit(_SAMPLE_ROWS)).all()
    return {name: [row[index] for row in rows] for index, name in enumerate(columns)}


def value_counts(connection: sa.Connection, table: str, column: str) -> Counter[str | None]:
    """Rows by value, for up to one more value than a label may have."""
    value = sa.select(_table(table, column)).limit(_COUNTED_ROWS).subquery().c[0]
    query = sa.select(value, sa.func.count()).group_by(value).limit(limits.LABEL_VALUES + 1)
    counts = Counter[str | None]()
    for found, count in connection.execute(query):
        counts[text_of(found) or None] += count
    return counts


def _table(name: str, *columns: str) -> sa.TableClause:
    schema, _, table = name.rpartition(".")
    return sa.table(table, *map(sa.column, columns), schema=schema or None)
