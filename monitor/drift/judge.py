"""A verdict for every slice and bounded figure of one window. docs/alerting.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from monitor.config.judging import Bound, Setting
from monitor.domain.batch import Floats
from monitor.domain.metrics import METRICS, family
from monitor.domain.slices import Slice
from monitor.domain.verdicts import State, Verdict, Verdicts
from monitor.drift import budget
from monitor.drift.bounds import absolute_limits, may_be_bounded, relative_limits, setting_for
from monitor.drift.case import SPANS, Case
from monitor.drift.evidence import Tables
from monitor.drift.scales import scale_of
from monitor.drift.trial import Limits, Trial, is_past

_EARLY_WINDOWS = 3
"""From this many windows on, a baseline that is still forming can show a collapse."""
_BELOW, _ABOVE = -1, 1
_SIDES = {"lower": [_BELOW], "higher": [_ABOVE], "either": [_BELOW, _ABOVE], None: []}


class Moves(NamedTuple):
    """How far each slice lies from its baseline, or else its bound. A column for each span."""

    slices: Sequence[Slice]
    distance: Floats
    variance: Floats


@dataclass(frozen=True)
class Judgement:
    verdicts: Verdicts
    moves: dict[str, Moves]


def judge(case: Case) -> Judgement:
    tables, judgement = Tables(case), Judgement({}, {})
    names = {name: None for slice in tables.slices for name in case.revision.results[slice].figures}
    metrics = [name for name in names if may_be_bounded(case.monitor, name)]
    # A gap or an undefined figure is NaN in the arrays, and fails every comparison.
    with np.errstate(all="ignore"):
        for metric, rate in budget.by_metric(
            case.monitor.alerting.false_alarm_rate, metrics
        ).items():
            hearing = _Hearing(case, tables, metric, rate)
            judgement.moves[metric] = hearing.moves()
            for slice, verdict in hearing.verdicts().items():
                judgement.verdicts.setdefault(slice, {})[metric] = verdict
    return judgement


class _Hearing:
    """One figure in every slice. Arrays have a row for each slice and a column for each span."""

    def __init__(self, case: Case, tables: Tables, metric: str, rate: float) -> None:
        self.case, self.slices, self.metric = case, tables.slices, metric
        self.nature, self.confirm = METRICS[family(metric)], case.monitor.alerting.confirm
        self.settings: list[Setting] = [
            setting_for(case.monitor, each, metric) for each in self.slices
        ]
        self.spans, self.norm, self.ready = tables.evidence(metric, self.settings)
        self.limits = {side: self._limits(side) for side in (_BELOW, _ABOVE)}
        sides = self.limits[_BELOW].apply.astype(int) + self.limits[_ABOVE].apply

        self.enough = self._has_enough_positives()
        self.usable = self.enough & (self.spans.size[:, :1] > 0) & (sides > 0)
        if not self.confirm:
            self.usable[:, 1:] = False
        each_side = rate / np.maximum(sides, 1)
        z = budget.critical_z(each_side, self.usable.any(axis=1), tables.levels)
        t = np.where(self.ready, budget.critical_t(metric, each_side, self.norm.windows), inf)
        self.trial = Trial(scale_of(metric), self.norm, self.spans, z, t)
        self.outcomes = {
            side: self.trial.run(limits, side, self._doubt(side))
            for side, limits in self.limits.items()
        }

    def verdicts(self) -> dict[Slice, Verdict]:
        is_open = np.array([[(slice, self.metric) in self.case.open] for slice in self.slices])
        firing, watch = self._firing_and_watch(is_open)
        # A forming baseline can show a collapse, but cannot say that all is well.
        absolute = np.isfinite([limits.absolute for limits in self.limits.values()]).any(axis=0)
        settled = self.ready | absolute
        undecided = ~(self.usable & (settled | is_open)).any(axis=1)
        cases = [firing.any(axis=1), undecided, watch.any(axis=1)]
        states: list[State] = np.select(cases, ["firing", "undecided", "watch"], "ok").tolist()
        # The figures shown are those of the shortest span that gives the verdict.
        shortest = [spans.argmax(axis=1) for spans in (firing, self.usable, watch)]
        basis = np.arange(len(self.slices)), np.select(cases, shortest, shortest[1])

        values, bases = _numbers(self.spans.value[basis]), _numbers(self.norm.value[:, 0])
        lower, upper = (_numbers(outcome.bound[basis]) for outcome in self.outcomes.values())
        lengths, detectable = self.spans.length[basis].tolist(), _numbers(self._detectable())
        return {
            slice: Verdict(
                states[at],
                self._why_undecided(at, settled[at, 0]) if states[at] == "undecided" else None,
                values[at],
                bases[at],
                lower[at],
                upper[at],
                int(lengths[at]),
                detectable[at],
                written=self.settings[at] != "learnt",
            )
            for at, slice in enumerate(self.slices)
            if self.settings[at] != "off"
            and self.metric in self.case.revision.results[slice].figures
        }

    def moves(self) -> Moves:
        spans, norm = self.spans, self.norm
        lower, upper = (outcome.bound for outcome in self.outcomes.values())
        bound = np.where((spans.value > upper) | np.isinf(lower), upper, lower)
        reference = np.where(np.isfinite(norm.value), norm.value, bound)
        # Half a case keeps the variance above zero when the reference is 0 or 1.
        shape = reference * (1 - reference) + 0.5 / spans.size if self.nature.share else 1
        inverse_size = 1 / spans.size + np.nan_to_num(1 / norm.size, posinf=0)
        return Moves(self.slices, spans.value - reference, spans.dispersion * shape * inverse_size)

    def _firing_and_watch(self, is_open: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        firing, watch = np.zeros_like(self.usable), np.zeros_like(self.usable)
        shortest = np.arange(len(SPANS)) == self.usable.argmax(axis=1)[:, None]
        for side, outcome in self.outcomes.items():
            past = outcome.past & self.usable & self.spans.unbroken[side]
            confirmed = past & (outcome.confirmed if self.confirm else outcome.surely_past)
            # Older windows add evidence, but an alert opens only if the newest is past too.
            firing |= confirmed & is_past(self.spans.value[:, :1], outcome.bound, side)
            # One lucky window does not resolve an alert while a longer span is still past.
            watch |= confirmed | (past & (shortest | is_open))
        return firing, watch

    def _limits(self, side: int) -> Limits:
        absolute, relative = np.full((2, len(self.slices), 1), side * inf)
        for at, setting in enumerate(self.settings):
            if isinstance(setting, Bound):
                absolute[at] = absolute_limits(setting)[side == _ABOVE]
                if self.ready[at, 0]:
                    relative[at] = relative_limits(setting, self.norm.value[at, 0])[side == _ABOVE]
        learnt = np.array([[setting == "learnt"] for setting in self.settings])
        learnt &= self.ready | (self.norm.windows >= _EARLY_WINDOWS)
        learnt &= np.isfinite(self.norm.value) & (side in _SIDES[self.nature.worse])
        return Limits(absolute, relative, learnt)

    def _has_enough_positives(self) -> np.ndarray:
        if self.nature.label_free:
            return self.spans.size > 0
        positives = self.spans.positives
        if self.metric == "prevalence":
            # The positives expected count too, or a label feed of all zeros would hide itself.
            expected = np.fmax(self.norm.value, self.limits[_BELOW].absolute) * self.spans.size
            positives = np.fmax(positives, expected)
        return positives >= self.case.monitor.alerting.min_positives

    def _doubt(self, side: int) -> Floats | float:
        """How far a fall in prevalence would be undone if every overdue label were positive."""
        if (self.metric, side) != ("prevalence", _BELOW):
            return 0.0
        results = (self.case.revision.results[slice] for slice in self.slices)
        return np.array([[self.case.overdue_labels(result) / result.rows] for result in results])

    def _detectable(self) -> Floats:
        side = _ABOVE if self.nature.worse == "higher" else _BELOW
        least = self.case.monitor.alerting.min_positives
        reachable = self.enough[:, -1] | (self.spans.positives[:, 0] * SPANS[-1] >= least)
        return np.where(reachable, self.trial.detectable(self.limits[side], side), inf)

    def _why_undecided(self, at: int, settled: bool) -> str:
        result = self.case.revision.results[self.slices[at]]
        covered = self.nature.label_free or self.case.is_covered(result)
        if result.pending and not covered:
            return "labels_pending"
        if result.value(self.metric) is None or not covered:
            return "undefined"
        if not settled:
            return "baseline_forming"
        return "no_baseline" if self.enough[at].any() else "few_positives"


def _numbers(values: Floats) -> list[float | None]:
    return [value if isfinite(value) else None for value in values.tolist()]
