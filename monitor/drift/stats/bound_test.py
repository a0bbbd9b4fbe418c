"""One figure's bounds and tests, on one side, for every slice and span at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.drift.stats.baseline import BaselineStatistics, variance_of_mean
from monitor.drift.stats.spans import SPANS, Spans
from monitor.drift.stats.transforms import Transform, sigmas

_POWER = 0.84
"""Standard errors beyond the line at which a move is caught four times in five."""
_COLLAPSE_T = 1.5
"""The standard deviations of the baseline's own variation that a collapse must still beat."""
# A value that equals its bound but for rounding is not past it.
_ROUNDING = 1e-12


class Limits(NamedTuple):
    """A column with an entry for each slice. A limit that does not apply is infinite."""

    absolute: Floats
    relative: Floats
    learnt: np.ndarray
    """Whether the limit against the baseline is learnt, in place of `relative`."""

    @property
    def apply(self) -> np.ndarray:
        applies: np.ndarray = self.learnt | np.isfinite(self.absolute) | np.isfinite(self.relative)
        return applies


class Outcome(NamedTuple):
    """A row for each slice and a column for each span."""

    bound: Floats
    past: np.ndarray
    surely_past: np.ndarray
    """Past even if binning and pending labels are allowed for."""
    confirmed: np.ndarray


@dataclass(frozen=True)
class BoundTest:
    transform: Transform
    baseline: BaselineStatistics
    spans: Spans
    z: Floats
    """The standard errors that a move must beat."""
    t: Floats
    """The standard deviations of the baseline's own variation that a learnt bound allows."""

    def run(self, limits: Limits, side: int, doubt: Floats | float) -> Outcome:
        """`doubt` is how far labels that are still pending could bring the value back."""
        baseline, spans = self.baseline, self.spans
        allowance = self._allowance(spans.windows, limits, self.t)
        relative = self._relative_limit(limits, allowance, side)
        bound = side * np.minimum(side * relative, side * limits.absolute)

        # Whatever binning or pending labels could explain is taken off before testing.
        value = spans.value - side * (spans.error + doubt)
        surely_past = is_past(value, bound, side)
        trials = spans.size / spans.dispersion
        past_absolute = sigmas(self.transform, value, limits.absolute, trials, side) > self.z

        value = value - side * baseline.error
        pooled = (value * spans.size + baseline.value * baseline.size) / (
            spans.size + baseline.size
        )
        observed = sigmas(
            self.transform, value, pooled, trials * (1 + spans.size / baseline.size), side
        )
        move = self._move(value, trials)
        collapsed = move > abs(self._move(self.transform.collapsed(baseline.value, side)))
        excused = np.where(
            collapsed, self._allowance(spans.windows, limits, _COLLAPSE_T), allowance
        )
        # Sampling error and the baseline's own variation add as variances.
        real = (observed > 0) & ((self.z / observed) ** 2 + (excused / move) ** 2 < 1)
        past_relative = real & is_past(spans.value, relative, side)
        return Outcome(
            bound, is_past(spans.value, bound, side), surely_past, past_absolute | past_relative
        )

    def detectable(self, limits: Limits, side: int) -> Floats:
        """The smallest lasting move from the baseline that the longest span would usually catch."""
        transform, baseline = self.transform, self.baseline
        windows = np.full_like(baseline.value, SPANS[-1])
        size = self.spans.size[:, :1] * windows
        shape = baseline.value * (1 - baseline.value) if transform.share else 1
        unit_variance = np.nan_to_num(
            self.spans.dispersion[:, -1:] * shape * transform.slope(baseline.value) ** 2
        )
        sampling = unit_variance / size + unit_variance / baseline.size
        allowance = self._allowance(windows, limits, self.t)

        def distance(limit: Floats) -> Floats:
            move = side * (transform.forward(limit) - transform.forward(baseline.value))
            return np.where(np.isfinite(limit), move, np.inf)

        noise = self.z * np.sqrt(sampling)
        collapse = np.maximum(
            distance(transform.collapsed(baseline.value, side)),
            np.hypot(noise, self._allowance(windows, limits, _COLLAPSE_T)),
        )
        confirming = np.minimum(np.hypot(noise, allowance), collapse)
        line = np.minimum(
            np.maximum(confirming, distance(self._relative_limit(limits, allowance, side))),
            distance(limits.absolute) + self.z * np.sqrt(unit_variance / size),
        )
        needed = line + _POWER * np.sqrt(
            sampling + baseline.tau_squared * variance_of_mean(windows)
        )
        move = abs(
            transform.back(transform.forward(baseline.value) + side * needed) - baseline.value
        )
        return np.where(np.isfinite(needed) & (needed > 0), move, np.nan)[:, 0]

    def _allowance(self, windows: Floats, limits: Limits, t: Floats | float) -> Floats:
        """How far the baseline's own variation could move a span. A written bound gets none."""
        share = variance_of_mean(windows) + variance_of_mean(np.maximum(self.baseline.windows, 1))
        allowance = np.where(np.isinf(t), np.inf, t * np.sqrt(self.baseline.tau_squared * share))
        return np.where(limits.learnt, allowance, 0.0)

    def _relative_limit(self, limits: Limits, allowance: Floats, side: int) -> Floats:
        transform, base = self.transform, self.baseline.value
        widened = side * transform.back(transform.forward(base) + side * allowance)
        capped = np.minimum(widened, side * transform.collapsed(base, side))
        learnt = side * np.maximum(capped, side * transform.tolerated(base, side))
        return np.where(limits.learnt & np.isfinite(base), learnt, limits.relative)

    def _move(self, value: Floats, trials: Floats | None = None) -> Floats:
        """The distance from the baseline on the figure's scale.

        With `trials`, a share of 0 counts as half a case, so that it is far but not endlessly so.
        """
        if trials is not None and self.transform.share:
            value = np.clip(value, 0.5 / (trials + 1), 1 - 0.5 / (trials + 1))
        move = abs(self.transform.forward(value) - self.transform.forward(self.baseline.value))
        return np.where(np.isinf(value), np.inf, move)


def is_past(value: Floats, limit: Floats, side: int) -> np.ndarray:
    return side * (value - limit) > _ROUNDING
