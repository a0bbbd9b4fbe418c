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
        shape = self.value * (1 - self.value) if transform.share else 1.0
        return self.size**2 * self.variance, self.size * shape


def dispersion(transform: Transform, seen: Floats, expected: Floats) -> Floats:
    """The variance of one observation: for a share, as a multiple of p(1 - p).

    It is pooled over windows because one window's own estimate is too small just when its few
    positives were lucky. The prior only matters when the classes separate perfectly.
    """
    if transform.share:
        return (seen + transform.dispersion) / (expected + 1)
    return np.maximum(seen / expected, np.finfo(float).tiny ** 0.5)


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
