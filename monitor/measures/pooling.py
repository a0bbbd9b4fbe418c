"""Arithmetic on curves, for when the rows are gone."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve, Curves
from monitor.domain.results import ODDS_SHIFTS
from monitor.domain.runs import Runs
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
    return with_spread(Runs([len(thresholds)]), thresholds.copy(), counts, above).only()


def counts_at(curve: Curve, thresholds: Floats) -> tuple[Floats, Floats]:
    """Positives, negatives and pending rows at or above, and strictly above, any thresholds."""
    own = curve.thresholds
    counts = np.zeros((3, len(own) + 1))
    counts[:, 1:] = curve.counts
    higher = len(own) - own[::-1].searchsorted(thresholds, "right")
    step = np.minimum(higher, len(own) - 1)
    above = counts[:, higher]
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
    # Within a step, the rows between its thresholds outscore those tied at the lower one.
    ahead += fp * (curve.spread[1] - curve.spread[0]) / 2
    lost = float((tp * ahead).sum()) / (curve.positives * curve.negatives)
    return min(max(1 - lost, 0.0), 1.0)


def curve_pr_auc(curve: Curve) -> float | None:
    """The average precision of the curve's PR curve; None with one class."""
    if not (curve.positives and curve.negatives):
        return None
    return min(float(_average_precisions(Curves.of([curve]), np.ones((1, 1)))[0, 0]), 1.0)


def pr_auc_by_odds(curves: Curves, exact: Floats) -> Floats:
    """PR-AUC at each of ODDS_SHIFTS, moved in log odds so that no shift gives the exact value.

    It has a row for each curve, which is NaN where there is no exact value.
    """
    with np.errstate(all="ignore"):
        areas = _average_precisions(curves, _NEGATIVE_SCALES)
        rough = areas[_UNSHIFTED]
        is_off = (abs(exact - rough) > 1e-12) & (rough > 0) & (rough < 1) & (exact < 1)
        odds = exact * (1 - rough) / (rough * (1 - exact))
        areas = np.where(is_off, areas * odds / (areas * odds + 1 - areas), areas)
    areas[_UNSHIFTED] = exact
    return np.where(exact > 0, np.minimum(areas, 1.0), np.nan).T


def _average_precisions(curves: Curves, scales: Floats) -> Floats:
    """Average precision with the negatives scaled by each row of `scales`. A column a curve."""
    tp, fp, _ = curves.counts
    gained = tp - curves.runs.previous(tp)
    steps = (gained > 0).nonzero()[0]
    runs, gained, spread = curves.runs.keeping(steps), gained[steps], curves.spread[0, steps]
    # Positives between two thresholds are on average halfway through the step.
    tp, fp = tp[steps] - gained * spread / 2, fp[steps] - (fp[steps] - fp[steps - 1]) * spread / 2
    return runs.sums(tp / (tp + scales * fp) * gained) / runs.sums(gained)


def score_regression(curves: Curves) -> tuple[Floats, Floats]:
    """The labelled rows' mean score, and the least-squares slope of the label on the score."""
    runs, scores, (tp, fp, _) = curves.runs, curves.thresholds, curves.counts
    positives, rows = (each - runs.previous(each) for each in (tp, tp + fp))
    with np.errstate(all="ignore"):
        mean = runs.sums(rows * scores) / runs.sums(rows)
        mean[runs.reduce(np.maximum, abs(scores)) > _LARGEST_SCORE] = np.nan
        centred = scores - runs.spread(mean)
        scatter = runs.sums(rows * centred**2)
        return mean, np.where(scatter > 1e-200, runs.sums(positives * centred) / scatter, np.nan)
