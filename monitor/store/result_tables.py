"""Loads a revision's results straight into a table, with no object for each slice or figure."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json

from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.domain.runs import Indices
from monitor.domain.slices import Slice
from monitor.domain.table import NO_ODDS, FigureColumn, ResultTable
from monitor.store import packing
from monitor.store.results import OF_A_VERSION, RESULT_COLUMNS, Wanted, select_results

_NUMBERS = [(name, Figure._field_defaults.get(name)) for name in Figure._fields[:-1]]


def load_table(
    db: sa.Connection,
    revision_id: int,
    wanted: Wanted,
    levels: set[frozenset[str]],
    is_kept: Callable[[str], bool],
) -> ResultTable:
    """Without curves. It has the slices of these sets of columns, and the metrics to be kept."""
    found = db.execute(select_results(revision_id, wanted)).all()
    rows = [row for row in found if frozenset(Slice.from_json(row[0]).columns) in levels]
    texts, *counts, bodies, numbers = [*zip(*rows, strict=True)] or [()] * len(RESULT_COLUMNS)
    # With their numbers packed, thousands of slices have only a few distinct bodies.
    code_of = {body: at for at, body in enumerate(dict.fromkeys(bodies))}
    codes = np.array([code_of[body] for body in bodies], np.intp)
    slices = list(map(Slice.from_json, texts))
    table = _table(slices, counts, list(map(from_json, code_of)), codes, is_kept)
    return _with_numbers(table, packing.unpack(numbers, packing.RESULT)) if any(numbers) else table


def _table(
    slices: list[Slice],
    counts: Sequence[Sequence[int]],
    bodies: Sequence[Mapping[str, Any]],
    codes: Indices,
    is_kept: Callable[[str], bool],
) -> ResultTable:
    """`codes` has each slice's position in `bodies`."""
    rows = codes.tolist()

    def distinct(key: str, default: Any = None) -> list[Any]:
        return [body.get(key) or default for body in bodies]

    def each(values: list[Any]) -> list[Any]:
        return [values[code] for code in rows]

    def numbers(key: str, default: float | None) -> Floats:
        return np.array([body.get(key, default) for body in bodies], float)[codes]

    figures, versions = list(map(packing.figures_in, bodies)), {}
    for name in _names(of_versions := distinct("versions", {})):
        own = {s: v[name] for s, v in zip(slices, each(of_versions), strict=True) if name in v}
        *own_counts, own_bodies = ([v[key] for v in own.values()] for key in OF_A_VERSION)
        versions[name] = _table([*own], own_counts, own_bodies, np.arange(len(own)), is_kept)
    row_counts, labelled, positives = np.array(counts, np.int64)
    return ResultTable(
        slices,
        row_counts,
        labelled,
        positives,
        numbers("pending", 0).astype(np.int64),
        numbers("effective_rows", 0),
        numbers("mean_score", None),
        numbers("score_slope", None),
        np.array(distinct(packing.ODDS, NO_ODDS)).reshape(-1, len(NO_ODDS))[codes],
        each(distinct("excluded", {})),
        each(list(map(tuple, distinct("diagnoses", ())))),
        each(distinct("details", {})),
        [{}] * len(slices),
        {
            name: FigureColumn._make(part[codes] for part in _figures(name, figures))
            for name in filter(is_kept, _names(figures))
        },
        versions,
    )


def _with_numbers(table: ResultTable, numbers: Floats) -> ResultTable:
    """Fills in those that were packed."""
    for column, (name, field) in zip(numbers.T, packing.RESULT.places, strict=True):
        if isinstance(field, int):
            table.pr_auc_by_odds[:, field] = column
        elif (owner := table.figures.get(name) if name else table) is not None:
            is_set = ~np.isnan(column)
            getattr(owner, field)[is_set] = column[is_set]
    return table


def _figures(metric: str, stored: Sequence[Mapping[str, Any]]) -> FigureColumn:
    known = [each.get(metric) or {} for each in stored]
    value, low, high, variance, size, error = (
        np.array([each.get(name, default) for each in known], float) for name, default in _NUMBERS
    )
    reason = np.array([each.get("reason") for each in known], object)
    applies = np.array([metric in each for each in stored], bool)
    return FigureColumn(value, low, high, variance, size, error, reason, applies)


def _names(entries: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(entries)))
