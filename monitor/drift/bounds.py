"""Which bound applies to a slice, and the values at which it lies."""

from math import inf, isnan

from monitor.config.judging import Bound, Setting
from monitor.config.model import Monitor
from monitor.domain.metrics import DATA_ALERTS, HEADLINE, METRICS, family
from monitor.domain.slices import Slice


def setting_for(monitor: Monitor, slice: Slice, metric: str) -> Setting:
    """The most specific override wins, then the last, then the monitor's own, then the default."""
    setting: Setting = "learnt" if metric in HEADLINE or metric in DATA_ALERTS else "off"
    overrides = [
        override
        for override in monitor.overrides
        if (slice.within(override.slice) if override.slice else not slice)
    ]
    overrides.sort(key=lambda override: len(override.slice))
    for bounds in (monitor.bounds, *(override.bounds for override in overrides)):
        setting = bounds.get(metric, bounds.get(family(metric), setting))
    return setting


def may_be_bounded(monitor: Monitor, metric: str) -> bool:
    """Whether any slice could have a bound on this figure."""
    named = {*HEADLINE, *monitor.bounds}.union(*(override.bounds for override in monitor.overrides))
    return METRICS[family(metric)].worse is not None and bool(named & {metric, family(metric)})


def absolute_limits(bound: Bound) -> tuple[float, float]:
    """The lowest and highest acceptable value; infinite where none is written."""
    return (-inf if bound.min is None else bound.min, inf if bound.max is None else bound.max)


def relative_limits(bound: Bound, baseline: float) -> tuple[float, float]:
    """The same, for the parts of a bound that are written against the baseline."""
    if isnan(baseline):
        return -inf, inf

    def tightest(amount: float | None, *shares: float | None) -> float:
        moves = [share * abs(baseline) for share in shares if share is not None]
        return min([*moves, inf if amount is None else amount])

    return (
        baseline - tightest(bound.max_drop, bound.max_relative_drop, bound.max_relative_change),
        baseline + tightest(bound.max_rise, bound.max_relative_rise, bound.max_relative_change),
    )
