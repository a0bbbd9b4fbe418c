"""Figures that set a window's curves beside the baseline's.

They need no rows, so judging works them out again whenever the baseline changes.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from monitor.config.measures import Measures
from monitor.domain.curves import Curve
from monitor.domain.metrics import METRICS
from monitor.domain.results import Figure
from monitor.domain.slices import Slice
from monitor.domain.table import FigureColumn, ResultTable
from monitor.measures.estimates import estimates
from monitor.measures.score_drift import score_drift

Comparison = Callable[[Curve | None, float, Curve | None], dict[str, Figure]]
"""From a slice's curve, its effective rows and the baseline's curve."""

COMPARISONS: dict[str, Comparison] = {"score_drift": score_drift, "estimate": estimates}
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
    for row, slice_ in enumerate(table):
        for comparison in comparisons if has_curves[row] else ():
            size = float(table.effective_rows[row]) or scored[row]
            found[row] |= comparison(table.curves[row].get(""), size, baseline.get(slice_))
    metrics = {metric: None for figures in found for metric in figures}
    columns = {name: FigureColumn.of([each.get(name) for each in found]) for name in metrics}
    return replace(table, figures=table.figures | columns)
