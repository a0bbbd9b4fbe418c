"""Reads for the pages. Each touches a bounded stretch of windows, however long the history."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from monitor.domain.metrics import HEADLINE
from monitor.domain.results import Result
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdict
from monitor.store.results import RESULT_COLUMNS, same_result, to_result
from monitor.store.schema import results, verdicts
from monitor.store.verdicts import VERDICT_COLUMNS, to_verdicts


class Point(NamedTuple):
    """One slice in one window."""

    stored: Revision
    result: Result
    verdicts: dict[str, Verdict]


class SliceRow(NamedTuple):
    """What a table of thousands of slices needs of each, which is far less than a result."""

    revision_id: int
    slice: Slice
    id: str
    rows: int
    positives: int
    values: dict[str, float | None]
    """The headline figures."""
    verdicts: dict[str, Verdict]


def slice_history(
    db: sa.Connection, stored: Sequence[Revision], slice_ids: Collection[str]
) -> dict[Slice, list[Point]]:
    """These slices in these revisions, oldest first. A slice that is in none is left out."""
    by_id = {each.id: each for each in stored}
    query = (
        sa.select(results.c.revision_id, *VERDICT_COLUMNS, *RESULT_COLUMNS)
        .outerjoin_from(results, verdicts, same_result(verdicts))
        .where(results.c.revision_id.in_(by_id), results.c.slice_id.in_(slice_ids))
    )
    history: dict[Slice, list[Point]] = {}
    for revision_id, judged, numbers, *columns in db.execute(query):
        point = Point(by_id[revision_id], to_result(*columns), to_verdicts(judged, numbers))
        history.setdefault(point.result.slice, []).append(point)
    for points in history.values():
        points.sort(key=lambda point: (point.stored.window, point.stored.number))
    return history


def slice_rows(
    db: sa.Connection, revision_ids: Collection[int], slice_ids: Collection[str] | None = None
) -> list[SliceRow]:
    """These slices of these revisions, or else all; a revision's in the order of `sort_key`."""
    chosen = sa.true() if slice_ids is None else results.c.slice_id.in_(slice_ids)
    return _rows(db, revision_ids, chosen)


def rows_past_a_bound(db: sa.Connection, revision_id: int) -> list[SliceRow]:
    """The slices with a figure that is firing or on watch. The store picks them out."""
    body, states = sa.cast(verdicts.c.body, sa.Text), ("firing", "watch")
    likely = _rows(db, [revision_id], sa.or_(*(body.contains(f'"{each}"') for each in states)))
    return [row for row in likely if any(each.state in states for each in row.verdicts.values())]


def _rows(
    db: sa.Connection, revision_ids: Collection[int], chosen: sa.ColumnElement[bool]
) -> list[SliceRow]:
    columns = results.c["revision_id", "slice", "slice_id", "row_count", "positives", *HEADLINE]
    query = (
        sa.select(*columns, *VERDICT_COLUMNS)
        .outerjoin_from(results, verdicts, same_result(verdicts))
        .where(results.c.revision_id.in_(revision_ids), chosen)
        .order_by(results.c.position)
    )
    found = db.execute(query).all()
    return [
        SliceRow(
            revision_id,
            Slice.from_json(slice_json),
            slice_id,
            rows,
            positives,
            dict(zip(HEADLINE, values, strict=True)),
            _parsed(judged, numbers),
        )
        for revision_id, slice_json, slice_id, rows, positives, *values, judged, numbers in found
    ]


@lru_cache(maxsize=8_192)
def _parsed(body: str | None, numbers: bytes | None) -> dict[str, Verdict]:
    """Every page reads the newest window's, and a monitor's page reads most of them twice."""
    return to_verdicts(body, numbers)
