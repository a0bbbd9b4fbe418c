"""What a baseline says of one figure: its level, and how well that is known."""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.drift.stats.noise import Noise
from monitor.drift.stats.samples import Samples, dispersion, window_weights
from monitor.drift.stats.transforms import Transform

_INCIDENT_SIGMAS = 6.0
_ROUNDING = 1e-12


class BaselineStatistics(NamedTuple):
    """Each is a column, with an entry for each slice."""

    value: Floats
    """NaN where the baseline has none."""
    size: Floats
    error: Floats
    seen: Floats
    expected: Floats
    """`seen` and `expected` are the sums of `Samples.scatter`."""
    windows: Floats
    """The effective number: one large window among small ones counts as about one."""


def baseline_statistics(transform: Transform, samples: Samples, noise: Noise) -> BaselineStatistics:
    samples = _without_incident(transform, samples)
    weights = window_weights(transform, samples, noise.design_effect, noise.tau_squared[:, None])
    seen, expected = map(_total, samples.scatter(transform))
    return BaselineStatistics(
        value=_total(weights * samples.value) / _total(weights),
        size=np.nan_to_num(_total(weights) ** 2 / _total(np.nan_to_num(weights**2 / samples.size))),
        error=samples.error.max(axis=1, keepdims=True),
        seen=seen,
        expected=expected,
        windows=np.nan_to_num(_total(weights) ** 2 / _total(weights**2)),
    )


def _without_incident(transform: Transform, samples: Samples) -> Samples:
    """Drops a window that lies far from the others, if they agree with each other."""
    size, value = samples.size, samples.value

    def of_others(terms: Floats) -> Floats:
        return _total(terms) - terms

    rest, freedom = of_others(size), _total((size > 0).astype(float)) - 2
    mean = of_others(size * value) / rest
    scatter = of_others(size * value**2) - rest * mean**2
    sampling = dispersion(transform, *map(of_others, samples.scatter(transform)))
    sampling = sampling * transform.shape(mean)
    variance = (1 / size + 1 / rest) * np.maximum(sampling, scatter / freedom)
    is_far = (value - mean) ** 2 > _INCIDENT_SIGMAS**2 * variance
    # Cochran's Q, against a value that chance seldom reaches.
    others_agree = (freedom >= 2) & (scatter / sampling < freedom + 3 * np.sqrt(2 * freedom))
    # Shares that are all 0 or all 1 show no scatter to go by, so Q would be rounding error alone.
    others_agree &= transform.shape(mean) > _ROUNDING
    return samples._replace(size=np.where(is_far & others_agree, 0.0, size))


def _total(terms: Floats) -> Floats:
    total: Floats = terms.sum(axis=1, keepdims=True)
    return total
