"""One figure across slices and windows, as arrays."""

from typing import NamedTuple

import numpy as np
from scipy import special

from monitor.domain.batch import Floats
from monitor.domain.results import ODDS_SHIFTS
from monitor.drift.stats.transforms import Transform


class Samples(NamedTuple):
    """Each array has a row for each slice and a column for each window. A gap has size 0."""

    value: Floats
    variance: Floats
    size: Floats
    error: Floats
    positives: Floats
    """The effective number, where rows are weighted."""

    def scatter(self, transform: Transform) -> tuple[Floats, Floats]:
        """Two terms whose sums over windows, divided, give the dispersion."""
        return self.size**2 * self.variance, self.size * transform.shape(self.value)

    def mean(self) -> Floats:
        """A column. Each window counts by its size."""
        mean: Floats = (self.size * self.value).sum(axis=1) / self.size.sum(axis=1)
        return mean[:, None]

    def columns(self, first: int, end: int | None) -> "Samples":
        return Samples(*(part[:, first:end] for part in self))


def dispersion(transform: Transform, seen: Floats, expected: Floats) -> Floats:
    """The variance of one observation: for a share, as a multiple of p(1 - p).

    It is pooled over windows because one window's own estimate is too small just when its few
    positives were lucky. The prior only matters when the classes separate perfectly.
    """
    if transform.share:
        return (seen + transform.dispersion) / (expected + 1)
    return np.maximum(seen / expected, np.finfo(float).tiny ** 0.5)


def unit_variance(transform: Transform, samples: Samples, level: Floats) -> Floats:
    """A column: the sampling variance of a figure at that level, from one observation."""
    seen, expected = (term.sum(axis=1, keepdims=True) for term in samples.scatter(transform))
    return dispersion(transform, seen, expected) * transform.shape(level)


def window_weights(
    transform: Transform, samples: Samples, design_effect: Floats | float, tau_squared: Floats
) -> Floats:
    """Random-effects weights: the more windows vary, the more equally they count.

    So one storm, with its many positives, does not speak for a month.
    """
    level = samples.mean()
    sampling = (
        unit_variance(transform, samples, level) * design_effect * transform.slope(level) ** 2
    )
    weights: Floats = samples.size / (
        1 + samples.size * np.nan_to_num(tau_squared / sampling, posinf=0)
    )
    return weights


def row_median(values: Floats) -> Floats:
    """A column. It skips NaN, and is far faster than NumPy's own for many short rows."""
    count, ordered = np.isfinite(values).sum(axis=1, keepdims=True), np.sort(values)
    low, high = (np.take_along_axis(ordered, at, 1) for at in ((count - 1) // 2, count // 2))
    return (low + high) / 2


def restated_pr_auc(by_odds: Floats, own: Floats, prevalence: Floats) -> Floats:
    """The PR-AUC that the same ranking would have at another prevalence; NaN if there is none.

    The last axis of `by_odds` has the areas at ODDS_SHIFTS from the `own` prevalence.
    """
    shifts, shift = np.array(ODDS_SHIFTS), special.logit(prevalence) - special.logit(own)
    right = shifts.searchsorted(shift, "right").clip(1, len(shifts) - 1)
    part = ((shift - shifts[right - 1]) / (shifts[right] - shifts[right - 1])).clip(0, 1)
    low, high = (
        np.take_along_axis(by_odds, at[..., None], -1)[..., 0] for at in (right - 1, right)
    )
    # PR-AUC grows about as a power of the odds, so it is interpolated geometrically.
    restated = np.where(low > 0, low * (high / low) ** part, high)
    return np.where(np.isfinite(shift), restated, np.nan)
