"""`rocwatch run`."""

import logging
from typing import TYPE_CHECKING

import typer

from monitor.cli.log_options import LogFormat, LogFormatOption, LogLevel, LogLevelOption
from monitor.cli.options import (
    DEFAULT_CONFIG,
    AsOfOption,
    ConfigOption,
    MonitorOption,
    as_of_time,
    chosen,
    opened,
)
from monitor.cli.progress import progress
from monitor.errors import LeaseLost, RocwatchError
from monitor.server.logs import configure_logging

if TYPE_CHECKING:
    from monitor.config.model import Config
    from monitor.store.leases import Leases


log = logging.getLogger(__name__)


def run(
    config: ConfigOption = DEFAULT_CONFIG,
    as_of: AsOfOption = None,
    monitor: MonitorOption = None,
    log_format: LogFormatOption = LogFormat.text,
    log_level: LogLevelOption = LogLevel.info,
) -> None:
    """Evaluate what is due, send what is waiting, and exit."""
    configure_logging(log_format is LogFormat.json, log_level)
    now = as_of_time(as_of)
    with opened(config) as (settings, store):
        from monitor.pipeline.scheduled import run_monitor, tidy
        from monitor.store.leases import Leases

        codes = [0]
        with Leases(store) as leases:
            for each in chosen(settings, monitor):
                try:
                    run_monitor(settings, each, leases, now, track=progress(each.name))
                except Exception as error:
                    is_known = isinstance(error, RocwatchError)
                    log.error("%s: %s", each.name, error, exc_info=not is_known)
                    codes.append(error.exit_code if isinstance(error, RocwatchError) else 1)
            try:
                tidy(settings, leases)
            except LeaseLost as error:
                log.info("%s", error)
            if not deliver_all(settings, leases):
                codes.append(1)
    raise typer.Exit(max(codes))


def deliver_all(config: "Config", leases: "Leases") -> bool:
    """Try each of the config's undelivered notifications. Says whether none is left."""
    from monitor.pipeline.flush import flush

    left = flush(config, leases, config.receivers)
    for receiver in dict.fromkeys(each.receiver for each in left):
        own = [each for each in left if each.receiver == receiver]
        log.error("%s has %d undelivered: %s", receiver, len(own), own[0].last_error or "not tried")
    return not left
