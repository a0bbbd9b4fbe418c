"""The commands. Each imports what it needs when it runs, so that `--help` starts quickly."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from monitor.cli import notify
from monitor.cli.alerts import alerts
from monitor.cli.backfill import backfill
from monitor.cli.backtest import backtest
from monitor.cli.check import check
from monitor.cli.curves import curves
from monitor.cli.demo import demo
from monitor.cli.evaluate import evaluate
from monitor.cli.events import events
from monitor.cli.explain import explain
from monitor.cli.init import init
from monitor.cli.note import note
from monitor.cli.process import tune_process
from monitor.cli.rebaseline import rebaseline
from monitor.cli.recompute import recompute
from monitor.cli.report import report
from monitor.cli.results import results
from monitor.cli.run import run
from monitor.cli.serve import serve
from monitor.cli.silence import silence
from monitor.errors import RocwatchError, describe
from monitor.redact import scrub
from monitor.server.logs import configure_logging

app = typer.Typer(
    name="rocwatch", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
_COMMANDS: list[Callable[..., None]] = [
    *(demo, init, check, backtest, serve, run),
    *(results, curves, alerts, events, explain, report, evaluate),
    *(silence, note, rebaseline, recompute, backfill),
]
for command in _COMMANDS:
    app.command()(command)
app.add_typer(notify.app, name="notify")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rocwatch {version('rocwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Watches ROC-AUC, PR-AUC and prevalence in every slice, and pages only for real drift."""


def main() -> None:
    tune_process()
    configure_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # All is closed by then, so the last collection would only add a tenth of a second.
    atexit.register(gc.freeze)
    try:
        app()
    except (RocwatchError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
    except Exception:
        import traceback

        print(scrub(traceback.format_exc()), file=sys.stderr)
        sys.exit(1)
