"""Where a ranking has lost its top, as when flagged rows are blocked, and its figures below."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import Figure, Result
from monitor.measures.pooling import (
    counts_at,
    curve_pr_auc,
    curve_roc_auc,
    pr_auc_by_odds,
    score_regression,
)

_FEWEST_ROWS = 30
"""That must be missing from the top, so that chance cannot explain it."""
_KEPT_SHARE = 0.85
"""The top has lost its labels if it keeps less than this share of them."""
_FEWEST_POSITIVES_SHARE = 0.02
_FEWEST_WINDOWS = 3
_DRIFT, _SIGMAS = 0.15, 3.0


def highest_seen(curve: Curve, row_weight: float, baseline: Sequence[Curve]) -> float | None:
    """The highest score that still gets labels, if there is a sharp edge that the baseline lacks.

    A model that breaks may stop giving high scores too, but its scores thin out with no edge.
    """
    labelled = curve.true_positives + curve.false_positives
    baseline = [each for each in baseline if each.positives + each.negatives]
    if not labelled[-1] or len(baseline) < _FEWEST_WINDOWS:
        return None
    top = curve.thresholds[0]
    if not curve.pending[-1] and any(each.thresholds[0] <= top for each in baseline):
        return None
    counts = np.array([counts_at(each, curve.thresholds) for each in baseline])
    totals = np.array([[each.positives + each.negatives] for each in baseline])
    # For each baseline window, its share of labelled rows at or above, and above, each threshold.
    at, above = (counts[:, part, :2].sum(axis=1) / totals for part in (0, 1))
    edge = _edge_of_labels(curve, labelled, row_weight, at.min(axis=0))
    if edge is None:
        edge = _edge_of_rows(labelled, row_weight, at, above)
    positives = sum(each.positives for each in baseline)
    if edge is None or counts[:, 1, 0, edge].sum() < _FEWEST_POSITIVES_SHARE * positives:
        return None
    return float(curve.thresholds[edge])


def truncated(result: Result, highest: float) -> Result:
    """The counts and headline figures of the rows that score no more than that."""
    if not (whole := result.curves.get("")):
        return replace(result, figures={})
    kept = whole.thresholds <= highest
    lost = counts_at(whole, np.array([highest]))[1][:, 0]
    if not lost.any():
        return result
    if not kept.any():
        return replace(result, rows=0, labelled=0, positives=0, pending=0, figures={})
    tp, fp, pending = (
        (each[kept] - gone).clip(0) for each, gone in zip(whole.counts, lost, strict=True)
    )
    spread = None if whole.spread is None else whole.spread[:, kept] * (np.arange(kept.sum()) > 0)
    curve = Curve(whole.thresholds[kept], tp, fp, pending, spread)
    labelled = curve.positives + curve.negatives
    labelled_share = _share(labelled, whole.positives + whole.negatives)
    positives_share, pr_auc = _share(curve.positives, whole.positives), curve_pr_auc(curve)
    values = {
        "roc_auc": (curve_roc_auc(curve), positives_share),
        "pr_auc": (pr_auc, positives_share),
        "prevalence": (curve.positives / labelled if labelled else None, labelled_share),
    }
    labelled_rows = round(result.labelled * labelled_share)
    pending_rows = round(result.pending * _share(float(pending[-1]), float(whole.pending[-1])))
    mean_score, score_slope = score_regression(curve)
    return replace(
        result,
        rows=labelled_rows + pending_rows + sum(result.excluded.values()),
        labelled=labelled_rows,
        positives=round(result.positives * positives_share),
        pending=pending_rows,
        figures=result.figures
        | {name: _restated(result.figures[name], *values[name]) for name in values},
        pr_auc_by_odds=pr_auc_by_odds(curve, pr_auc) if pr_auc else (),
        mean_score=mean_score,
        score_slope=score_slope,
    )


def _edge_of_labels(
    curve: Curve, labelled: Floats, row_weight: float, baseline: Floats
) -> int | None:
    """The first point below a top whose rows are there, but have no labels."""
    pending, rows = curve.pending, labelled + curve.pending
    last = int((pending - rows * pending[-1] / rows[-1]).argmax())
    if not pending[-1] or last + 1 == len(rows):
        return None
    # The rows just below the top, as many again, must be like the rest.
    band = min(int(rows.searchsorted(2 * rows[last])), len(rows) - 1)
    top, near, rest = (
        pending[last] / rows[last],
        _share(pending[band] - pending[last], rows[band] - rows[last]),
        _share(pending[-1] - pending[last], rows[-1] - rows[last]),
    )
    chance = np.sqrt(rows[last] * rest * (1 - rest) * row_weight)
    is_many = (top - rest) * rows[last] >= max(_FEWEST_ROWS * row_weight, 6 * chance)
    is_sharp = 1 - top < _KEPT_SHARE * (1 - rest) and near - rest < (top - rest) / 5
    # A holdout's weights make up for the rows that have no label.
    is_short = (
        labelled[last] / labelled[-1]
        + 3 * np.sqrt(baseline[last] * _step(labelled, last, row_weight) / labelled[-1])
        < _KEPT_SHARE * baseline[last]
    )
    return last + 1 if is_many and is_sharp and is_short else None


def _edge_of_rows(labelled: Floats, row_weight: float, at: Floats, above: Floats) -> int | None:
    """The highest labelled point, if the scores stop dead there and are the baseline's below it."""
    top = int((labelled > 0).argmax())
    lost, unit = above[:, top], _step(labelled, top, row_weight)
    if lost.mean() >= 1 or lost.min() * labelled[-1] < _FEWEST_ROWS * unit:
        return None
    expected = (at.mean(axis=0) - lost.mean()) / (1 - lost.mean()) * labelled[-1]
    # At every depth from the very top down, within what chance and some drift allow.
    rows, expected = labelled[top:] / unit, expected[top:] / unit
    is_alike = abs(expected - rows) <= _DRIFT * rows + _SIGMAS * np.sqrt(rows) + 1
    return top if is_alike.all() else None


def _step(labelled: Floats, last: int, row_weight: float) -> float:
    """The weight of one labelled row at the top, where a holdout's are heavy."""
    if row_weight == 1 or not labelled[last]:
        return row_weight
    return max(row_weight, float(labelled[(labelled > 0).argmax()]))


def _restated(figure: Figure, value: float | None, share: float) -> Figure:
    """With the variance of a share at the new value, on the part of the evidence that is left."""
    if value is None or figure.value is None or not share:
        return Figure.undefined(figure.reason or "one_class")
    shape = _share(value * (1 - value), figure.value * (1 - figure.value))
    return Figure(
        value, None, None, figure.variance * shape / share, figure.size * share, figure.error
    )


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
