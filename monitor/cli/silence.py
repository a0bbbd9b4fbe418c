"""`rocwatch silence`."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import (
    DEFAULT_CONFIG,
    ConfigOption,
    Format,
    FormatOption,
    chosen,
    opened,
    parse_time,
)
from monitor.cli.output import Columns, emit
from monitor.config.matchers import parse_matchers
from monitor.domain.metrics import DATA_ALERTS, METRICS, family
from monitor.domain.slices import Slice
from monitor.errors import InputError

if TYPE_CHECKING:
    from monitor.config.model import Config
    from monitor.domain.alerts import Silence


_SILENCES: Columns = {
    "Id": "id",
    "Monitor": "monitor",
    "Metric": "metric",
    "Slice": lambda record: str(Slice(record["slice"].items())) if record["slice"] else None,
    "Ends": "ends_at",
    "Open alerts": "open_alerts",
    "Reason": "reason",
}


def silence(
    matchers: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="monitor, metric or a slice column."),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.table,
    duration: Annotated[
        str | None, typer.Option("--for", help="How long it lasts, such as 14d.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it ends.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for whoever is on call next.")] = None,
    end: Annotated[str | None, typer.Option(metavar="ID", help="End this silence now.")] = None,
) -> None:
    """Hold back the notifications of matching alerts. With no options, list the silences."""
    from monitor.domain.alerts import silenced
    from monitor.store.alerts import active_silences, open_alerts, save_silence

    now = datetime.now(UTC)
    with opened(config) as (settings, store):
        with store.write() as db:
            if end:
                ending = [each for each in active_silences(db, now) if each.id == end]
                if not ending:
                    raise InputError(f"No silence with the id {end!r} is in force.")
                save_silence(db, replace(ending[0], ends_at=now))
            elif matchers or duration or until or reason:
                save_silence(
                    db, _new_silence(settings, matchers, _ends_at(duration, until, now), reason)
                )
            silences, firing = active_silences(db, now), open_alerts(db)
        records = [
            vars(each)
            | {
                "ends_at": each.ends_at.isoformat(timespec="seconds"),
                "open_alerts": len(silenced(firing, [each])),
            }
            for each in silences
        ]
        emit(records, format, _SILENCES, "No silence is in force.")


def _ends_at(duration: str | None, until: str | None, now: datetime) -> datetime:
    from monitor.config.values import parse_duration

    if bool(duration) == bool(until):
        raise InputError("A silence needs an end: give either --for or --until.")
    try:
        ends_at = now + parse_duration(duration) if duration else parse_time(until or "", "--until")
    except ValueError as error:
        raise InputError(f"--for: {error}.") from None
    if ends_at <= now:
        raise InputError("The silence would already have ended.")
    return ends_at


def _new_silence(
    config: "Config", texts: list[str] | None, ends_at: datetime, reason: str | None
) -> "Silence":
    from monitor.config.faults import choices
    from monitor.domain.alerts import Silence

    if not (texts and reason):
        raise InputError("A silence needs a matcher, such as channel=chat, and a --reason.")
    values = parse_matchers(texts)
    monitor, metric = values.pop("monitor", None), values.pop("metric", None)
    columns = {column for each in chosen(config, monitor) for column in each.slice_columns}
    for key in values.keys() - columns:
        raise InputError(
            f"{key} is not a slice column; {choices(key, ['monitor', 'metric', *columns])}"
        )
    names = [*DATA_ALERTS, *(name for name, each in METRICS.items() if each.worse)]
    if metric and family(metric) not in names:
        raise InputError(f"{metric} is not a metric that alerts; {choices(metric, names)}")
    return Silence(ends_at, reason, monitor, metric, values)
