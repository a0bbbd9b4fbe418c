"""How much a figure moves from window to window, beyond what sampling explains.

Both parts come from the differences between successive windows (von Neumann 1941). A lasting drop
adds only one large difference, so it is not mistaken for noise however long it lasts.
"""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.table import Flags, Positions
from monitor.drift.stats.samples import Samples, row_median, unit_variance
from monitor.drift.stats.transforms import Transform

_JUMP_SIGMAS = 3.5
"""A difference this far out is an incident's start or end, and no part of the noise."""
_MOST_FROM_ONE = 50
"""Keeps one incident from passing for clustering."""
_MEDIAN_CHI_SQUARE = 0.455
_FREEDOM_A_DIFFERENCE = 2 / 3
"""Successive differences share a window, so each is worth less than one degree of freedom."""


class Noise(NamedTuple):
    design_effect: float
    """How many times the variance of independent rows it has, because rows come in clusters."""
    tau_squared: Floats
    """For each slice, the variance that does not shrink with more rows, on the figure's scale."""
    differences: Floats
    """For each slice, how many that rests on."""


def estimate_noise(
    transform: Transform,
    samples: Samples,
    small: Flags,
    levels: Positions,
    shifts: Flags | bool = False,
) -> Noise:
    """`samples` has consecutive windows, and overall in its first row.

    `shifts` marks each window whose difference from the next column is not to count.
    """
    # A window without the figure is stepped over.
    order = np.argsort(samples.size == 0, axis=1, kind="stable")
    positions = order.T * len(order) + np.arange(len(order))
    shifts = np.broadcast_to(shifts, order.shape)
    *parts, stretches = (
        each.T.take(positions).T for each in (*samples, shifts.cumsum(axis=1) - shifts)
    )
    samples = Samples(*parts)
    level = samples.mean()
    slope_squared = transform.slope(level) ** 2
    variance = unit_variance(transform, samples, level) * slope_squared / samples.size
    # Halved, each has the variance of one window as its mean.
    seen = np.diff(samples.value) ** 2 * slope_squared / 2
    sampling = (variance[:, 1:] + variance[:, :-1]) / 2
    ratio = np.where(
        np.isfinite(sampling) & (sampling > 0) & (np.diff(stretches) == 0), seen / sampling, np.nan
    )
    kept = ratio < _JUMP_SIGMAS**2 * np.fmax(row_median(ratio) / _MEDIAN_CHI_SQUARE, 1)

    # Clusters show most in small slices, and a shock that all slices share shows most overall.
    shared = _excess(seen[:1], sampling[:1], kept[:1], chance=1).max(initial=0)
    in_small = (seen / (sampling + shared))[np.isfinite(ratio) & small[:, None]]
    clustering = np.minimum(in_small, _MOST_FROM_ONE)
    design_effect = 1.0
    if len(clustering):
        chance = np.sqrt(2 / (_FREEDOM_A_DIFFERENCE * len(clustering)))
        design_effect = max(1.0, float(clustering.mean() - chance))
    sampling = sampling * design_effect

    # A slice's few windows say little, so it takes the largest of three estimates: its own where
    # that is well past chance, that of its whole level, and that of overall.
    tau_squared = _excess(seen, sampling, kept, chance=2)
    # With very few windows, a chance excess would hide a large drop.
    margin = max(0.5, 4 / max(kept[0].sum(), 1))
    for number in range(levels.max() + 1):
        peers = levels == number
        terms, variances, counted = (each[peers].reshape(1, -1) for each in (seen, sampling, kept))
        pooled = _excess(terms, variances, counted, chance=margin)
        tau_squared = np.where(peers | peers[0], np.maximum(tau_squared, pooled), tau_squared)
    return Noise(design_effect, tau_squared, kept.sum(axis=1).astype(float))


def _excess(seen: Floats, sampling: Floats, kept: Flags, chance: float) -> Floats:
    """Each row's variance less its sampling variance: DerSimonian and Laird's (1986) estimate.

    `chance` standard errors are taken off, so that steady data gets no allowance.
    """
    weight = np.where(kept, 1 / sampling, 0.0)
    count = kept.sum(axis=1)
    cochran_q = (np.where(kept, seen, 0.0) * weight).sum(axis=1)
    by_chance = chance * np.sqrt(2 * count / _FREEDOM_A_DIFFERENCE)
    excess: Floats = np.fmax((cochran_q - count - by_chance) / weight.sum(axis=1), 0.0)
    return excess
