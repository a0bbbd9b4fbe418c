"""Everything that is known when one window is judged, as arrays with a row for each slice."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.config.model import Monitor
from monitor.domain.alerts import AlertKey, Recovery
from monitor.domain.baselines import Baseline
from monitor.domain.batch import Floats
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice, spell
from monitor.domain.table import Flags, Positions, ResultTable
from monitor.drift import membership
from monitor.drift.expected import is_expected
from monitor.drift.history import History, Panel
from monitor.drift.stats.spans import SHORT_SPAN, SPANS

LOOK_BACK = 16
"""How many windows, ending with the newest, show how much a figure varies."""

SMALL_SHARE = 0.2
_COVERAGE_SHARE = 0.9
# With no settled window to go by, a window that is still being revised needs this coverage.
_FIRST_COVERAGE = 0.5


class Alerting(NamedTuple):
    """What judging needs to know of an alert that is open, or that an earlier window will open."""

    since: datetime | None
    window_start: datetime | None
    cause: AlertKey | None
    evidence: Mapping[str, Any]
    is_mild: bool


@dataclass(frozen=True)
class DriftInput:
    monitor: Monitor
    history: History
    baseline: Baseline
    start: datetime
    """Of the window that is judged."""
    now: datetime
    open: Mapping[AlertKey, Alerting] = field(default_factory=dict)
    recovered: Mapping[AlertKey, Recovery] = field(default_factory=dict)
    """Each alert's last. Earlier windows are no evidence for a new one."""
    version: str | None = None
    """If set, only this model version's rows are on trial."""
    highest_seen: Mapping[Slice, float] = field(default_factory=dict)
    """Under selective labels, the score at which each slice's tables have been cut off."""

    def with_tables(self, tables: Mapping[datetime, ResultTable]) -> "DriftInput":
        return replace(
            self, history=replace(self.history, tables={**self.history.tables, **tables})
        )

    @property
    def revision(self) -> Revision:
        return self.history.revisions[self.start]

    @property
    def table(self) -> ResultTable:
        return self.history.tables[self.start]

    @cached_property
    def starts(self) -> list[datetime]:
        """This window, then the recent ones before it."""
        return [self.start, *self.history.before(self.start, LOOK_BACK - 1)]

    @cached_property
    def slices(self) -> list[Slice]:
        """The window's own, in the order of its table, and then those that it has lately lost."""
        lost = [
            table.slices[row]
            for table in map(self.history.tables.__getitem__, self.starts[1:SHORT_SPAN])
            for row in (self.table.positions(table.ids) < 0).nonzero()[0].tolist()
        ]
        return [*self.table, *dict.fromkeys(lost)]

    @cached_property
    def levels(self) -> Positions:
        """A number for each slice's level, from 0."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(each.level, len(numbers)) for each in self.slices])

    @cached_property
    def recent(self) -> Panel:
        """A column for each of `starts`."""
        return Panel.of(self.slices, [self.history.tables[s] for s in self.starts], LOOK_BACK)

    @cached_property
    def on_trial(self) -> Panel:
        """The same, for the rows of `version`."""
        if self.version is None:
            return self.recent
        panel = Panel(self.slices, LOOK_BACK)
        for column, start in enumerate(self.starts):
            table, revision = self.history.tables[start], self.history.revisions[start]
            whole = (
                table if not table.versions and spell(revision.version) == self.version else None
            )
            if own := table.versions.get(self.version, whole):
                panel.place(own, np.arange(len(self.slices)), column)
        return panel

    @cached_property
    def is_whole(self) -> Flags:
        """Which of the recent windows have all their days."""
        whole = [not self.history.revisions[start].missing_since for start in self.starts]
        return np.array(whole + [False] * (LOOK_BACK - len(whole)))

    def is_unexpected(self, metric: str) -> Flags:
        """Which of the recent windows lie in no period that lets the metric move."""
        expected = [is_expected(self.monitor, start, metric) for start in self.starts]
        return ~np.array(expected + [False] * (LOOK_BACK - len(expected)))

    def is_evidence(self, metric: str, learnt: Flags) -> Flags:
        """Which of the spans' windows count. Under a learnt bound, the baseline's own do not."""
        starts = np.array([each.timestamp() for each in self.starts[: SPANS[-1]]])
        after = np.full(len(self.slices), -np.inf)
        for members, rows in self.members.items():
            if members and not self.baseline.rule.rolling:
                after[rows] = members[-1].timestamp()
        recovered = {s: at.window for (s, name), at in self.recovered.items() if name == metric}
        for row, each in enumerate(self.slices if recovered else ()):
            if each in recovered and recovered[each] <= self.start:
                after[row] = max(after[row], recovered[each].timestamp() - 1)
        counts = (starts > after[:, None]) | ~learnt
        if self.baseline.since <= self.start:
            counts &= starts >= self.baseline.since.timestamp()
        return np.pad(counts, ((0, 0), (0, SPANS[-1] - len(starts))))

    def is_alerting(self, metric: str) -> Flags:
        """Which of the spans' windows lie in each slice's open alert."""
        alerting = np.zeros((len(self.slices), SPANS[-1]), bool)
        for (slice, name), alert in self.open.items():
            if name == metric and alert.since and slice in self.row_of:
                count = sum(start >= alert.since for start in self.starts)
                alerting[self.row_of[slice], :count] = True
        return alerting

    def is_open(self, metric: str) -> Flags:
        """A column: whether the slice has an alert on the metric."""
        flags = np.zeros((len(self.slices), 1), bool)
        rows = [self.row_of[s] for s, name in self.open if name == metric and s in self.row_of]
        flags[rows] = True
        return flags

    @cached_property
    def row_of(self) -> dict[Slice, int]:
        return {each: row for row, each in enumerate(self.slices)}

    def known_shifts(self, metric: str) -> Flags:
        """The recent windows at which a slice's level is known to have moved, which is no noise.

        Those are where an alert began or recovered, and where the baseline began.
        """
        column = {start: at for at, start in enumerate(self.starts)}
        shifts = np.zeros((len(self.slices), LOOK_BACK), bool)
        known = [(key, alert.since) for key, alert in self.open.items()]
        known += [(key, start) for key, recovery in self.recovered.items() for start in recovery]
        for (slice, name), start in known:
            if name == metric and slice in self.row_of and start and start in column:
                shifts[self.row_of[slice], column[start]] = True
        if self.baseline.since in column:
            shifts[:, column[self.baseline.since]] = True
        return shifts

    @cached_property
    def is_small(self) -> Flags:
        """A column: whether the slice has under a fifth of the rows, so one burst can sway it."""
        rows = self.recent.rows.sum(axis=1, keepdims=True)
        small: Flags = rows < SMALL_SHARE * rows[0]
        return small

    @cached_property
    def members(self) -> dict[tuple[datetime, ...], list[int]]:
        """The rows of the slices that share each list of earlier baseline windows."""
        groups: dict[tuple[datetime, ...], list[int]] = {}
        alike: dict[tuple[datetime, ...], list[int]] = defaultdict(list)
        for row, each in enumerate(self.slices):
            alike[self.baseline.members.get(each, ())].append(row)
        for rows in alike.values():
            earlier = membership.windows_before(self.baseline, self.slices[rows[0]], self.start)
            groups[earlier] = sorted([*groups.get(earlier, ()), *rows])
        return groups

    @cached_property
    def reference(self) -> Panel:
        """Each slice's baseline windows."""
        panel = Panel(self.slices, max(map(len, self.members)))
        places: dict[tuple[int, datetime], list[int]] = defaultdict(list)
        for starts, rows in self.members.items():
            for place in enumerate(starts):
                places[place] += rows
        for (column, start), rows in places.items():
            panel.place(self.history.tables[start], np.sort(rows), column)
        return panel

    @cached_property
    def file(self) -> Panel | None:
        file = self.baseline.file_revision
        return Panel.of(self.slices, [self.history.files[file]], 1) if file else None

    @cached_property
    def ready(self) -> Flags:
        """Whether each slice's baseline is complete."""
        ready, calendar = np.zeros(len(self.slices), bool), self.monitor.window.calendar
        for starts, rows in self.members.items():
            ready[rows] = membership.is_complete(self.baseline, calendar, starts, self.start)
        return ready

    @cached_property
    def baseline_coverage(self) -> Floats:
        """The upper quartile, because the newest baseline windows may be waiting for labels too."""
        panel = self.reference
        shares = np.where(panel.present, panel.labelled / np.maximum(panel.rows, 1), np.nan)
        quartile = panel.present.sum(axis=1, keepdims=True) * 3 // 4
        return np.take_along_axis(np.sort(shares), quartile, axis=1)

    @cached_property
    def needed_coverage(self) -> Floats:
        usual = self.baseline_coverage
        if self.monitor.labels.min_coverage is not None:
            return np.full_like(usual, self.monitor.labels.min_coverage)
        is_young = all(map(self._is_revising, self.baseline.windows[:1]))
        is_unknown = self._is_revising(self.start) & (is_young | np.isnan(usual))
        needed: Floats = np.fmax(_COVERAGE_SHARE * usual, _FIRST_COVERAGE * is_unknown)
        return needed

    def is_covered(self, panel: Panel) -> Flags:
        """Whether enough labels have arrived to trust each of the panel's results."""
        needed = self.needed_coverage * panel.rows
        if self.monitor.labels.min_coverage is None:
            needed -= _noise(panel.rows, np.nan_to_num(self.baseline_coverage, nan=1.0))
        return panel.labelled >= needed

    @property
    def overdue_share(self) -> Floats:
        """The share of rows whose labels are later than the baseline's. Any may prove positive."""
        rows, labelled = self.recent.rows[:, :1], self.recent.labelled[:, :1]
        pending = self.recent.gather(lambda table: table.pending)[:, :1]
        usual = np.nan_to_num(self.baseline_coverage)
        late = np.clip(usual * rows - labelled - _noise(rows, usual), 0, pending)
        return late / np.maximum(rows, 1) * self._is_revising(self.start)

    def _is_revising(self, start: datetime) -> bool:
        labels, window = self.monitor.labels, self.monitor.window.calendar.containing(start)
        return self.now < window.end + labels.delay + labels.revise_for


def _noise(rows: Floats, share: Floats) -> Floats:
    """Three standard deviations of a binomial count."""
    return 3 * np.sqrt(rows * share * (1 - share))
