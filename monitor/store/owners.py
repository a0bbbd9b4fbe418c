"""Which monitors belong to a config, in a store that several configs may share."""

import sqlalchemy as sa

from monitor.config.model import Config
from monitor.store.notification_log import NO_MONITOR
from monitor.store.schema import announced, outbox


def own_monitors(db: sa.Connection, config: Config) -> set[str]:
    """Those in the config, and those with notifications on record that no config has claimed."""
    notified = db.scalars(sa.union(sa.select(announced.c.monitor), sa.select(outbox.c.monitor)))
    return {monitor.name for monitor in config.monitors} | (set(notified) - {NO_MONITOR})
