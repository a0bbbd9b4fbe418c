"""Replays history through the same steps as a live pass, on a store that is thrown away."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from monitor.config.model import Monitor
from monitor.domain.alerts import Alert
from monitor.errors import InputError
from monitor.notify.news import Pager
from monitor.pipeline.generations import current_generation
from monitor.pipeline.run import Track, monitor_lease
from monitor.pipeline.work import Work
from monitor.source.sql import SqlSource
from monitor.store.database import Store
from monitor.store.leases import Leases


@contextmanager
def scratch_store() -> Iterator[Store]:
    with TemporaryDirectory() as folder, Store(f"sqlite:///{Path(folder) / 'scratch.db'}") as store:
        yield store


def backtest(
    store: Store, monitor: Monitor, as_of: datetime, track: Track = iter
) -> list[dict[str, Any]]:
    """A record for each window: what was firing after it, and whether it would have paged."""
    calendar, pager, records = monitor.window.calendar, Pager(), []
    with (
        Leases(store) as leases,
        monitor_lease(leases, monitor.name) as lease,
        SqlSource(monitor) as source,
    ):
        generation = current_generation(lease, monitor, as_of, source.first_time)
        if generation is None:
            raise InputError(f"{monitor.name}: the source has no rows to replay.")
        work = Work(lease, monitor, generation, source, as_of)
        work.follow_settings()
        source.expect(windows := work.missing_windows())
        for window in track(windows):
            work.evaluate(window)
            firing = sorted(work.tracker.open.values(), key=Alert.sort_key)
            new = {alert.id for alert in pager.hear(firing)}
            records.append(
                {
                    "monitor": monitor.name,
                    "window_start": calendar.stamp(window.start),
                    "window_end": calendar.stamp(window.end),
                    "paged": bool(new),
                    "firing": [
                        {
                            "slice": dict(alert.slice),
                            "metric": alert.metric,
                            "summary": alert.summary,
                            "new": alert.id in new,
                            "echo": alert.cause is not None,
                        }
                        for alert in firing
                    ],
                }
            )
    return records
