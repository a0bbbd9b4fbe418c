"""Windows whose newest reading was set aside, because the source had lost rows."""

import sqlalchemy as sa

from monitor.store.schema import windows


def count_held(db: sa.Connection, generation_id: int | None) -> int:
    query = sa.select(sa.func.count()).where(
        windows.c.generation_id == generation_id, windows.c.held
    )
    return db.execute(query).scalar_one()
