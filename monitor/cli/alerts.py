"""`rocwatch alerts`."""

from typing import Annotated

import typer

from monitor.cli import tables
from monitor.cli.options import (
    DEFAULT_CONFIG,
    ConfigOption,
    Format,
    FormatOption,
    MonitorOption,
    chosen,
    opened,
)
from monitor.cli.output import emit


def alerts(
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.table,
    monitor: MonitorOption = None,
    ended: Annotated[bool, typer.Option("--all", help="Those that have ended too.")] = False,
) -> None:
    """Print the open alerts."""
    from monitor.store.records import alert_records

    with opened(config) as (settings, store), store.read() as db:
        records = alert_records(db, chosen(settings, monitor), ended=ended)
        emit(records, format, tables.ALERTS, "No alerts." if ended else "No open alerts.")
