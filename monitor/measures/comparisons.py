"""Figures that set a window's curves beside the baseline's.

They need no rows, so judging works them out again whenever the baseline changes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import starmap

from monitor.config.measures import Measures
from monitor.domain.curves import Curve
from monitor.domain.metrics import METRICS
from monitor.domain.results import Figure
from monitor.domain.slices import Slice
from monitor.domain.table import FigureColumn, ResultTable
from monitor.measures.estimates import estimates
from monitor.measures.interface import Compared
from monitor.measures.score_drift import score_drift

Comparison = Callable[[Sequence[Compared]], Iterable[dict[str, Figure]]]

COMPARISONS: dict[str, Comparison] = {
    "score_drift": lambda slices: starmap(score_drift, slices),
    "estimate": estimates,
}
"""By their keys under `measures`."""


def comparisons_of(measures: Measures) -> list[Comparison]:
    return [comparison for key, comparison in COMPARISONS.items() if getattr(measures, key)]


def compared_metrics(measures: Measures) -> list[str]:
    keys = [key for key in COMPARISONS if getattr(measures, key)]
    return [name for name, metric in METRICS.items() if metric.needs in keys]


def compare(table: ResultTable, baseline: Mapping[Slice, Curve], measures: Measures) -> ResultTable:
    """The table with those figures. It is the same object if there are none to work out."""
    comparisons = comparisons_of(measures)
    scored = (table.labelled + table.pending).tolist()
    # A multiclass average has no curve, and nor has a window whose curves retention has deleted.
    has_curves = table.figures["ks"].applies if "ks" in table.figures else [False] * len(table)
    if not comparisons or (any(scored) and not any(table.curves)):
        return table
    found: list[dict[str, Figure]] = [{} for _ in table]
    rows = [row for row, has_curve in enumerate(has_curves) if has_curve]
    sizes = [
        size or count for size, count in zip(table.effective_rows.tolist(), scored, strict=True)
    ]
    slices = [
        Compared(table.curves[row].get(""), sizes[row], baseline.get(table.slices[row]))
        for row in rows
    ]
    for comparison in comparisons:
        for row, figures in zip(rows, comparison(slices), strict=True):
            found[row] |= figures
    return replace(table, figures=table.figures | FigureColumn.by_metric(found))
