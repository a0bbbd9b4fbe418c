"""Where a ranking has lost its top, as when flagged rows are blocked, and its figures below."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve, Curves
from monitor.domain.results import Figure, Result
from monitor.domain.slices import Slice
from monitor.domain.table import ResultTable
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


def highest_seen(
    curve: Curve, row_weight: float, baseline: Sequence[Curve], is_same_model: bool
) -> float | None:
    """The highest score that still gets labels, if there is a sharp edge that the baseline lacks.

    A model that breaks may stop giving high scores too, but its scores thin out with no edge.
    """
    labelled = curve.true_positives + curve.false_positives
    baseline = [each for each in baseline if each.positives + each.negatives]
    if not labelled[-1] or len(baseline) < _FEWEST_WINDOWS:
        return None
    fewest = _FEWEST_ROWS * row_weight
    lacks_rows = all(
        _most_above(each, curve.thresholds[0]) * labelled[-1] >= fewest for each in baseline
    )
    lacks_positives = (
        curve.positives >= fewest and labelled[_first(curve.true_positives)] > _FEWEST_ROWS
    )
    if not (curve.pending[-1] or lacks_rows or lacks_positives):
        return None
    # By baseline window, at or above and then above each threshold, positives and then negatives.
    counts = np.array([counts_at(each, curve.thresholds) for each in baseline])[:, :, :2]
    totals = np.array([[[each.positives + each.negatives]] for each in baseline])
    shares = counts.sum(axis=2) / totals
    # Another model's scores may be on another scale, where the same cut would take other rows.
    rows = (labelled + curve.pending) / row_weight
    is_on_scale = is_same_model or _is_alike(rows, shares[:, 0].mean(axis=0))

    edge = None
    if is_on_scale:
        edge = _edge_of_labels(curve, labelled, row_weight, shares[:, 0].min(axis=0))
    if edge is None:
        edge = _dead_stop(labelled, row_weight, shares)
    positives = np.array([[[each.positives]] for each in baseline])
    # Where a missing label means negative, the top's rows are all there, but none is positive.
    if edge is None and is_on_scale and lacks_positives and positives.all():
        edge = _dead_stop(curve.true_positives, row_weight, counts[:, :, 0] / positives)
    if edge is None or counts[:, 1, 0, edge].sum() < _FEWEST_POSITIVES_SHARE * positives.sum():
        return None
    return float(curve.thresholds[edge])


def weight_at_top(counts: Floats, row_weight: float) -> float:
    """That of one of a curve's highest rows, where a holdout's are heavy."""
    return row_weight if row_weight == 1 else max(row_weight, float(counts[_first(counts)]))


def truncated(table: ResultTable, highest: Mapping[Slice, float]) -> ResultTable:
    """With the counts and headline figures of the rows that score no more than their slice's limit.

    Versions have no curves to cut, so they are pooled: an edge is found only on one scale.
    """
    parts = [
        _below(result, highest[result.slice]) if result.slice in highest else (result, None)
        for result in replace(table, versions={}).results()
    ]
    table = ResultTable.of(result for result, _ in parts)
    if cut := {row: curve for row, (_, curve) in enumerate(parts) if curve}:
        rows, curves = list(cut), Curves.of([*cut.values()])
        table.pr_auc_by_odds[rows] = pr_auc_by_odds(curves, table.value("pr_auc")[rows])
        table.mean_score[rows], table.score_slope[rows] = score_regression(curves)
    return table


def _below(result: Result, highest: float) -> tuple[Result, Curve | None]:
    """With what is left of its curve, if some of it is lost."""
    if not (whole := result.curves.get("")):
        return replace(result, figures={}), None
    kept = whole.thresholds <= highest
    lost = counts_at(whole, np.array([highest]))[1][:, 0]
    if not lost.any():
        return result, None
    if not kept.any():
        return replace(result, rows=0, labelled=0, positives=0, pending=0, figures={}), None
    tp, fp, pending = (
        (each[kept] - gone).clip(0) for each, gone in zip(whole.counts, lost, strict=True)
    )
    spread = whole.spread[:, kept] * (np.arange(kept.sum()) > 0)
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
    return replace(
        result,
        rows=labelled_rows + pending_rows + sum(result.excluded.values()),
        labelled=labelled_rows,
        positives=round(result.positives * positives_share),
        pending=pending_rows,
        figures=result.figures
        | {name: _restated(result.figures[name], *values[name]) for name in values},
    ), curve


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
    unit = weight_at_top(labelled, row_weight) if labelled[last] else row_weight
    error = np.sqrt(baseline[last] * unit / labelled[-1])
    is_short = labelled[last] / labelled[-1] + _SIGMAS * error < _KEPT_SHARE * baseline[last]
    return last + 1 if is_many and is_sharp and is_short else None


def _dead_stop(counts: Floats, row_weight: float, baseline: Floats) -> int | None:
    """The highest point with a count, if the counts stop dead there and are the baseline's below.

    `baseline` has each window's shares at or above, and then above, each point.
    """
    top, unit = _first(counts), weight_at_top(counts, row_weight)
    at, lost = baseline[:, 0].mean(axis=0), baseline[:, 1, top]
    if lost.mean() >= 1 or lost.min() * counts[-1] < _FEWEST_ROWS * unit:
        return None
    expected = (at - lost.mean()) / (1 - lost.mean())
    return top if _is_alike(counts[top:] / unit, expected[top:]) else None


def _most_above(curve: Curve, score: float) -> float:
    """A quick upper bound on the share of the labelled rows that score higher."""
    if not (higher := int((curve.thresholds > score).sum())):
        return 0.0
    at = min(higher, len(curve.thresholds) - 1)
    labelled = float(curve.true_positives[at] + curve.false_positives[at])
    return labelled / (curve.positives + curve.negatives)


def _is_alike(rows: Floats, shares: Floats) -> bool:
    """Whether rows have those shares at every depth, within what chance and some drift allow."""
    expected = (shares * rows[-1]).clip(0)
    allowed = _DRIFT * rows + _SIGMAS * np.sqrt((rows + expected) / 2) + 1
    return bool((abs(expected - rows) <= allowed).all())


def _first(counts: Floats) -> int:
    return int((counts > 0).argmax())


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
