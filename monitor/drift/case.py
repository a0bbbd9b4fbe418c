"""Everything that is known when one window is judged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt

from monitor.config.model import Monitor
from monitor.domain.results import Result, Revision
from monitor.domain.slices import Slice

Key = tuple[Slice, str]
"""A slice and a metric: within a monitor, an alert's identity."""

SPANS = (1, 2, 4)
"""The numbers of windows over which evidence adds up."""

_COVERAGE_SHARE = 0.9
# With no settled window to go by, a window that is still being revised needs this coverage.
_FIRST_COVERAGE = 0.5


@dataclass(frozen=True)
class Case:
    monitor: Monitor
    recent: Sequence[Revision]
    """The window being judged, then those before it, newest first."""
    normal: Mapping[Slice, Sequence[Result]]
    """Each slice's results in those of its baseline windows that came before this one."""
    ready: Collection[Slice]
    """The slices whose baseline is complete."""
    usable: int = SPANS[-1]
    """How many of `recent` are evidence: windows from before the baseline began are not."""
    file: Mapping[Slice, Result] = field(default_factory=dict)
    """The results of a baseline file."""
    open: Collection[Key] = ()
    revising: bool = False
    """Whether labels may still arrive for this window."""
    young: bool = False
    """Whether they may for every baseline window too, so that its coverage is not yet known."""
    closed_day: bool = False
    """Whether this day of the week had no rows in the baseline either."""

    @property
    def revision(self) -> Revision:
        return self.recent[0]

    @cached_property
    def usual_coverage(self) -> dict[Slice, float]:
        """The upper quartile, because the newest baseline windows may be waiting for labels too."""
        usual = {}
        for slice, results in self.normal.items():
            shares = sorted(result.labelled / result.rows for result in results if result.rows)
            if shares:
                usual[slice] = shares[len(shares) * 3 // 4]
        return usual

    def needed_coverage(self, slice: Slice) -> float:
        if self.monitor.labels.min_coverage is not None:
            return self.monitor.labels.min_coverage
        is_unknown = self.revising and (self.young or slice not in self.usual_coverage)
        floor = _FIRST_COVERAGE if is_unknown else 0.0
        return max(_COVERAGE_SHARE * self.usual_coverage.get(slice, 0.0), floor)

    def is_covered(self, result: Result) -> bool:
        """Whether enough labels have arrived to trust the figures."""
        if result.labelled == result.rows:
            return True
        needed = self.needed_coverage(result.slice)
        if self.monitor.labels.min_coverage is not None:
            return result.labelled >= needed * result.rows
        usual = self.usual_coverage.get(result.slice, 1.0)
        return result.labelled >= needed * result.rows - _noise(result.rows, usual)

    def overdue_labels(self, result: Result) -> float:
        """How many more labels than usual are pending. Any of them may turn out positive."""
        if not (self.revising and result.pending):
            return 0.0
        usual = self.usual_coverage.get(result.slice, 0.0)
        short = usual * result.rows - result.labelled - _noise(result.rows, usual)
        return min(max(short, 0.0), result.pending)


def _noise(rows: int, share: float) -> float:
    return 3 * sqrt(rows * share * (1 - share))
