"""Evidence added up over the last few windows."""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.table import Flags
from monitor.drift.stats.baseline import BaselineStatistics
from monitor.drift.stats.samples import Samples, dispersion, window_weights
from monitor.drift.stats.transforms import Transform, sigmas

SPANS = (1, 2, 4, 8)
"""The numbers of windows over which evidence adds up."""
SHORT_SPAN = 4
"""The longest that a written bound uses, and over which a slice needs its `min_positives`."""

_ENDS = [span - 1 for span in SPANS]
_RECOVERY_Z, _RECOVERY_T = 2.5, 4.0
"""By how much a slice must have improved for older windows to stop counting: in standard errors of
sampling, and in standard deviations of variation."""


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
    unbroken: dict[int, Flags]
    """By side: whether the span stops short of any window that the slice has recovered from."""
    samples: Samples
    """The windows themselves, newest first, with their weights as sizes."""

    def share_past(self, limit: Floats, side: int) -> Floats:
        """The share of each span's windows that lie past a limit, which is a column."""
        counted = self.samples.size > 0
        past = counted & (side * (self.samples.value - limit) > 0)
        shares: Floats = (past.cumsum(axis=1) / counted.cumsum(axis=1))[:, _ENDS]
        return shares

    def owed_to_one(self, bursts: Flags, side: int) -> Floats:
        """How much of each span's move is due to the furthest of the windows marked as bursts."""
        size, value = self.samples.size, self.samples.value
        marked = np.where(bursts & (size > 0), side * value, -np.inf)
        columns = []
        for span in SPANS:
            furthest = marked[:, :span] == marked[:, :span].max(axis=1, keepdims=True)
            is_out = furthest & (furthest.cumsum(axis=1) == 1) & np.isfinite(marked[:, :span])
            rest = np.where(is_out, 0.0, size[:, :span])
            columns.append((rest * value[:, :span]).sum(axis=1) / rest.sum(axis=1))
        owed = side * (self.value - np.stack(columns, axis=1))
        return np.where(np.isnan(owed), np.inf, owed.clip(0))


def add_up(
    transform: Transform,
    samples: Samples,
    baseline: BaselineStatistics,
    design_effect: Floats,
    tau_squared: Floats,
    alerting: Flags,
) -> Spans:
    """`samples` has the newest window first. `alerting` marks those since an open alert began."""
    weights = window_weights(transform, samples, design_effect, tau_squared)
    total = weights.cumsum(axis=1)
    value = (weights * samples.value).cumsum(axis=1) / total
    size = np.nan_to_num(total**2 / np.nan_to_num(weights**2 / samples.size).cumsum(axis=1))
    seen, expected = (term.cumsum(axis=1) for term in samples.scatter(transform))
    spread = (
        dispersion(transform, seen + baseline.seen, expected + baseline.expected) * design_effect
    )

    # Each older window against the mean of those after it. One that an alert has been open for is
    # taken with the rest of that stretch, so a poor window and then a lucky one are no recovery.
    def of_stretch(terms: Floats) -> Floats:
        back = (terms * alerting)[:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.where(alerting, back, terms)[:, 1:]

    older_size, newer, newer_size = of_stretch(samples.size), value[:, :-1], size[:, :-1]
    older = of_stretch(samples.size * samples.value) / older_size
    both = older_size + newer_size
    pooled = (older * older_size + newer * newer_size) / both
    trials = older_size * both / newer_size / spread[:, 1:]
    gap = transform.forward(older) - transform.forward(newer)
    windows = np.arange(1, SPANS[-1]), of_stretch((samples.size > 0).astype(float))
    variation = tau_squared * (1 / windows[0] + 1 / windows[1])
    unbroken = {}
    for side in (-1, 1):
        z = sigmas(transform, older, pooled, trials, side, _RECOVERY_Z)
        was_worse = (z > 0) & ((_RECOVERY_Z / z) ** 2 + _RECOVERY_T**2 * variation / gap**2 < 1)
        unbroken[side] = np.insert(was_worse.cumsum(axis=1) == 0, 0, True, axis=1)[:, _ENDS]

    reach = np.where(samples.size > 0, np.arange(1.0, SPANS[-1] + 1), 1.0)
    return Spans(
        value=value[:, _ENDS],
        size=size[:, _ENDS],
        error=np.maximum.accumulate(samples.error, axis=1)[:, _ENDS],
        positives=samples.positives.cumsum(axis=1)[:, _ENDS],
        dispersion=spread[:, _ENDS],
        windows=(total**2 / (weights**2).cumsum(axis=1))[:, _ENDS],
        length=np.maximum.accumulate(reach, axis=1)[:, _ENDS],
        unbroken=unbroken,
        samples=samples._replace(size=weights),
    )
