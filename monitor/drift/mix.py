"""Splits a move overall into a change in the mix of slices and a change inside them."""

from collections.abc import Mapping

from monitor.domain.curves import Curve
from monitor.domain.slices import OVERALL, Slice
from monitor.drift.case import Case
from monitor.measures.pooling import curve_pr_auc, curve_roc_auc, pool


def _prevalence(curve: Curve) -> float | None:
    total = curve.positives + curve.negatives
    return curve.positives / total if total else None


_FIGURES = {"roc_auc": curve_roc_auc, "pr_auc": curve_pr_auc, "prevalence": _prevalence}


def mix_effect(
    case: Case, metric: str, curves: Mapping[Slice, Mapping[str, Curve]]
) -> float | None:
    """The window's figure, less what it would be if every cell had its baseline share of rows."""
    columns, results = case.monitor.slice_by, case.revision.results
    cells = [slice for slice in curves if slice.columns == columns and results[slice].labelled]
    usual_rows = sum(result.labelled for result in case.normal.get(OVERALL, ()))
    if metric not in _FIGURES or len(cells) < 2 or not usual_rows:
        return None
    windows, rows = len(case.normal[OVERALL]), case.revision.overall.labelled
    weights = []
    for cell in cells:
        # A cell with fewer baseline windows than the whole had no rows in the others.
        usual = sum(result.labelled for result in case.normal.get(cell, ())[:windows]) / usual_rows
        weights.append(usual / (results[cell].labelled / rows))
    if not any(weights):
        return None
    parts = [curves[cell][""] for cell in cells]
    actual, unmixed = (_FIGURES[metric](pool(parts, mix)) for mix in (None, weights))
    return None if actual is None or unmixed is None else actual - unmixed
