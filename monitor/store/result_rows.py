"""Writes a table of results as the store's rows, with no object for each slice or figure."""

from collections.abc import Collection
from typing import Any

import numpy as np
import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.domain.metrics import HEADLINE
from monitor.domain.results import Figure
from monitor.domain.table import FigureColumn, ResultTable, optional
from monitor.store import packing
from monitor.store.curve_bytes import curves_to_bytes
from monitor.store.database import insert_rows, json_text
from monitor.store.results import OF_A_VERSION, by_name, count_edit
from monitor.store.schema import results, snapshots

Body = dict[str, Any]


def save_results(db: sa.Connection, revision_id: int, table: ResultTable) -> None:
    ids, columns = [slice.id for slice in table], named_columns(table, is_packed=True)
    insert_rows(
        db,
        results,
        revision_id=[revision_id] * len(table),
        slice_id=ids,
        position=range(len(table)),
        numbers=packing.pack(_numbers(table)),
        **columns | {"body": list(map(json_text, columns["body"]))},
    )
    insert_rows(
        db,
        snapshots,
        revision_id=[revision_id] * sum(map(len, table.curves)),
        slice_id=[id for id, curves in zip(ids, table.curves, strict=True) for _ in curves],
        model=[model for curves in table.curves for model in curves],
        points=[*curves_to_bytes([each for curves in table.curves for each in curves.values()])],
    )


def replace_results(db: sa.Connection, revision_id: int, table: ResultTable) -> None:
    """For results of the same rows that have more figures."""
    for stored in (results, snapshots):
        db.execute(sa.delete(stored).where(stored.c.revision_id == revision_id))
    save_results(db, revision_id, table)
    count_edit(db, revision_id)


def save_figures(
    db: sa.Connection, revision_id: int, table: ResultTable, metrics: Collection[str]
) -> None:
    """Store these metrics, of which none is packed, and leave the other figures as they are."""
    own = results.c.revision_id == revision_id
    bodies = dict(db.execute(sa.select(results.c.slice_id, results.c.body).where(own)).all())
    chosen = {name: column for name, column in table.figures.items() if name in metrics}
    rows = [
        {"id": slice.id, "body": body | {"figures": packing.figures_in(body) | figures}}
        for slice, figures in zip(table, _figures(chosen, len(table), ()), strict=True)
        if figures and (body := bodies.get(slice.id))
    ]
    if rows:
        db.execute(sa.update(results).where(own, results.c.slice_id == sa.bindparam("id")), rows)


def named_columns(table: ResultTable, is_packed: bool = False) -> dict[str, list[Any]]:
    """Each body has its numbers by name, but for those that are packed."""
    # The headline figures also get columns, for people who query the store with SQL.
    return {metric: optional(table.value(metric)) for metric in HEADLINE} | {
        "slice": [slice.to_json() for slice in table],
        "level": [slice.level for slice in table],
        "row_count": table.rows.tolist(),
        "labelled": table.labelled.tolist(),
        "positives": table.positives.tolist(),
        "body": _bodies(table, is_packed),
    }


def _bodies(table: ResultTable, is_packed: bool) -> list[Body]:
    figures = _figures(table.figures, len(table), packing.PACKED_METRICS if is_packed else ())
    bodies: list[Body] = [{"figures": packing.shortened(each)} for each in figures]
    others = {name: getattr(table, name) for name in ("excluded", "diagnoses", "details")}
    if not is_packed:
        others |= {name: optional(getattr(table, name)) for name in packing.PACKED_COLUMNS}
        others[packing.ODDS] = [
            [] if None in row else row for row in optional(table.pr_auc_by_odds)
        ]
    for name, column in others.items():
        for body, value in zip(bodies, column, strict=True):
            if value or not is_packed:
                body[name] = value
    for name, own in table.versions.items():
        columns = named_columns(own)
        for at, row in enumerate(table.positions(own.ids).tolist()):
            version = {key: columns[key][at] for key in OF_A_VERSION}
            bodies[row].setdefault("versions", {})[name] = version
    return bodies


def _figures(columns: dict[str, FigureColumn], rows: int, packed: Collection[str]) -> list[Body]:
    """Each slice's. Of a figure that is packed, only any reason is left to name."""
    found: list[Body] = [{} for _ in range(rows)]
    for metric, column in columns.items():
        at = column.applies.nonzero()[0].tolist()
        if metric in packed:
            reasons = column.reason[at].tolist()
            named = {reason: by_name(Figure(None, reason=reason)) for reason in set(reasons)}
            fields = map(named.__getitem__, reasons)
        else:
            fields = map(by_name, filter(None, column.figures()))
        for row, each in zip(at, fields, strict=True):
            found[row][metric] = each
    return found


def _numbers(table: ResultTable) -> Floats:
    numbers = np.full((len(packing.RESULT.places), len(table)), np.nan)
    for row, (name, field) in zip(numbers, packing.RESULT.places, strict=True):
        if isinstance(field, int):
            row[:] = table.pr_auc_by_odds[:, field]
        elif owner := table.figures.get(name) if name else table:
            row[:] = getattr(owner, field)
            if field in packing.ZERO_IF_ABSENT:
                row[row == 0] = np.nan
    return numbers.T
