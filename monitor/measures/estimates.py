"""ROC-AUC and PR-AUC expected from the scores alone (confidence-based performance estimation)."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.domain.table import FigureColumn
from monitor.measures.areas import area_figures
from monitor.measures.interface import Compared
from monitor.measures.pooling import counts_at
from monitor.measures.ranking import Ranked, Ranking
from monitor.measures.rankings import Rankings

_PARTS = np.arange(1, 8) / 8
_AT_ONCE = 16


def estimates(slices: Sequence[Compared]) -> list[dict[str, Figure]]:
    """The areas if each row were positive as often as the baseline's rows with its score.

    The interval is where the measured value should fall, if that still holds.
    """
    names, found = {"estimated_roc_auc": "roc_auc", "estimated_pr_auc": "pr_auc"}, []
    for start in range(0, len(slices), _AT_ONCE):
        expected = [_expected(*each) for each in slices[start : start + _AT_ONCE]]
        rankings = [each for each in expected if isinstance(each, Ranking)]
        areas = iter(FigureColumn.by_slice(area_figures(Rankings(rankings))) if rankings else ())
        for each in expected:
            own = next(areas) if isinstance(each, Ranking) else {}
            found.append(
                {
                    name: Figure.undefined(each) if isinstance(each, str) else own[area]
                    for name, area in names.items()
                }
            )
    return found


def _expected(own: Curve | None, size: float, baseline: Curve | None) -> Ranking | str:
    """The ranking with each row split between the classes, or the reason that there is none."""
    if own is None or baseline is None or not (baseline.positives and baseline.negatives):
        return "no_rows" if own is None else "no_baseline"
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
    return Ranking(positives, negatives, pending)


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
