"""One figure's bounds and tests, on one side, for every slice and span at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.table import Flags
from monitor.drift.stats.baseline import BaselineStatistics
from monitor.drift.stats.spans import SHORT_SPAN, SPANS, Spans
from monitor.drift.stats.transforms import Transform, sigmas

_POWER = 0.84
"""Standard errors beyond the line at which a move is caught four times in five."""
_COLLAPSE_T = 2
"""The standard deviations of variation that a collapse or a lasting decay must still beat."""
_LASTING_WINDOWS = 6
"""How long a decay must have lasted."""
# A value that equals its bound but for rounding is not past it.
_ROUNDING = 1e-12


class Limits(NamedTuple):
    """Columns, with an entry for each slice. A limit that does not apply is infinite."""

    absolute: Floats
    relative: Floats
    """What is written against the baseline, or else the tolerance."""

    @property
    def apply(self) -> Flags:
        return np.isfinite(self.absolute) | np.isfinite(self.relative)


class Outcome(NamedTuple):
    """A row for each slice and a column for each span."""

    bound: Floats
    past: Flags
    surely_past: Flags
    """Past even if binning and pending labels are allowed for."""
    confirmed: Flags

    @staticmethod
    def unbounded(shape: tuple[int, ...], side: int) -> "Outcome":
        return Outcome(np.full(shape, side * np.inf), *np.zeros((3, *shape), bool))


@dataclass(frozen=True)
class BoundTest:
    transform: Transform
    baseline: BaselineStatistics
    spans: Spans
    tau_squared: Floats
    """The variation that a move must beat. It is 0 under a written bound."""
    z: Floats
    """The standard errors of sampling that a move must beat."""
    t: Floats
    """The standard deviations of variation, likewise."""
    learnt: Flags
    can_collapse: Flags
    is_clustered: bool
    """Whether rows come in clusters, whose sampling error has far heavier tails than a normal's."""

    def run(self, limits: Limits, side: int, doubt: Floats | float) -> Outcome:
        """`doubt` is how much of each span's move may have a harmless cause."""
        baseline, spans = self.baseline, self.spans
        allowance = self.t * self._variation(spans.windows)
        ceiling = self._ceiling(side, spans.length)
        relative = self._widened(limits.relative, allowance, ceiling, side)
        bound = side * np.minimum(side * relative, side * limits.absolute)

        value = spans.value - side * (spans.error + doubt)
        surely_past = is_past(value, bound, side)
        trials = spans.size / spans.dispersion
        past_absolute = (
            sigmas(self.transform, value, limits.absolute, trials, side, self.z) > self.z
        )

        # A two-sample test of the span against the baseline.
        value = value - side * baseline.error
        both = spans.size + baseline.size
        pooled = (value * spans.size + baseline.value * baseline.size) / both
        observed = sigmas(
            self.transform, value, pooled, trials * both / baseline.size, side, self.z
        )
        move = self._move(value, trials)
        is_past_ceiling = move > self._move(ceiling)
        excused = np.where(is_past_ceiling, _COLLAPSE_T * self._variation(spans.windows), allowance)
        # Sampling error and variation add as variances.
        is_real = (observed > 0) & ((self.z / observed) ** 2 + (excused / move) ** 2 < 1)
        if self.is_clustered:
            is_real &= (spans.length > 1) | is_past_ceiling | ~self.learnt
        past_relative = is_real & is_past(spans.value, relative, side)
        past = is_past(spans.value, bound, side)
        return Outcome(bound, past, surely_past, past_absolute | past_relative)

    def standard_error(self) -> Floats:
        """Of each span's value, from sampling and variation together, in the figure's own units."""
        level, spans = self.baseline.value, self.spans
        sampling = spans.dispersion * self.transform.shape(level) / spans.size
        return np.sqrt(
            sampling + self.tau_squared / self.transform.slope(level) ** 2 / spans.windows
        )

    def detectable(self, limits: Limits, side: int) -> Floats:
        """The smallest lasting move from the baseline that four windows would usually catch."""
        transform, baseline, at = self.transform, self.baseline, SPANS.index(SHORT_SPAN)
        windows = np.full_like(baseline.value, SHORT_SPAN)
        size, z, t = self.spans.size[:, :1] * windows, self.z[:, [at]], self.t[:, [at]]
        unit = self.spans.dispersion[:, [at]] * transform.shape(baseline.value)
        unit = np.nan_to_num(unit * transform.slope(baseline.value) ** 2)
        sampling = np.sqrt(unit / size + unit / baseline.size)
        allowance, ceiling = t * self._variation(windows), self._ceiling(side, windows)

        def distance(limit: Floats) -> Floats:
            move = side * (transform.forward(limit) - transform.forward(baseline.value))
            return np.where(np.isfinite(limit), move, np.inf)

        collapse = np.maximum(
            distance(ceiling), np.hypot(z * sampling, _COLLAPSE_T * self._variation(windows))
        )
        confirming = np.minimum(np.hypot(z * sampling, allowance), collapse)
        bound = distance(self._widened(limits.relative, allowance, ceiling, side))
        line = np.minimum(
            np.maximum(confirming, bound), distance(limits.absolute) + z * np.sqrt(unit / size)
        )
        needed = line + _POWER * np.hypot(sampling, np.sqrt(self.tau_squared / windows))
        move = abs(
            transform.back(transform.forward(baseline.value) + side * needed) - baseline.value
        )
        return np.where(np.isfinite(needed) & (needed > 0), move, np.nan)[:, 0]

    def _variation(self, windows: Floats) -> Floats:
        """The standard deviation that variation gives the gap between a span and the baseline."""
        rho = self.transform.persistence
        share = _variance_of_mean(windows, rho) + _variance_of_mean(
            np.maximum(self.baseline.windows, 1), rho
        )
        return np.sqrt(self.tau_squared * share)

    def _ceiling(self, side: int, length: Floats) -> Floats:
        """The value past which variation is hardly an excuse: a collapse, or a lasting decay."""
        level = self.baseline.value
        collapse = np.where(self.can_collapse, side * self.transform.collapsed(level, side), np.inf)
        decay = np.where(length >= _LASTING_WINDOWS, side * level + self.transform.decay, np.inf)
        return side * np.minimum(collapse, decay)

    def _widened(self, tolerance: Floats, allowance: Floats, ceiling: Floats, side: int) -> Floats:
        """A learnt bound lies between the tolerance and the ceiling. A written one stays put."""
        transform = self.transform
        widened = side * transform.back(transform.forward(self.baseline.value) + side * allowance)
        learnt = side * np.maximum(np.minimum(widened, side * ceiling), side * tolerance)
        return np.where(self.learnt & np.isfinite(tolerance), learnt, tolerance)

    def _move(self, value: Floats, trials: Floats | None = None) -> Floats:
        """The distance from the baseline on the figure's scale.

        With `trials`, a share of 0 counts as half a case, so that it is far but not endlessly so.
        """
        if trials is not None and self.transform.share:
            value = np.clip(value, 0.5 / (trials + 1), 1 - 0.5 / (trials + 1))
        move = abs(self.transform.forward(value) - self.transform.forward(self.baseline.value))
        return np.where(np.isinf(value), np.inf, move)


def is_past(value: Floats, limit: Floats, side: int) -> Flags:
    return side * (value - limit) > _ROUNDING


def _variance_of_mean(windows: Floats, rho: float) -> Floats:
    """Of consecutive windows of an AR(1) series with autocorrelation rho, as a share of one's."""
    endless = (1 + rho) / (1 - rho) / windows
    return endless - 2 * rho * (1 - rho**windows) / (windows * (1 - rho)) ** 2
