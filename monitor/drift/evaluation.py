"""A verdict for every slice and bounded figure of one window. docs/alerting.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from monitor.config.judging import Bound
from monitor.domain.batch import Floats
from monitor.domain.metrics import METRICS, family
from monitor.domain.slices import Slice
from monitor.domain.verdicts import State, Verdict, Verdicts
from monitor.drift.bounds import absolute_limits, may_be_bounded, relative_limits, settings_for
from monitor.drift.evidence import evidence
from monitor.drift.inputs import DriftInput
from monitor.drift.stats import budget
from monitor.drift.stats.bound_test import BoundTest, Limits, is_past
from monitor.drift.stats.spans import SPANS
from monitor.drift.stats.transforms import transform_of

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
class Evaluation:
    verdicts: Verdicts
    moves: dict[str, Moves]


def evaluate(inputs: DriftInput) -> Evaluation:
    evaluation = Evaluation({}, {})
    metrics = [name for name in inputs.table.figures if may_be_bounded(inputs.monitor, name)]
    # A gap or an undefined figure is NaN in the arrays, and fails every comparison.
    with np.errstate(all="ignore"):
        for metric, rate in budget.by_metric(
            inputs.monitor.alerting.false_alarm_rate, metrics
        ).items():
            one = _MetricEvaluation(inputs, metric, rate)
            evaluation.moves[metric] = one.moves()
            for slice, verdict in one.verdicts().items():
                evaluation.verdicts.setdefault(slice, {})[metric] = verdict
    return evaluation


class _MetricEvaluation:
    """One figure in every slice. Arrays have a row for each slice and a column for each span."""

    def __init__(self, inputs: DriftInput, metric: str, rate: float) -> None:
        self.inputs, self.slices, self.metric = inputs, inputs.slices, metric
        self.nature, self.confirm = METRICS[family(metric)], inputs.monitor.alerting.confirm
        self.settings = settings_for(inputs.monitor, self.slices, metric)
        self.learnt = np.array([setting == "learnt" for setting in self.settings])
        self.spans, self.baseline, self.ready = evidence(inputs, metric, self.learnt)
        self.limits = {side: self._limits(side) for side in (_BELOW, _ABOVE)}
        sides = self.limits[_BELOW].apply.astype(int) + self.limits[_ABOVE].apply

        self.enough = self._has_enough_positives()
        self.usable = self.enough & (self.spans.size[:, :1] > 0) & (sides > 0)
        if not self.confirm:
            self.usable[:, 1:] = False
        each_side = rate / np.maximum(sides, 1)
        z = budget.critical_z(each_side, self.usable.any(axis=1), inputs.levels)
        t = np.where(self.ready, budget.critical_t(metric, each_side, self.baseline.windows), inf)
        self.test = BoundTest(transform_of(metric), self.baseline, self.spans, z, t)
        self.outcomes = {
            side: self.test.run(limits, side, self._doubt(side))
            for side, limits in self.limits.items()
        }

    def verdicts(self) -> dict[Slice, Verdict]:
        is_open = np.array([[(slice, self.metric) in self.inputs.open] for slice in self.slices])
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

        values, bases = _numbers(self.spans.value[basis]), _numbers(self.baseline.value[:, 0])
        lower, upper = (_numbers(outcome.bound[basis]) for outcome in self.outcomes.values())
        lengths, detectable = self.spans.length[basis].tolist(), _numbers(self._detectable())
        table, reasons = self.inputs.table, self._why_undecided(settled[:, 0])
        applies = (table.figures[self.metric].applies & (table.rows > 0)).tolist()
        return {
            slice: Verdict(
                states[at],
                reasons[at] if states[at] == "undecided" else None,
                values[at],
                bases[at],
                lower[at],
                upper[at],
                int(lengths[at]),
                detectable[at],
                written=self.settings[at] != "learnt",
            )
            for at, slice in enumerate(table)
            if self.settings[at] != "off" and applies[at]
        }

    def moves(self) -> Moves:
        spans, baseline = self.spans, self.baseline
        lower, upper = (outcome.bound for outcome in self.outcomes.values())
        bound = np.where((spans.value > upper) | np.isinf(lower), upper, lower)
        reference = np.where(np.isfinite(baseline.value), baseline.value, bound)
        # Half a case keeps the variance above zero when the reference is 0 or 1.
        shape = reference * (1 - reference) + 0.5 / spans.size if self.nature.share else 1
        inverse_size = 1 / spans.size + np.nan_to_num(1 / baseline.size, posinf=0)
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
                    relative[at] = relative_limits(setting, self.baseline.value[at, 0])[
                        side == _ABOVE
                    ]
        learnt = self.learnt[:, None] & (self.ready | (self.baseline.windows >= _EARLY_WINDOWS))
        learnt &= np.isfinite(self.baseline.value) & (side in _SIDES[self.nature.worse])
        return Limits(absolute, relative, learnt)

    def _has_enough_positives(self) -> np.ndarray:
        if self.nature.label_free:
            return self.spans.size > 0
        positives = self.spans.positives
        if self.metric == "prevalence":
            # The positives expected count too, or a label feed of all zeros would hide itself.
            expected = np.fmax(self.baseline.value, self.limits[_BELOW].absolute) * self.spans.size
            positives = np.fmax(positives, expected)
        return positives >= self.inputs.monitor.alerting.min_positives

    def _doubt(self, side: int) -> Floats | float:
        """How far a fall in prevalence would be undone if every overdue label were positive."""
        if (self.metric, side) != ("prevalence", _BELOW):
            return 0.0
        return self.inputs.overdue_share

    def _detectable(self) -> Floats:
        side = _ABOVE if self.nature.worse == "higher" else _BELOW
        least = self.inputs.monitor.alerting.min_positives
        reachable = self.enough[:, -1] | (self.spans.positives[:, 0] * SPANS[-1] >= least)
        return np.where(reachable, self.test.detectable(self.limits[side], side), inf)

    def _why_undecided(self, settled: np.ndarray) -> list[str]:
        recent = self.inputs.recent
        uncovered = ~(self.nature.label_free | self.inputs.is_covered(recent)[:, 0])
        reasons = {
            "rows_missing": np.full(len(settled), self.inputs.revision.missing_since is not None),
            "labels_pending": uncovered & (recent.gather(lambda table: table.pending)[:, 0] > 0),
            "undefined": uncovered | np.isnan(recent.figure(self.metric)[:, 0]),
            "baseline_forming": ~settled,
            "no_baseline": self.enough.any(axis=1),
        }
        chosen: list[str] = np.select([*reasons.values()], [*reasons], "few_positives").tolist()
        return chosen


def _numbers(values: Floats) -> list[float | None]:
    return [value if isfinite(value) else None for value in values.tolist()]
