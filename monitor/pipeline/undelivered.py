"""The alert that tells the other receivers of a page that does not arrive."""

from datetime import UTC, datetime

from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert, fingerprint
from monitor.domain.slices import OVERALL
from monitor.drift.findings import Clear, Firing, transitions
from monitor.notify.announce import announce
from monitor.notify.stuck import stuck_pages
from monitor.store.alerts import save_alerts, spells_of
from monitor.store.database import Store, Transaction
from monitor.store.notification_log import lock_logs
from monitor.store.outbox import Notification
from monitor.store.owners import own_monitors

_KEY = (OVERALL, "undelivered")


def report_undelivered(config: Config, store: Store) -> bool:
    """Open, refresh or resolve that alert of each monitor, and say whether any changed.

    It takes no monitor's lease, so that a pass that hangs cannot keep it back.
    """
    now = datetime.now(UTC)
    with store.read() as db:
        stuck, own = list(stuck_pages(db, config, now)), own_monitors(db, config)
        changing = [m for m in config.monitors if m.name in own and _changes(db, m, stuck, now)]
    for monitor in changing:
        with store.write() as db:
            lock_logs(db, monitor.name)
            save_alerts(db, _changes(db, monitor, list(stuck_pages(db, config, now)), now))
            announce(db, config, monitor.name, now)
    return bool(changing)


def _changes(
    db: Transaction, monitor: Monitor, stuck: list[Notification], now: datetime
) -> list[Alert]:
    pages = [page for page in stuck if page.monitor == monitor.name]
    latest = spells_of(db, fingerprint(monitor.name, *_KEY), limit=1)
    current = {alert.key: alert for alert in latest if not alert.resolved_at}
    return transitions(monitor, current, {_KEY: _firing(pages) if pages else Clear()}, now)


def _firing(pages: list[Notification]) -> Firing:
    oldest = {page.receiver: page for page in reversed(pages)}
    receivers = sorted(oldest)
    causes = (f"{name}: {oldest[name].last_error or 'not tried yet'}." for name in receivers)
    return Firing(
        f"A page has not reached {', '.join(receivers)}",
        f"Nobody there has heard of an alert that is still open. {' '.join(causes)}",
        since=pages[0].created_at,
        evidence={"receivers": receivers},
    )
