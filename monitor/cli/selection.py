"""The options that pick stored windows and slices."""

from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import (
    parse_date,
)
from monitor.config.matchers import parse_matchers

if TYPE_CHECKING:
    from monitor.store.records import Selection


LatestOption = Annotated[bool, typer.Option("--latest", help="Only the newest window.")]


LevelOption = Annotated[
    str | None, typer.Option(help="Only this level, such as overall or channel.")
]


SliceOption = Annotated[
    list[str] | None,
    typer.Option("--slice", metavar="COLUMN=VALUE", help="Only slices with this value."),
]


RevisionsOption = Annotated[bool, typer.Option("--all-revisions", help="Earlier revisions too.")]


GenerationOption = Annotated[
    int | None,
    typer.Option(
        min=1, max=2**31 - 1, help="Results from before an edit, by the generation's number."
    ),
]


NOTHING = "No results. Check any filters; `rocwatch run` evaluates the windows that are due."


def selection_of(
    since: str | None,
    until: str | None,
    latest: bool,
    level: str | None,
    slice: list[str] | None,
    all_revisions: bool,
    generation: int | None,
) -> "Selection":
    from monitor.store.records import Selection

    values = parse_matchers(slice) if slice else None
    dates = parse_date(since, "--since"), parse_date(until, "--until")
    return Selection(*dates, latest, level, values, all_revisions, generation)
