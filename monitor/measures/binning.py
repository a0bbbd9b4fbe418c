"""Makes binned rows of a labelled sample, or of the curves of a window's cells."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.binned import (
    FIRST_VALUE,
    NULL,
    UNLISTED,
    BinnedColumn,
    BinnedRows,
    LabelledSample,
    scale_of,
)
from monitor.domain.results import Result
from monitor.domain.sample import Column, number_in, spelt
from monitor.domain.thresholds import roundest

_RANGES, _VALUES = 64, 100
_ROWS_A_RANGE = 5
_COMMON_NUMBER = 0.005
"""A number that has this share of the rows is a code or a default, and gets a bin of its own."""
_CURVE_ENTRIES = 50_000


def bin_sample(labelled: LabelledSample) -> BinnedRows:
    """In the order of the scores, so that a row's position says nothing of when it came."""
    order = labelled.sample.scores.argsort(kind="stable")
    sample = labelled.sample.take(order)
    distinct, ranks = np.unique(sample.scores, return_inverse=True)
    columns = {name: _feature(column) for name, column in sample.features.items()}
    for name, key in sample.keys.items():
        codes = np.where(key.codes < 0, NULL, key.codes + FIRST_VALUE)
        columns[name] = BinnedColumn(codes, list(key.texts), is_key=True)
    return BinnedRows(
        ranks,
        labelled.is_positive[order],
        sample.weights,
        labelled.counts[order],
        sample.weights**2,
        scale_of(distinct),
        columns,
    )


def bin_curves(cells: Sequence[Result]) -> BinnedRows:
    """`cells` are the slices of one level, each with its curve. A step of one becomes an entry."""
    parts = [
        _steps(cell, at, is_positive) for at, cell in enumerate(cells) for is_positive in (0, 1)
    ]
    groups, scores, *amounts = np.concatenate(parts, axis=1)
    # Close scores are taken as tied, so that thousands of cells stay quick to search.
    grid = np.unique(scores)
    if len(grid) > (most := max(_CURVE_ENTRIES // len(cells), 64)):
        grid = np.unique(np.quantile(scores, np.arange(most) / most, method="lower"))
    keys = groups.astype(np.int64) * len(grid) + grid.searchsorted(scores, "right") - 1
    keys, entry = np.unique(keys, return_inverse=True)
    weights, counts, squares = (np.bincount(entry, each).astype(float) for each in amounts)
    group, ranks = np.divmod(keys, max(len(grid), 1))
    columns = {}
    for at, name in enumerate(cells[0].slice.columns):
        own = [cell.slice[at][1] for cell in cells]
        values = sorted({value for value in own if value is not None})
        code_of = {None: NULL} | {value: code for code, value in enumerate(values, FIRST_VALUE)}
        codes = np.array([code_of[value] for value in own])[group // 2]
        columns[name] = BinnedColumn(codes, values, is_key=True)
    return BinnedRows(ranks, group % 2 == 1, weights, counts, squares, scale_of(grid), columns)


def _steps(cell: Result, position: int, is_positive: int) -> Floats:
    """For one class of one cell: the group, score, weight, rows and squares of each step."""
    curve = cell.curves[""]
    total = curve.counts[1 - is_positive]
    steps, lower = np.diff(total, prepend=0.0), curve.thresholds
    between = steps * curve.spread[1 - is_positive]
    scores = np.concatenate([lower, lower / 2 + np.append(lower[0], lower[:-1]) / 2])
    weights = np.concatenate([steps - between, between])
    rows = cell.positives if is_positive else cell.labelled - cell.positives
    mean_weight = total[-1] / rows if rows and total[-1] else 1.0
    unevenness = (cell.labelled + cell.pending) / cell.effective_rows if cell.effective_rows else 1
    group = np.full(len(scores), 2 * position + is_positive)
    table = [group, scores, weights, weights / mean_weight, weights * mean_weight * unevenness]
    return np.array(table)[:, weights > 0]


def _feature(column: Column) -> BinnedColumn:
    least = max(_COMMON_NUMBER * len(column), _ROWS_A_RANGE)
    listed = {
        value: number
        for value, rows in column.commonest(_VALUES)[0].items()
        if np.isnan(number := number_in(value)) or rows >= least
    }
    values, is_number = list(listed), ~np.isnan(column.numbers)
    common = {number for number in listed.values() if not np.isnan(number)}
    edges = sorted(common | _round_edges(np.sort(column.numbers[is_number])))
    codes = np.where(column.codes < 0, NULL, UNLISTED).astype(np.uint16)
    ranges = np.searchsorted(edges, column.numbers[is_number], "right")
    codes[is_number] = FIRST_VALUE + len(values) + ranges
    code_of = {value: code for code, value in enumerate(values, FIRST_VALUE)}
    own = np.array([*(code_of.get(text, 0) for text in column.texts), 0])[column.codes]
    for value, number in listed.items():
        if not np.isnan(number) and spelt(number) == value:
            own[(column.codes < 0) & (column.numbers == number)] = code_of[value]
    return BinnedColumn(np.where(own > 0, own, codes).astype(np.uint16), values, edges)


def _round_edges(ascending: Floats) -> set[float]:
    """The roundest number between each two quantiles. It reads well, and is no row's own value."""
    ranges = min(_RANGES, len(ascending) // _ROWS_A_RANGE)
    if not ranges:
        return set()
    at = ((np.arange(ranges) + 0.5) * len(ascending) / ranges).astype(int)
    quantiles = np.unique(ascending[at]).tolist()
    return set(map(roundest, quantiles, quantiles[1:]))
