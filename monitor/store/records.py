"""Stored results, curves and alerts as the JSON records that commands and the API give."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Literal

import sqlalchemy as sa

from monitor.config.model import Monitor
from monitor.domain.alerts import silenced
from monitor.domain.periods import DateRange
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice
from monitor.domain.windows import Calendar
from monitor.store.alerts import active_silences, alerts_during, find_alerts, open_alerts
from monitor.store.monitors import load_generations, load_status
from monitor.store.previews import PREVIEW_NUMBER, list_previews
from monitor.store.results import RESULT_COLUMNS, same_result, to_result
from monitor.store.schema import results, snapshots, verdicts
from monitor.store.verdicts import VERDICT_COLUMNS, to_verdicts
from monitor.store.windows import find_windows, list_revisions

Record = dict[str, Any]
Query = sa.Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Selection:
    """Which windows and slices to give. By default, the current revision of every one."""

    since: date | None = None
    """From the window that holds this date, in the monitor's zone."""
    until: date | None = None
    """Up to and including the window that holds this date."""
    latest: bool = False
    """Only the newest of those windows."""
    level: str | None = None
    slice: dict[str, str | None] | None = None
    """Only slices that have these values; `{}` is overall alone."""
    all_revisions: bool = False
    generation: int | None = None
    """The id of a generation, in place of the one in force."""


def result_records(
    db: sa.Connection,
    monitors: Sequence[Monitor],
    selection: Selection,
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[Record]:
    """By monitor, then window, then slice. Unless it asks for the latest, previews come too."""
    query = sa.select(*RESULT_COLUMNS, *VERDICT_COLUMNS)
    query = query.outerjoin_from(results, verdicts, same_result(verdicts))
    rows = _page(db, monitors, selection, query, limit, offset, with_previews=True)
    for heading, (*result, judged, numbers) in rows:
        record = heading.fields | to_result(*result).record() | heading.revision
        if not record["slice"]:
            record |= heading.faults
        by_metric = {
            metric: verdict.record() for metric, verdict in to_verdicts(judged, numbers).items()
        }
        yield record | {"verdicts": by_metric}


def curve_records(
    db: sa.Connection,
    monitors: Sequence[Monitor],
    selection: Selection,
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[Record]:
    """As `result_records`, with a record for each model. The monitor's own `model` is null."""
    from monitor.store.curve_bytes import curve_from_bytes

    query = sa.select(results.c.slice, snapshots.c.model, snapshots.c.points)
    query = query.join_from(results, snapshots, same_result(snapshots))
    rows = _page(db, monitors, selection, query, limit, offset, snapshots.c.model)
    for heading, (slice_json, model, points) in rows:
        slice = Slice.from_json(slice_json)
        yield heading.fields | {
            "slice": dict(slice),
            "level": slice.level,
            "revision": heading.revision["revision"],
            "model": model or None,
            **curve_from_bytes(points).record(),
        }


def alert_records(
    db: sa.Connection,
    calendars: Mapping[str, Calendar],
    *,
    ended: bool,
    period: DateRange | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[Record]:
    """The named monitors' open alerts, followed by those that have ended if `ended` is set.

    With a period, those that were open in it or are about it, whether or not they have ended.
    """
    silences = active_silences(db, datetime.now(UTC))
    held_back = silenced(open_alerts(db), silences) if silences else {}
    if period:
        spans = {name: period.span(calendar) for name, calendar in calendars.items()}
        found = alerts_during(db, spans, limit, offset)
    else:
        status: Literal["firing"] | None = None if ended else "firing"
        found = find_alerts(db, calendars, status=status, limit=limit, offset=offset)
    for alert in found:
        is_silenced = alert.status == "firing" and alert.fingerprint in held_back
        yield alert.record(calendars[alert.monitor]) | {"silenced": is_silenced}


class _Heading:
    """What the records of one revision share."""

    def __init__(self, monitor: Monitor, stored: Revision) -> None:
        calendar = monitor.window.calendar
        self.fields = {
            "monitor": monitor.name,
            "window_start": calendar.stamp(stored.window.start),
            "window_end": calendar.stamp(stored.window.end),
        }
        self.revision: Record = {"revision": stored.number, "held": stored.held}
        if stored.number == PREVIEW_NUMBER:
            self.revision |= {"revision": 0, "preview": True}
        if stored.versions:
            self.revision["version"] = stored.version
        faults = {"unknown_labels": stored.unknown_labels, "repeated_ids": stored.repeated_ids}
        self.faults = {name: fault for name, fault in faults.items() if fault}


def _page(
    db: sa.Connection,
    monitors: Sequence[Monitor],
    selection: Selection,
    query: Query,
    limit: int | None,
    offset: int,
    *within_slice: sa.Column[Any],
    with_previews: bool = False,
) -> Iterator[tuple[_Heading, Sequence[Any]]]:
    """The query's rows, a revision at a time, so that no statement sorts the whole history."""
    one_row_a_slice = not within_slice and selection.level is None and selection.slice is None
    for monitor in monitors:
        revision = results.c.revision_id == sa.bindparam("revision")
        chosen = query.where(revision, *_slice_conditions(db, monitor, selection))
        counted = chosen.with_only_columns(sa.func.count())
        ordered = chosen.order_by(results.c.position, *within_slice)
        for stored in _revisions(db, monitor, selection, with_previews):
            if limit == 0:
                return
            key = {"revision": stored.id}
            if offset:
                size = stored.slices if one_row_a_slice else db.execute(counted, key).scalar_one()
                if offset >= size:
                    offset -= size
                    continue
            rows = db.execute(ordered.limit(limit).offset(offset), key).all()
            heading = _Heading(monitor, stored)
            yield from ((heading, row) for row in rows)
            offset, limit = 0, None if limit is None else limit - len(rows)


def _revisions(
    db: sa.Connection, monitor: Monitor, selection: Selection, with_previews: bool
) -> Iterator[Revision]:
    generation_id = selection.generation
    if generation_id is None:
        generation_id = load_status(db, monitor.name).generation_id
    elif generation_id not in {each.id for each in load_generations(db, monitor.name)}:
        return
    calendar, latest = monitor.window.calendar, selection.latest
    first, last = (
        # The window of a date at either end of the calendar would overflow it.
        calendar.window_of(min(max(day, date(2, 1, 1)), date(9998, 1, 1))).start if day else None
        for day in (selection.since, selection.until)
    )
    limit = 1 if latest else None
    for stored in find_windows(db, generation_id, first, last, newest_first=latest, limit=limit):
        if selection.all_revisions:
            yield from list_revisions(db, generation_id, stored.window.start)
        else:
            yield stored
    for stored in list_previews(db, monitor, generation_id) if with_previews and not latest else ():
        if (first or stored.window.start) <= stored.window.start <= (last or stored.window.start):
            yield stored


def _slice_conditions(
    db: sa.Connection, monitor: Monitor, selection: Selection
) -> list[sa.ColumnElement[bool]]:
    conditions: list[sa.ColumnElement[bool]] = []
    level, values = selection.level, selection.slice
    if level is not None:
        # No level holds NUL, which PostgreSQL would refuse.
        conditions.append(sa.false() if "\0" in level else results.c.level == level)
    if values is None and level != "overall":
        return conditions
    values = values or {}
    columns = monitor.slice_columns
    only = Slice((column, values[column]) for column in columns if column in values)
    exact = not values or level == only.level or len(only) == len(columns)
    if exact and len(only) == len(values) and selection.generation is None:
        return [*conditions, results.c.slice_id == only.id]
    if not values:
        return [*conditions, results.c.level == "overall"]
    # Quotes inside a name or value are escaped, so a pair's JSON matches only that pair.
    # LIKE would ignore case in SQLite.
    find = sa.func.instr if db.dialect.name == "sqlite" else sa.func.strpos
    for column, value in values.items():
        pair = json.dumps({column: value})[1:-1]
        conditions.append(sa.or_(*(find(results.c.slice, lead + pair) > 0 for lead in ("{", ", "))))
    return conditions


def curve_points(curves: Iterable[Record]) -> Iterator[Record]:
    """Curve records as a record for each point, which suits CSV."""
    for curve in curves:
        arrays = {name: value for name, value in curve.items() if isinstance(value, list)}
        for point in zip(*arrays.values(), strict=True):
            yield curve | dict(zip(arrays, point, strict=True))
