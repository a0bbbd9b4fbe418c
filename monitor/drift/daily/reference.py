"""The days that a day is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from monitor.config.model import Monitor
from monitor.domain.alerts import Alert, AlertKey
from monitor.domain.days import Day
from monitor.domain.slices import OVERALL
from monitor.drift.expected import expectation_for

LOOK_BACK = timedelta(weeks=8)
_LEARNING = timedelta(days=13, hours=12)
"""Two of each day of the week, whatever the clocks do."""
_DAY = timedelta(hours=25)
_SAME_MIX = 0.05


def telling_of(key: AlertKey) -> set[AlertKey]:
    """The alerts that say all that this one would: itself, and the one overall.

    Scores that are missing or constant also tell of a jump.
    """
    slice, metric = key
    metrics = [metric, *["daily_scores"] * (metric == "score_jump")]
    return {(place, name) for place in (slice, OVERALL) for name in metrics}


@dataclass(frozen=True)
class DayInput:
    monitor: Monitor
    earlier: Sequence[Day]
    """Those of the last LOOK_BACK, oldest first."""
    day: Day
    breaks: Sequence[Alert]
    """The daily alerts, open or lately ended."""
    _ordinary: dict[str, Sequence[Day]] = field(default_factory=dict, init=False, compare=False)

    def ordinary(self, metric: str) -> Sequence[Day]:
        """The earlier days since rows began, less those on which the metric is expected to move."""
        if not self._expected_days:
            return self._since_rows_began
        if metric not in self._ordinary:
            days = self._since_rows_began
            self._ordinary[metric] = [day for day in days if not self.is_expected(metric, day)]
        return self._ordinary[metric]

    def with_same_mix(self, days: Sequence[Day]) -> Sequence[Day]:
        """Those of some earlier days whose model versions have about today's shares."""
        if not self.day.versions:
            return days
        return [day for day in days if day.window.start in self._same_mix]

    def usual(self, key: AlertKey) -> Sequence[Day]:
        """The earlier days, less those of an alert that tells of this. Empty until there are 14.

        If `rebaseline` ended the alert, what it found is normal now, and is learnt afresh.
        """
        days, keys = self.ordinary(key[1]), telling_of(key) if self.breaks else ()
        for alert in self.breaks:
            if alert.key not in keys or not (alert.since and alert.window_start):
                continue
            if alert.resolution != "rebaselined":
                # A break seldom begins or ends at midnight.
                first, last = alert.since - _DAY, alert.window_start + _DAY
                days = [day for day in days if not first <= day.window.start <= last]
            else:
                days = [day for day in days if day.window.start >= alert.since]
        is_enough = days and days[-1].window.end - days[0].window.start >= _LEARNING
        return days if is_enough else []

    def is_expected(self, metric: str, day: Day) -> bool:
        if day.window.start not in self._expected_days:
            return False
        return expectation_for(self.monitor, day.window, metric) is not None

    def was_accepted(self, key: AlertKey) -> bool:
        return any(each.key == key and each.resolution == "rebaselined" for each in self.breaks)

    @cached_property
    def _expected_days(self) -> set[datetime]:
        """Those on which any metric is expected to move."""
        days = (*self.earlier, self.day) if self.monitor.expect else ()
        return {day.window.start for day in days if expectation_for(self.monitor, day.window)}

    @cached_property
    def _same_mix(self) -> set[datetime]:
        return {day.window.start for day in self.earlier if _has_same_mix(day, self.day)}

    @cached_property
    def _since_rows_began(self) -> Sequence[Day]:
        """Empty days before the first row say nothing: the source may have purged them."""
        first = next((at for at, day in enumerate(self.earlier) if day.rows), len(self.earlier))
        return self.earlier[first:]


def _has_same_mix(one: Day, other: Day) -> bool:
    return bool(one.rows) and all(
        abs(one.versions.get(name, 0) / one.rows - rows / other.rows) <= _SAME_MIX
        for name, rows in other.versions.items()
    )
