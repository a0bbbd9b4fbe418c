"""Arithmetic on curves, for when the rows are gone."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import ODDS_SHIFTS
from monitor.measures.curves import DEPTHS, EVERY_POINT, with_spread

_NEGATIVE_SCALES = np.exp(-np.array(ODDS_SHIFTS))[:, None]
_LARGEST_SCORE = 1e100
_UNSHIFTED = ODDS_SHIFTS.index(0.0)


def pool(curves: Sequence[Curve], weights: Sequence[float] | None = None) -> Curve:
    """The curve of all the curves' rows together, each one's counts times its weight.

    It is as bounded as any curve. Between a curve's points its counts are interpolated,
    but ties stay at their score, so curves that hold every score pool exactly.
    """
    thresholds = np.unique(np.concatenate([curve.thresholds for curve in curves]))[::-1]
    factors = [1.0] * len(curves) if weights is None else weights
    parts = list(zip(curves, factors, strict=True))
    # Thinning first keeps the cost linear in the number of curves.
    if len(thresholds) > 16 * EVERY_POINT:
        thresholds = thresholds[np.linspace(0, len(thresholds) - 1, 16 * EVERY_POINT).astype(int)]
    counts, above = np.zeros((2, 3, len(thresholds)))
    for curve, factor in parts:
        at_or_above, strictly_above = counts_at(curve, thresholds)
        counts += factor * at_or_above
        above += factor * strictly_above
    if len(thresholds) > EVERY_POINT:
        picks = [column.searchsorted(DEPTHS * column[-1]) for column in counts]
        kept = np.unique(np.concatenate([*picks, [len(thresholds) - 1]]))
        thresholds, counts, above = thresholds[kept], counts[:, kept], above[:, kept]
    return with_spread(thresholds.copy(), counts, above)


def counts_at(curve: Curve, thresholds: Floats) -> tuple[Floats, Floats]:
    """Positives, negatives and pending rows at or above, and strictly above, any thresholds."""
    own = curve.thresholds
    counts = np.zeros((3, len(own) + 1))
    counts[:, 1:] = curve.counts
    higher = len(own) - own[::-1].searchsorted(thresholds, "right")
    step = np.minimum(higher, len(own) - 1)
    above = counts[:, higher]
    if curve.spread is not None:
        # Halved, the widest range of doubles has a finite length.
        upper, lower = own[np.maximum(higher - 1, 0)] / 2, own[step] / 2
        way = np.divide(
            upper - thresholds / 2, upper - lower, out=np.zeros(len(step)), where=upper > lower
        )
        above += (counts[:, step + 1] - above) * curve.spread[:, step] * way
    return np.where(own[step] == thresholds, counts[:, step + 1], above), above


def curve_roc_auc(curve: Curve) -> float | None:
    """The area under the curve's ROC curve; None with one class."""
    if not (curve.positives and curve.negatives):
        return None
    tp, fp = (np.diff(counts, prepend=0.0) for counts in curve.counts[:2])
    ahead = curve.false_positives - fp / 2
    if curve.spread is not None:
        # Within a step, the rows between its thresholds outscore those tied at the lower one.
        ahead += fp * (curve.spread[1] - curve.spread[0]) / 2
    lost = float((tp * ahead).sum()) / (curve.positives * curve.negatives)
    return min(max(1 - lost, 0.0), 1.0)


def curve_pr_auc(curve: Curve) -> float | None:
    """The average precision of the curve's PR curve; None with one class."""
    if not (curve.positives and curve.negatives):
        return None
    return min(float(_average_precisions(curve, np.ones((1, 1)))[0]), 1.0)


def pr_auc_by_odds(curve: Curve, exact: float) -> tuple[float, ...]:
    """PR-AUC at each of ODDS_SHIFTS, moved in log odds so that no shift gives the exact value."""
    areas = _average_precisions(curve, _NEGATIVE_SCALES).tolist()
    rough = areas[_UNSHIFTED]
    if abs(exact - rough) > 1e-12 and 0 < rough < 1 and exact < 1:
        odds = exact * (1 - rough) / (rough * (1 - exact))
        areas = [area * odds / (area * odds + 1 - area) for area in areas]
    areas[_UNSHIFTED] = exact
    return tuple([min(area, 1.0) for area in areas])


def _average_precisions(curve: Curve, scales: Floats) -> Floats:
    """Average precision with the negatives scaled by each row of `scales`."""
    gained = curve.true_positives.copy()
    gained[1:] -= curve.true_positives[:-1]
    steps = (gained > 0).nonzero()[0]
    gained, tp = gained[steps], curve.true_positives[steps]
    fp = curve.false_positives[steps]
    if curve.spread is not None and (spread := curve.spread[0, steps]).any():
        # Positives between two thresholds are on average halfway through the step.
        fp = fp - (fp - curve.false_positives[steps - 1]) * spread / 2
        tp = tp - gained * spread / 2
    areas: Floats = (tp / (tp + scales * fp)) @ gained / curve.positives
    return areas


def score_regression(curve: Curve) -> tuple[float | None, float | None]:
    """The labelled rows' mean score, and the least-squares slope of the label on the score."""
    total, scores = curve.positives + curve.negatives, curve.thresholds
    if not total or max(abs(scores[0]), abs(scores[-1])) > _LARGEST_SCORE:
        return None, None
    positives, rows = curve.true_positives.copy(), curve.true_positives + curve.false_positives
    positives[1:] -= curve.true_positives[:-1]
    rows[1:] -= rows[:-1].copy()
    mean = float(rows @ scores) / total
    centred = scores - mean
    scatter = float(rows @ centred**2)
    return mean, float(positives @ centred) / scatter if scatter > 1e-200 else None
