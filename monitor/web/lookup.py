"""From the names in a request to what they name, or to a clear 404."""

from datetime import date

from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert
from monitor.domain.revisions import Revision
from monitor.store import owners
from monitor.store.alerts import load_alert
from monitor.store.database import Transaction
from monitor.store.monitors import load_status
from monitor.store.windows import find_windows


class NotFound(Exception):
    """The request names something that does not exist. The message says what."""


def find_monitor(config: Config, name: str) -> Monitor:
    for monitor in config.monitors:
        if monitor.name == name:
            return monitor
    raise NotFound(f"There is no monitor named {name!r}.")


def find_window(db: Transaction, monitor: Monitor, day: date) -> Revision:
    """The stored window that holds this date."""
    # The window of a date at either end of the calendar would overflow it.
    if date.min.year < day.year < date.max.year:
        start = monitor.window.calendar.window_of(day).start
        if found := list(
            find_windows(db, load_status(db, monitor.name).generation_id, start, start)
        ):
            return found[0]
    raise NotFound(f"{monitor.name} has no stored {monitor.window.period} that holds {day}.")


def find_alert(db: Transaction, config: Config, alert_id: str) -> Alert:
    alert = load_alert(db, alert_id)
    shown = {monitor.name for monitor in config.monitors} | owners.own_monitors(db, config)
    if alert and alert.monitor in shown:
        return alert
    raise NotFound(f"There is no alert with the id {alert_id!r}.")
