"""What a baseline says is normal for one figure: its level, and how much it varies by itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.drift.stats.samples import Samples, dispersion
from monitor.drift.stats.transforms import Transform

PERSISTENCE = 0.5
"""The autocorrelation assumed of the variation. A few windows cannot estimate it, and assuming
none would let a run of poor weeks pass for independent evidence."""

_MARGIN = 1.0
"""Standard deviations of chance taken off the estimate, so that steady data gets no allowance."""
_INCIDENT_SIGMAS = 6.0


class BaselineStatistics(NamedTuple):
    """Each array has an entry for each slice."""

    value: Floats
    """NaN where the baseline has none."""
    size: Floats
    error: Floats
    positives: Floats
    seen: Floats
    expected: Floats
    """`seen` and `expected` are the sums of `Samples.scatter`."""
    windows: Floats
    tau_squared: Floats
    """The variance from window to window that sampling does not explain, on the figure's scale."""


def baseline_statistics(
    transform: Transform, samples: Samples, levels: Sequence[str]
) -> BaselineStatistics:
    """`levels` names each slice's level."""
    samples = _without_incident(transform, samples)
    size = samples.size.sum(axis=1)
    seen, expected = (term.sum(axis=1) for term in samples.scatter(transform))
    pooled = (samples.size * samples.value).sum(axis=1) / size
    unit_variance = dispersion(transform, seen, expected) * (
        pooled * (1 - pooled) if transform.share else 1
    )
    windows = (samples.size > 0).sum(axis=1).astype(float)
    tau_squared = _tau_squared(transform, samples, pooled, unit_variance, windows, np.array(levels))
    # The more the windows vary, the more equally they count: one storm must not set the level.
    spread = np.nan_to_num(tau_squared / transform.slope(pooled) ** 2 / unit_variance)
    weights = samples.size / (1 + samples.size * spread[:, None])
    return BaselineStatistics(
        value=(weights * samples.value).sum(axis=1) / weights.sum(axis=1),
        size=size,
        error=samples.error.max(axis=1),
        positives=samples.positives.sum(axis=1),
        seen=seen,
        expected=expected,
        windows=windows,
        tau_squared=tau_squared,
    )


def variance_of_mean(windows: Floats) -> Floats:
    """The variance of a mean of consecutive windows, as a share of one window's."""
    rho = PERSISTENCE
    return (1 + rho) / (1 - rho) / windows - 2 * rho * (1 - rho**windows) / (
        windows * (1 - rho)
    ) ** 2


def _without_incident(transform: Transform, samples: Samples) -> Samples:
    """Drops a window that lies far from the others, if they agree with each other.

    Taken for normal variation, one healed incident would blind the monitor for good.
    """
    size, value = samples.size, samples.value

    def of_others(terms: Floats) -> Floats:
        others: Floats = terms.sum(axis=1, keepdims=True) - terms
        return others

    rest, freedom = of_others(size), (size > 0).sum(axis=1, keepdims=True) - 2
    mean = of_others(size * value) / rest
    scatter = of_others(size * value**2) - rest * mean**2
    unit_variance = dispersion(transform, *map(of_others, samples.scatter(transform)))
    unit_variance = unit_variance * (mean * (1 - mean) if transform.share else 1)
    variance = (1 / size + 1 / rest) * np.maximum(unit_variance, scatter / freedom)
    is_far = (value - mean) ** 2 > _INCIDENT_SIGMAS**2 * variance
    others_agree = (freedom >= 2) & (scatter / unit_variance < _past_chance(freedom))
    return samples._replace(size=np.where(is_far & others_agree, 0.0, size))


def _past_chance(freedom: Floats) -> Floats:
    """A chi-squared value that chance seldom reaches."""
    limit: Floats = freedom + 3 * np.sqrt(2 * freedom)
    return limit


def _tau_squared(
    transform: Transform,
    samples: Samples,
    mean: Floats,
    unit_variance: Floats,
    windows: Floats,
    levels: np.ndarray,
) -> Floats:
    """DerSimonian and Laird's moment estimate, from Cochran's Q.

    A slice's few windows say little, so it takes the largest of three estimates: that of its
    whole level, that of the overall figure, and its own where that is well past chance.
    """
    size = samples.size.sum(axis=1)
    freedom = windows - 1
    q = (samples.size * (samples.value - mean[:, None]) ** 2).sum(axis=1) / unit_variance
    precision = (size - (samples.size**2).sum(axis=1) / size) / (
        unit_variance * transform.slope(mean) ** 2
    )
    known = (freedom > 0) & np.isfinite(q) & (precision > 0)
    own = np.where(known, (q - _past_chance(freedom)) / precision, 0.0)
    tau_squared = np.maximum(own, 0.0)
    for level in np.unique(levels):
        peers = known & (levels == level)
        if peers.any():
            weight = precision[peers] / freedom[peers]
            excess = (weight * (q - freedom)[peers]).sum()
            chance = np.sqrt((2 * freedom[peers] * weight**2).sum())
            shared = (excess - _MARGIN * chance) / (weight * precision[peers]).sum()
            tau_squared = np.where(
                (levels == level) | (level == "overall"),
                np.maximum(tau_squared, shared),
                tau_squared,
            )
    return tau_squared
