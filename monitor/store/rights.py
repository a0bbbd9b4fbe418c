"""Finds out whether the store can be written, and leaves it as it was."""

from collections.abc import Iterator

import sqlalchemy as sa

from monitor.errors import StoreUnavailable
from monitor.store.migrate import check_format
from monitor.store.schema import FORMAT, metadata

_CLOSED_SEQUENCES = sa.text(
    "SELECT relname FROM pg_class WHERE relname LIKE 'rocwatch%' AND pg_table_is_visible(oid) AND "
    "CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(oid, 'USAGE, UPDATE') END"
)


def try_writing(db: sa.Connection) -> bool:
    """Wait and raise as real work would, and say whether the store has this release's format."""
    is_current = check_format(db) == FORMAT
    trials = list(_trials(db, is_current))
    if db.dialect.name == "postgresql":
        # In one round trip, since a daemon asks every few seconds.
        db.exec_driver_sql("; ".join(trials))
        if closed := db.scalar(_CLOSED_SEQUENCES):
            raise StoreUnavailable(
                f"The store cannot be written: grant USAGE on sequence {closed}."
            )
    else:
        for statement in trials:
            db.exec_driver_sql(statement)
    db.rollback()
    return is_current


def _trials(db: sa.Connection, is_current: bool) -> Iterator[str]:
    """Statements that match no row."""
    present = metadata.tables if is_current else sa.inspect(db).get_table_names()
    yield "SAVEPOINT unlocked"
    for name, table in metadata.tables.items():
        if name in present:
            key = db.dialect.identifier_preparer.quote(next(iter(table.primary_key)).name)
            yield f"INSERT INTO {name} ({key}) SELECT {key} FROM {name} WHERE 1 = 0"
            yield f"UPDATE {name} SET {key} = {key} WHERE 1 = 0"
            yield f"DELETE FROM {name} WHERE 1 = 0"
            # Each lock is let go before the next, so this cannot deadlock with a migration.
            yield "ROLLBACK TO unlocked"
    if not is_current:
        yield "CREATE TABLE rocwatch_trial (id INTEGER)"
