"""`demo`: the real daemon on a made-up year."""

import socket
import sys
import textwrap
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from monitor.cli import tables
from monitor.cli.options import read_config
from monitor.cli.output import print_table
from monitor.cli.progress import progress
from monitor.errors import RocwatchError
from monitor.server.logs import configure_logging

if TYPE_CHECKING:
    from monitor.server.service import Service


def demo(
    directory: Annotated[
        Path | None,
        typer.Option("--dir", help="Keep the data, config and store here.", show_default=False),
    ] = None,
    serve: Annotated[bool, typer.Option(help="Keep serving the pages until Ctrl-C.")] = True,
    source_url: Annotated[
        str | None,
        typer.Option(
            help="Only write the predictions, to this PostgreSQL URL.", show_default=False
        ),
    ] = None,
) -> None:
    """Watch a made-up model whose smallest channel decays."""
    from monitor.config.receivers import Receiver
    from monitor.demo.data import write_demo, write_predictions
    from monitor.demo.receiver import listening
    from monitor.redact import remember_database_url
    from monitor.server.service import Service

    print("Making a year of predictions for a complaints model...", file=sys.stderr)
    if source_url:
        remember_database_url(source_url)
        write_predictions(source_url, datetime.now(UTC))
        return
    configure_logging(level="warning")
    pages: list[Any] = []
    with ExitStack() as stack:
        folder = directory or Path(stack.enter_context(TemporaryDirectory(prefix="rocwatch-")))
        path = write_demo(folder.resolve(), datetime.now(UTC))
        port = stack.enter_context(listening(pages))
        # Under a new name each time, so that it is told of what is already open.
        pager = Receiver.model_validate(
            {"name": f"demo-{port}", "url": f"http://127.0.0.1:{port}/"}
        )
        changes = {"receivers": (pager,), "listen": _free_address(read_config(path).address)}
        service = Service(lambda: read_config(path).model_copy(update=changes))
        stack.enter_context(service.running())
        if _wait_for_page(service, pages):
            _show(service, pages[0])
            if serve:
                name = quote(service.config.monitors[0].name)
                print(
                    f"Open {service.config.base_url}/monitor?name={name} (Ctrl-C ends the demo)",
                    flush=True,
                )
                service.wait()


def _free_address(preferred: tuple[str, int]) -> str:
    host, port = preferred
    with suppress(OSError), socket.create_server(preferred):
        return f"{host}:{port}"
    with socket.create_server((host, 0)) as probe:
        return f"{host}:{probe.getsockname()[1]}"


def _wait_for_page(service: "Service", pages: list[Any]) -> bool:
    """False if the user gave up first."""
    from monitor.demo.data import WEEKS
    from monitor.store.monitors import load_status
    from monitor.store.windows import list_windows

    def has_windows(count: int) -> bool:
        with service.store.read() as db:
            status = load_status(db, service.config.monitors[0].name)
            if status.last_error:
                raise RocwatchError(status.last_error)
            return len(list_windows(db, status.generation_id)) >= count

    for week in progress("Evaluating each week")(range(1, WEEKS + 1)):
        if not service.wait(partial(has_windows, week)):
            return False
    return service.wait(lambda: bool(pages))


def _show(service: "Service", page: Any) -> None:
    from monitor.store.records import Selection, result_records

    with service.store.read() as db:
        records = list(result_records(db, service.config.monitors, Selection(latest=True)))
    print("\nThe overall figure holds, but one small channel has decayed:\n")
    columns = {
        name: pick
        for name, pick in tables.results(False, False).items()
        if name not in ("Labelled", "Notes")
    }
    print_table([record for record in records if len(record["slice"]) < 2], columns)
    first, *others = page["alerts"]
    print("\nThe daemon posted this page to the demo's own webhook receiver:\n")
    print(f"  [{first['status'].upper()}] {first['annotations']['summary']}")
    print(
        textwrap.fill(
            first["annotations"]["description"], 100, initial_indent="  ", subsequent_indent="  "
        )
    )
    print(f"  With {len(others)} more alerts that echo it.\n" if others else "", flush=True)
