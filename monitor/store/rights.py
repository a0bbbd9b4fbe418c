"""Finds out whether the store can be written, and leaves it as it was."""

import sqlalchemy as sa

from monitor.errors import StoreUnavailable
from monitor.store.schema import metadata

_CLOSED_SEQUENCES = sa.text(
    "SELECT relname FROM pg_class WHERE relname LIKE 'rocwatch%' AND pg_table_is_visible(oid) AND "
    "CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(oid, 'USAGE, UPDATE') END"
)


def try_writing(db: sa.Connection, needs_migrating: bool) -> None:
    """Raise as real work would. The statements match no row, and are rolled back."""
    present = set(sa.inspect(db).get_table_names())
    for table in metadata.sorted_tables:
        if table.name in present:
            key = next(iter(table.primary_key))
            db.execute(sa.insert(table).from_select([key], sa.select(key).where(sa.false())))
            db.execute(sa.update(table).values({key: key}).where(sa.false()))
            db.execute(sa.delete(table).where(sa.false()))
    if db.dialect.name == "postgresql" and (closed := db.scalar(_CLOSED_SEQUENCES)):
        raise StoreUnavailable(f"The store cannot be written: grant USAGE on sequence {closed}.")
    if needs_migrating:
        db.exec_driver_sql("CREATE TABLE rocwatch_trial (id INTEGER)")
    db.rollback()
