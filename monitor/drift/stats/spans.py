"""Evidence added up over the last few windows."""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.drift.stats.baseline import BaselineStatistics
from monitor.drift.stats.samples import Samples, dispersion
from monitor.drift.stats.transforms import Transform, sigmas

SPANS = (1, 2, 4)
"""The numbers of windows over which evidence adds up."""

_ENDS = [span - 1 for span in SPANS]
_CLEARLY = 2.5
"""Standard errors by which a slice must have improved for older windows to stop counting."""


class Spans(NamedTuple):
    """Each array has a row for each slice and a column for each of SPANS."""

    value: Floats
    size: Floats
    error: Floats
    positives: Floats
    dispersion: Floats
    windows: Floats
    """The effective number: one large window among small ones counts as about one."""
    length: Floats
    """How many windows back the oldest with a value lies."""
    unbroken: dict[int, np.ndarray]
    """By side: whether the span stops short of any window that the slice has recovered from."""


def add_up(transform: Transform, samples: Samples, baseline: BaselineStatistics) -> Spans:
    """`samples` has the newest window first."""
    size = samples.size.cumsum(axis=1)
    value = (samples.size * samples.value).cumsum(axis=1) / size
    seen, expected = (term.cumsum(axis=1) for term in samples.scatter(transform))
    spread = dispersion(
        transform, seen + baseline.seen[:, None], expected + baseline.expected[:, None]
    )

    older, older_size = samples.value[:, 1:], samples.size[:, 1:]
    newer, newer_size = value[:, :-1], size[:, :-1]
    trials = older_size * size[:, 1:] / newer_size / spread[:, 1:]
    gap = transform.forward(older) - transform.forward(newer)
    beyond_variation = gap**2 > _CLEARLY**2 * baseline.tau_squared[:, None]
    unbroken = {}
    for side in (-1, 1):
        worse = (sigmas(transform, older, value[:, 1:], trials, side) > _CLEARLY) & beyond_variation
        unbroken[side] = np.insert(worse.cumsum(axis=1) == 0, 0, True, axis=1)[:, _ENDS]

    reach = np.where(samples.size > 0, np.arange(1.0, SPANS[-1] + 1), 1.0)
    return Spans(
        value=value[:, _ENDS],
        size=size[:, _ENDS],
        error=np.maximum.accumulate(samples.error, axis=1)[:, _ENDS],
        positives=samples.positives.cumsum(axis=1)[:, _ENDS],
        dispersion=spread[:, _ENDS],
        windows=(size**2 / (samples.size**2).cumsum(axis=1))[:, _ENDS],
        length=np.maximum.accumulate(reach, axis=1)[:, _ENDS],
        unbroken=unbroken,
    )
