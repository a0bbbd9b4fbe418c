"""`rocwatch report`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.options import (
    DEFAULT_CONFIG,
    ConfigOption,
    MonitorOption,
    chosen,
    html_path,
    opened,
)


def report(
    config: ConfigOption = DEFAULT_CONFIG,
    output: Annotated[
        Path, typer.Option("--output", "-o", callback=html_path, help="The HTML file to write.")
    ] = Path("rocwatch.html"),
    monitor: MonitorOption = None,
) -> None:
    """Write one self-contained HTML page."""
    from monitor.web.report import write_report

    with opened(config) as (settings, store):
        write_report(store, chosen(settings, monitor), output)
    typer.echo(f"Wrote {output}", err=True)
