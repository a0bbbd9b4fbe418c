"""Which config a monitor belongs to, so that several can share a store and leave each other be."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from monitor.config.model import Config, Monitor
from monitor.drift.findings import resolve
from monitor.errors import NotOwned
from monitor.notify.announce import announce
from monitor.store.alerts import open_alerts, save_alerts
from monitor.store.database import Transaction
from monitor.store.leases import Lease, is_held
from monitor.store.monitors import load_generation, save_generation
from monitor.store.owners import Owner, config_file, config_name, hand_over, load_owner, save_owner


def leader_lease(monitor: str) -> str:
    return f"leader:{monitor}"


def claim(config: Config, monitor: Monitor, lease: Lease, serving: bool = False) -> None:
    """Raise NotOwned unless this config may work on the monitor.

    A copy with the same settings may. A config takes the monitor over if the owner's file is gone
    and no daemon leads it, or if it is `serving`: that is a new deploy, wherever its file lies.
    """
    own = Owner.of(config, monitor)
    with lease.store.read() as db:
        owner = load_owner(db, monitor.name)
        is_led = owner != own and is_held(db, leader_lease(monitor.name))
    if owner == own:
        return
    is_gone = owner is None or _is_gone(config_file(config, owner.config), config)
    is_anothers = owner and owner.settings is not None and owner.config != own.config
    if owner and is_anothers and not serving and (is_led or not is_gone):
        if owner.settings == own.settings:
            return
        raise NotOwned(
            f"In this store, {monitor.name} belongs to {config_file(config, owner.config)}, whose "
            "settings or receivers differ. To try these, use `check` or `backtest`, or another "
            "`store`. To move the monitor here, remove it from that config and run that once, or "
            "delete that file."
        )
    with lease.write() as db:
        if is_gone and (is_anothers or (not owner and load_generation(db, monitor.name))):
            # The file has moved, or the store is from before owners: its other monitors come too.
            hand_over(db, owner and owner.config, own.config)
        save_owner(db, monitor.name, own)


def retire(db: Transaction, config: Config, name: str) -> None:
    """Resolve the alerts of a monitor that has left its config. Any other may then take it."""
    now, alerts = datetime.now(UTC), open_alerts(db, name)
    save_alerts(db, [resolve(alert, "monitor removed", now) for alert in alerts])
    starts = [start for alert in alerts if (start := alert.window_start)]
    if starts and (generation := load_generation(db, name)):
        # If it comes back, what is still wrong opens again.
        first = min([*starts, *filter(None, [generation.judge_from])])
        save_generation(db, replace(generation, judge_from=first))
    save_owner(db, name, Owner(config_name(config), None))
    announce(db, config, name, now)


def _is_gone(file: Path, config: Config) -> bool:
    """Or is only another name for the config's own."""
    return not file.exists() or bool(config.path and file.samefile(config.path))
