"""ROC-AUC and PR-AUC expected from the scores alone (confidence-based performance estimation)."""

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.measures.areas import area_figures
from monitor.measures.pooling import counts_at
from monitor.measures.ranking import Ranked, Ranking

_PARTS = np.arange(1, 8) / 8


def estimates(own: Curve | None, size: float, baseline: Curve | None) -> dict[str, Figure]:
    """The areas if each row were positive as often as the baseline's rows with its score.

    The interval is where the measured value should fall, if that still holds.
    """
    if own is None or baseline is None or not (baseline.positives and baseline.negatives):
        reason = "no_rows" if own is None else "no_baseline"
        return dict.fromkeys(("estimated_roc_auc", "estimated_pr_auc"), Figure.undefined(reason))
    edges, rates = _calibrate(baseline)
    # Rows between two points of the curve are not tied, and PR-AUC would be too low if they were.
    between = np.outer(own.thresholds[1:], _PARTS) + np.outer(own.thresholds[:-1], 1 - _PARTS)
    scores = np.unique(np.concatenate([edges, own.thresholds, between.ravel()]))
    chances = rates[np.maximum(edges.searchsorted(scores, "right") - 1, 0)]
    at_or_above = counts_at(own, scores)[0].sum(axis=0)
    weights = -np.diff(at_or_above, append=0.0)
    row_weight = own.weight / size
    positives, negatives, pending = (
        Ranked(scores[kept], part[kept], part[kept] * row_weight)
        for part in (weights * chances, weights * (1 - chances), weights * 0)
        for kept in [part > 0]
    )
    areas = area_figures(Ranking(positives, negatives, pending))
    return {"estimated_roc_auc": areas["roc_auc"], "estimated_pr_auc": areas["pr_auc"]}


def _calibrate(baseline: Curve) -> tuple[Floats, Floats]:
    """Ascending scores, and the rate of positives from each one up, which never falls."""
    # It takes a quarter of a second to import, and few monitors need it.
    from scipy.optimize import isotonic_regression

    tp, fp = (np.diff(counts, prepend=0.0)[::-1] for counts in baseline.counts[:2])
    labelled = tp + fp > 0
    rows = (tp + fp)[labelled]
    fit = isotonic_regression(tp[labelled] / rows, weights=rows)
    firsts = fit.blocks[:-1]
    return baseline.thresholds[::-1][labelled][firsts], fit.x[firsts].clip(0, 1)
