"""Replays history through the live pass, on a store that is thrown away."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert
from monitor.domain.windows import Window
from monitor.errors import InputError
from monitor.notify.news import Pager
from monitor.pipeline.job import Pass
from monitor.pipeline.plan import Step
from monitor.pipeline.run import Observer, Track, monitor_lease, run_pass
from monitor.pipeline.state import MonitorState
from monitor.pipeline.update import Update
from monitor.source.opening import open_source
from monitor.source.protocol import Source
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.monitors import load_generation


@contextmanager
def scratch_store() -> Iterator[Store]:
    with (
        TemporaryDirectory() as folder,
        Store(f"sqlite:///{Path(folder) / 'scratch.db'}", durable=False) as store,
    ):
        yield store


def backtest(
    store: Store,
    monitor: Monitor,
    as_of: datetime,
    track: Track = iter,
    rows: Source | None = None,
) -> list[dict[str, Any]]:
    """A record for each window: what was firing after it, and whether it would have paged.

    `rows` stands in for the source that the monitor names.
    """
    recorder = _Recorder(monitor, track)
    with (
        Leases(store) as leases,
        monitor_lease(leases, monitor.name) as lease,
        nullcontext(rows) if rows else open_source(monitor) as source,
    ):
        run_pass(Pass(Config(monitors=(monitor,)), monitor, source, lease, as_of), recorder)
    with store.read() as db:
        if load_generation(db, monitor.name) is None:
            raise InputError(f"{monitor.name}: the source has no rows to replay.")
    return recorder.records()


@dataclass
class _Seen:
    """What happened in one window, its days included."""

    opened: list[Alert] = field(default_factory=list)
    new: dict[str, str] = field(default_factory=dict)
    """The summaries of the alerts that caused a page, by id."""
    daily: list[Alert] = field(default_factory=list)
    """Those that were open after its last day."""
    others: list[Alert] | None = None
    """Those that were open once it was judged."""


class _Recorder(Observer):
    def __init__(self, monitor: Monitor, track: Track) -> None:
        super().__init__(track)
        self._monitor, self._pager = monitor, Pager()
        self._open: set[str] = set()
        self._seen = defaultdict[Window, _Seen](_Seen)

    def checked(self, day: Window, state: MonitorState) -> None:
        seen = self._seen[self._monitor.window.calendar.containing(day.start)]
        seen.daily = [alert for alert in self._hear(seen, state) if alert.is_daily]

    def committed(self, step: Step, update: Update | None, state: MonitorState) -> None:
        self.previewed(step.window, state)

    def previewed(self, window: Window, state: MonitorState) -> None:
        seen = self._seen[window]
        seen.others = [alert for alert in self._hear(seen, state) if not alert.is_daily]

    def records(self) -> list[dict[str, Any]]:
        """A window that waits for its labels has one if it has a preview, or an alert opened."""
        calendar = self._monitor.window.calendar
        return [
            {
                "monitor": self._monitor.name,
                "window_start": calendar.stamp(window.start),
                "window_end": calendar.stamp(window.end),
                "paged": bool(seen.new),
                "paged_for": list(seen.new.values()),
                "opened": [_named(alert) for alert in seen.opened],
                "firing": [
                    _named(alert)
                    | {
                        "summary": alert.summary,
                        "new": alert.id in seen.new,
                        "echo": alert.cause is not None,
                    }
                    for alert in sorted([*seen.daily, *(seen.others or ())], key=Alert.sort_key)
                ],
            }
            for window, seen in sorted(self._seen.items())
            if seen.others is not None or seen.opened
        ]

    def _hear(self, seen: _Seen, state: MonitorState) -> list[Alert]:
        firing = sorted(state.judging.open.values(), key=Alert.sort_key)
        seen.new |= {alert.id: alert.summary for alert in self._pager.hear(firing)}
        seen.opened += [alert for alert in firing if alert.id not in self._open]
        self._open = {alert.id for alert in firing}
        return firing


def _named(alert: Alert) -> dict[str, Any]:
    return {"slice": dict(alert.slice), "metric": alert.metric}
