"""The results and curves of one revision."""

from collections.abc import Collection, Mapping, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from pydantic_core import from_json

from monitor.domain.results import Figure, Result
from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdict
from monitor.store import packing
from monitor.store.schema import results, revisions, snapshots, verdicts

if TYPE_CHECKING:
    from monitor.domain.curves import Curve

Wanted = Collection[Slice] | None
"""The slices to load; None means all of them."""

OF_A_VERSION = ("row_count", "labelled", "positives", "body")
RESULT_COLUMNS = (
    *results.c["slice", "row_count", "labelled", "positives"],
    sa.cast(results.c.body, sa.Text).label("body"),
    results.c.numbers,
)
"""What `to_result` takes."""

_DEFAULTS = {kind: [*map(kind._field_defaults.get, kind._fields)] for kind in (Figure, Verdict)}


def reorder_slices(db: sa.Connection, generation_id: int, columns: Sequence[str]) -> None:
    """Name each stored cross by its columns in this order, which is how it is looked up."""
    own = sa.select(revisions.c.id).where(revisions.c.generation_id == generation_id)
    stored = db.scalars(sa.select(results.c.slice).where(results.c.revision_id.in_(own)).distinct())
    moves = [
        {"old": old.id, "slice_id": new.id, "slice": new.to_json(), "level": new.level}
        for old in map(Slice.from_json, stored)
        if (new := old.in_order(columns)) != old
    ]
    for table in (results, snapshots, verdicts) if moves else ():
        chosen = table.c.revision_id.in_(own), table.c.slice_id == sa.bindparam("old")
        rows = [{k: v for k, v in move.items() if k == "old" or k in table.c} for move in moves]
        db.execute(sa.update(table).where(*chosen), rows)


def load_results(db: sa.Connection, revision_id: int, wanted: Wanted = None) -> dict[Slice, Result]:
    """In the order of `Slice.sort_key`, without curves."""
    rows = db.execute(select_results(revision_id, wanted))
    return {result.slice: result for result in starmap(to_result, rows)}


def select_results(revision_id: int, wanted: Wanted) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(*RESULT_COLUMNS).where(*_of(results, revision_id, wanted))
    return query.order_by(results.c.position)


def load_curves(
    db: sa.Connection, revision_id: int, wanted: Wanted = None
) -> "dict[Slice, dict[str, Curve]]":
    """By slice, then by model. Retention may have deleted them."""
    # Curves need NumPy, which the commands that print only figures should not wait for.
    from monitor.store.curve_bytes import curve_from_bytes

    query = by_slice(snapshots, revision_id, wanted, snapshots.c.model, snapshots.c.points)
    curves: dict[Slice, dict[str, Curve]] = {}
    for slice_json, model, points in db.execute(query.order_by(snapshots.c.model)):
        curves.setdefault(Slice.from_json(slice_json), {})[model] = curve_from_bytes(points)
    return curves


def load_file_curves(
    db: sa.Connection, revision_id: int, wanted: Collection[Slice]
) -> "dict[Slice, dict[str, Curve]]":
    """The same of a baseline file, which may spell the wanted slices' values otherwise."""
    from monitor.source.spellings import respelt

    curves = load_curves(db, revision_id, wanted)
    if missing := set(wanted) - curves.keys():
        stored = db.scalars(sa.select(results.c.slice).where(results.c.revision_id == revision_id))
        own = list(map(Slice.from_json, stored))
        pairs = zip(own, respelt(own, wanted), strict=True)
        names = {theirs: ours for theirs, ours in pairs if ours in missing}
        curves |= {names[s]: each for s, each in load_curves(db, revision_id, list(names)).items()}
    return curves


def to_result(
    slice_json: str, rows: int, labelled: int, positives: int, body: str, numbers: bytes | None
) -> Result:
    packed = packing.named(numbers, packing.RESULT)
    return result_of(
        Slice.from_json(slice_json), rows, labelled, positives, from_json(body), packed
    )


def result_of(
    slice: Slice,
    rows: int,
    labelled: int,
    positives: int,
    body: dict[str, Any],
    packed: Mapping[str, dict[Any, Any]] = {},
) -> Result:
    numbers = packed.get("", body)
    return Result(
        slice,
        rows,
        labelled,
        positives,
        {
            name: Figure(**{"value": None, **fields, **packed.get(name, {})})
            for name, fields in packing.figures_in(body).items()
        },
        int(numbers.get("pending", 0)),
        body.get("excluded", {}),
        tuple(body.get("diagnoses", ())),
        tuple(body.get(packing.ODDS) or packed.get(packing.ODDS, {}).values()),
        body.get("details", {}),
        effective_rows=numbers.get("effective_rows", 0.0),
        mean_score=numbers.get("mean_score"),
        score_slope=numbers.get("score_slope"),
        versions={
            name: result_of(slice, *(own[key] for key in OF_A_VERSION))
            for name, own in body.get("versions", {}).items()
        },
    )


def same_result(table: sa.Table) -> sa.ColumnElement[bool]:
    """Joins verdicts or snapshots to their result."""
    return (table.c.revision_id == results.c.revision_id) & (table.c.slice_id == results.c.slice_id)


def by_name(entry: Figure | Verdict) -> dict[str, Any]:
    """Its fields, less those that have their default. So old rows stay valid."""
    fields = zip(entry._fields, _DEFAULTS[type(entry)], entry)  # noqa: B905
    return {name: value for name, default, value in fields if value != default}


def count_edit(db: sa.Connection, revision_id: int) -> None:
    edited = sa.update(revisions).where(revisions.c.id == revision_id)
    db.execute(edited.values(edits=revisions.c.edits + 1))


def _of(table: sa.Table, revision_id: int, wanted: Wanted) -> list[sa.ColumnElement[bool]]:
    conditions = [table.c.revision_id == revision_id]
    if wanted is not None:
        conditions.append(table.c.slice_id.in_([slice.id for slice in wanted]))
    return conditions


def by_slice(
    table: sa.Table, revision_id: int, wanted: Wanted, *columns: sa.ColumnElement[Any]
) -> sa.Select[*tuple[Any, ...]]:
    return (
        sa.select(results.c.slice, *columns)
        .join_from(table, results, same_result(table))
        .where(*_of(table, revision_id, wanted))
        .order_by(results.c.position)
    )
