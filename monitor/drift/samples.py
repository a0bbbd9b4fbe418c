"""One figure across slices and windows, as arrays."""

from bisect import bisect
from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.results import ODDS_SHIFTS, Result
from monitor.drift.scales import Scale

Table = Sequence[Sequence[Result | None]]
"""A row of results for each slice."""


class Samples(NamedTuple):
    """Each array has a row for each slice and a column for each window. A gap has size 0."""

    value: Floats
    variance: Floats
    size: Floats
    error: Floats
    positives: Floats
    """The effective number, where rows are weighted."""

    def scatter(self, scale: Scale) -> tuple[Floats, Floats]:
        """Two terms whose sums over windows, divided, give the dispersion."""
        shape = self.value * (1 - self.value) if scale.share else 1.0
        return self.size**2 * self.variance, self.size * shape


def dispersion(scale: Scale, seen: Floats, expected: Floats) -> Floats:
    """The variance of one observation: for a share, as a multiple of p(1 - p).

    It is pooled over windows because one window's own estimate is too small just when its few
    positives were lucky. The prior only matters when the classes separate perfectly.
    """
    if scale.share:
        return (seen + scale.dispersion) / (expected + 1)
    return np.maximum(seen / expected, np.finfo(float).tiny ** 0.5)


def gather(
    metric: str, table: Table, width: int, prevalences: Sequence[float] | None = None
) -> Samples:
    """`prevalences` restates PR-AUC for each slice whose entry is between 0 and 1."""
    gap = (0.0,) * 5
    cells: list[tuple[float, ...]] = []
    for index, row in enumerate(table):
        for result in row:
            figure = result and result.figures.get(metric)
            if not (result and figure) or figure.value is None:
                cells.append(gap)
                continue
            value, variance = figure.value, figure.variance
            if prevalences and 0 < prevalences[index] < 1:
                value = restated_pr_auc(result, prevalences[index])
                if 0 < figure.value < 1:
                    variance *= value * (1 - value) / (figure.value * (1 - figure.value))
            cells.append((value, variance, figure.size, figure.error, _positives(result)))
        cells += [gap] * (width - len(row))
    return Samples(*np.array(cells).T.reshape(5, len(table), width))


def restated_pr_auc(result: Result, prevalence: float) -> float:
    """The PR-AUC that the same ranking would have at another prevalence."""
    own, curve = result.value("prevalence"), result.pr_auc_by_odds
    if not (own and curve) or own == 1:
        return result.value("pr_auc") or 0.0
    shift = log(prevalence / (1 - prevalence) * (1 - own) / own)
    right = min(max(bisect(ODDS_SHIFTS, shift), 1), len(ODDS_SHIFTS) - 1)
    part = (shift - ODDS_SHIFTS[right - 1]) / (ODDS_SHIFTS[right] - ODDS_SHIFTS[right - 1])
    low, high = curve[right - 1], curve[right]
    # PR-AUC grows about as a power of the odds, so it is interpolated geometrically.
    return low * (high / low) ** min(max(part, 0.0), 1.0) if low > 0 else high


def _positives(result: Result) -> float:
    average_precision = result.figures.get("pr_auc")
    return (average_precision and average_precision.size) or result.positives
