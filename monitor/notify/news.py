"""What counts as news to a receiver."""

from collections.abc import Collection, Iterable

from monitor.config.judging import Severity, is_graver
from monitor.domain.alerts import Alert


def news(alerts: Iterable[Alert], notified: Collection[str]) -> list[Alert]:
    """The open alerts that are worth a notification to a receiver told of those fingerprints.

    That is every untold one, except a quiet echo whose cause is told and still open.
    """
    by_fingerprint = {alert.fingerprint: alert for alert in alerts}
    known = by_fingerprint.keys() & notified
    return [
        alert
        for fingerprint, alert in by_fingerprint.items()
        if fingerprint not in known and not (alert.quiet and alert.cause in known)
    ]


def has_risen(alert: Alert, told_as: Severity) -> bool:
    """Only a daily alert grows graver with new rows. Any other does so only by an edit."""
    return alert.is_daily and is_graver(alert.severity, told_as)


class Pager:
    """A receiver that gets every alert, and says which of them would have paged."""

    def __init__(self) -> None:
        self._notified: dict[str, Severity] = {}

    def hear(self, open_alerts: list[Alert]) -> list[Alert]:
        """What is new. As in a live pass, any notification tells of all that is open."""
        firing = {alert.fingerprint: alert for alert in open_alerts}
        known = {
            key: told
            for key, told in self._notified.items()
            if key in firing and not has_risen(firing[key], told)
        }
        new = news(open_alerts, known)
        if new or self._notified.keys() - firing.keys():
            self._notified = {key: alert.severity for key, alert in firing.items()} | known
        return new
