"""Sends a receiver's notifications from the outbox, at least once."""

from monitor.config.model import Config
from monitor.config.receivers import Receiver
from monitor.notify.receivers import notifier_for
from monitor.store import owners
from monitor.store.leases import Leases


def deliver(
    leases: Leases, config: Config, receiver: Receiver, *, eager: bool, wait_seconds: float = 0
) -> None:
    """Send what is due. The outcome is left in the outbox; only the store and the lease raise.

    `eager` ignores back-off, though not `Retry-After`, makes a few quick retries, and tries refused
    notifications again. Nothing is sent if the receiver's lease is not had within `wait_seconds`.
    """
    notifier = notifier_for(config, receiver)
    with leases.store.read() as db:
        monitors = owners.own_monitors(db, config)
        if not notifier.is_due(db, monitors, eager):
            return
    with leases.hold(f"receiver:{receiver.name}", wait_seconds) as lease:
        if lease:
            notifier.send_due(lease, monitors, eager)
