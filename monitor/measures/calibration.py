"""Whether the scores can be read as probabilities."""

from typing import Any

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.measures.areas import dot
from monitor.measures.interface import LotMeasure, Measured, WindowInput, slice_by_slice
from monitor.measures.intervals import normal, proportion, scaled
from monitor.measures.ranking import Mass, Ranked, Ranking

_NAMES = ("brier", "log_loss", "calibration_error", "observed_over_expected")
# The curve splits the lowest tenth, where a rare event's rows mostly lie.
_FINE_EDGES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_EDGES = np.array([0.0, *_FINE_EDGES, *np.arange(1, 11) / 10])
_TENTHS = np.array([0, *range(len(_FINE_EDGES) + 1, len(_EDGES) - 1)])
_LEAST_LIKELY = float(np.finfo(np.float64).eps)
_BLOCK = 1 << 16


def measure(window: WindowInput) -> LotMeasure | None:
    if not window.measures.calibration:
        return None
    return slice_by_slice(lambda rows: Measured(*calibration(rows.ranking)))


def calibration(ranking: Ranking) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures of calibration, and the reliability curve."""
    if reason := _lack(ranking):
        return dict.fromkeys(_NAMES, Figure.undefined(reason)), {}
    whole = ranking.labelled
    losses = _losses(ranking.positives, 1.0) + _losses(ranking.negatives, 0.0)
    brier, log_loss = (_mean(sums.tolist(), whole) for sums in losses)
    positives, negatives = _bins(ranking.positives), _bins(ranking.negatives)
    weights, squares, expected = positives + negatives
    mean_score = float(expected.sum()) / whole.weight
    prevalence = proportion(ranking.positives.mass, ranking.negatives.mass, "no_labels")
    ratio = Figure.undefined("none_expected")
    if mean_score > 1e-100:
        ratio = scaled(prevalence, 1 / mean_score)._replace(size=whole.size * mean_score)
    error = _calibration_error(positives[0], weights, squares, expected, whole)
    figures = dict(zip(_NAMES, (brier, log_loss, error, ratio), strict=True))
    return figures, {"reliability": _curve(positives, negatives)}


def _lack(ranking: Ranking) -> str | None:
    if not ranking.labelled.weight:
        return ranking.lack
    if ranking.binned:
        return "binned"
    for ranked in ranking.classes:
        if len(ranked.scores) and (ranked.scores[0] < 0 or ranked.scores[-1] > 1):
            return "scores_outside_0_1"
    return None


def _losses(ranked: Ranked, label: float) -> Floats:
    """For squared error and log loss: the sums of w * loss, w^2 * loss and w^2 * loss^2."""
    sums = np.zeros((2, 3))
    for start in range(0, len(ranked.scores), _BLOCK):
        rows = slice(start, start + _BLOCK)
        scores = ranked.scores[rows]
        likelihood = (scores if label else 1 - scores).clip(_LEAST_LIKELY, 1 - _LEAST_LIKELY)
        for index, loss in enumerate(((scores - label) ** 2, -np.log(likelihood))):
            if ranked.weights is None:
                total = loss.sum()
                sums[index] += total, total, dot(loss, loss)
            else:
                loss *= ranked.weights[rows]
                sums[index] += loss.sum(), dot(loss, ranked.weights[rows]), dot(loss, loss)
    return sums


def _mean(sums: list[float], whole: Mass) -> Figure:
    mean = sums[0] / whole.weight
    scatter = sums[2] - 2 * mean * sums[1] + mean * mean * whole.squares
    return normal(mean, scatter / whole.weight**2, whole.size)


def _bins(ranked: Ranked) -> Floats:
    """Weight, squared weights and weighted scores in each bin, which holds its upper edge."""
    cuts = ranked.scores.searchsorted(_EDGES, "right")
    cuts[0] = 0
    sums = np.zeros((3, len(cuts) - 1))
    sums[0], sums[1] = -np.diff(ranked.weight_from(cuts)), -np.diff(ranked.squares_from(cuts))
    filled = cuts[1:] > cuts[:-1]
    scores = ranked.scores if ranked.weights is None else ranked.scores * ranked.weights
    sums[2, filled] = np.add.reduceat(scores, cuts[:-1][filled])
    return sums


def _calibration_error(
    observed: Floats, weights: Floats, squares: Floats, expected: Floats, whole: Mass
) -> Figure:
    observed, weights, squares, expected = np.add.reduceat(
        np.array([observed, weights, squares, expected]), _TENTHS, axis=1
    )
    rates = (np.array([observed, expected]) / (weights + 1e-300)).clip(0, 1)
    noise = np.sqrt(squares * (rates * (1 - rates)).max(axis=0))
    # Noise in a bin can only add to the error, so the bins' noise is summed, not their variances.
    variance = (float(noise.sum()) / whole.weight) ** 2
    error = float(np.abs(observed - expected).sum()) / whole.weight
    return normal(error, variance, whole.size, highest=1.0)


def _curve(positives: Floats, negatives: Floats) -> list[dict[str, float | None]]:
    curve = []
    edges = _EDGES.tolist()
    for index, (hit, miss) in enumerate(
        zip(positives.T.tolist(), negatives.T.tolist(), strict=True)
    ):
        observed = proportion(Mass(*hit[:2]), Mass(*miss[:2]), "no_rows")
        if observed.value is not None:
            rows = hit[0] + miss[0]
            curve.append(
                {
                    "from": edges[index],
                    "to": edges[index + 1],
                    "rows": rows,
                    "mean_score": (hit[2] + miss[2]) / rows,
                    "observed": observed.value,
                    "observed_low": observed.low,
                    "observed_high": observed.high,
                }
            )
    return curve
