"""The options that pick stored windows and slices."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import (
    DEFAULT_CONFIG,
    ConfigOption,
    Format,
    FormatOption,
    MonitorOption,
    SinceOption,
    UntilOption,
    chosen,
    opened,
    parse_date,
)
from monitor.config.matchers import parse_matchers

if TYPE_CHECKING:
    from monitor.config.model import Monitor
    from monitor.store.database import Transaction
    from monitor.store.records import Selection


NOTHING = "No results. Check any filters; `rocwatch run` evaluates the windows that are due."

Printer = Callable[["Transaction", list["Monitor"], "Selection", Format], None]


def selecting(printer: Printer) -> Callable[..., None]:
    """Makes a command, with the printer's name and help, that has these options."""

    def command(
        config: ConfigOption = DEFAULT_CONFIG,
        format: FormatOption = Format.table,
        monitor: MonitorOption = None,
        since: SinceOption = None,
        until: UntilOption = None,
        latest: Annotated[bool, typer.Option("--latest", help="Only the newest window.")] = False,
        level: Annotated[
            str | None, typer.Option(help="Only this level, such as overall or channel.")
        ] = None,
        slice: Annotated[
            list[str] | None,
            typer.Option("--slice", metavar="COLUMN=VALUE", help="Only slices with this value."),
        ] = None,
        all_revisions: Annotated[
            bool, typer.Option("--all-revisions", help="Earlier revisions too.")
        ] = False,
        generation: Annotated[
            int | None,
            typer.Option(
                min=1,
                max=2**31 - 1,
                help="Results from before an edit, by the generation's number.",
            ),
        ] = None,
    ) -> None:
        from monitor.store.records import Selection

        values = parse_matchers(slice) if slice else None
        dates = parse_date(since, "--since"), parse_date(until, "--until")
        selection = Selection(*dates, latest, level, values, all_revisions, generation)
        with opened(config) as (settings, store), store.read() as db:
            printer(db, chosen(settings, monitor), selection, format)

    command.__name__, command.__doc__ = printer.__name__, printer.__doc__
    return command
