"""A verdict for every slice and bounded figure of one window. docs/alerting.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.config.judging import Bound
from monitor.domain.batch import Floats
from monitor.domain.label_needs import is_label_free
from monitor.domain.metrics import HEADLINE, METRICS, family
from monitor.domain.slices import Slice
from monitor.domain.table import Flags, optional
from monitor.domain.verdicts import Verdict, Verdicts
from monitor.drift import prevalence
from monitor.drift.bounds import absolute_limits, may_be_bounded, relative_limits, settings_for
from monitor.drift.bursts import owed_to_a_burst
from monitor.drift.evidence import evidence
from monitor.drift.inputs import DriftInput
from monitor.drift.stats import budget
from monitor.drift.stats.bound_test import BoundTest, Limits, Outcome, is_past
from monitor.drift.stats.spans import SHORT_SPAN, SPANS
from monitor.drift.stats.transforms import transform_of

_BELOW, _ABOVE = -1, 1
_STATES = np.array(["firing", "undecided", "watch", "ok"], dtype=object)
_SPANS = np.array(SPANS)
_SIDES = {"lower": [_BELOW], "higher": [_ABOVE], "either": [_BELOW, _ABOVE], None: []}


class Moves(NamedTuple):
    """How far each slice lies from its baseline, or else its bound. A column for each span."""

    slices: Sequence[Slice]
    distance: Floats
    variance: Floats

    def sigmas(self, slice: Slice) -> float:
        """The standard errors of its move over the longest span; NaN if it has no evidence."""
        row = self.slices.index(slice)
        return float(abs(self.distance[row, -1]) / np.sqrt(self.variance[row, -1]))


@dataclass(frozen=True)
class Evaluation:
    verdicts: Verdicts
    moves: dict[str, Moves]

    def with_label_free_of(self, other: "Evaluation") -> "Evaluation":
        """With the other's verdicts on the figures that need no labels."""
        verdicts = dict(self.verdicts)
        for slice, theirs in other.verdicts.items():
            if taken := {name: each for name, each in theirs.items() if is_label_free(name)}:
                verdicts[slice] = verdicts.get(slice, {}) | taken
        moves = {name: each for name, each in other.moves.items() if is_label_free(name)}
        return Evaluation(verdicts, self.moves | moves)


def evaluate(inputs: DriftInput, budget_share: float = 1.0) -> Evaluation:
    evaluation = Evaluation({}, {})
    metrics = [name for name in inputs.table.figures if may_be_bounded(inputs.monitor, name)]
    # A gap or an undefined figure is NaN in the arrays, and fails every comparison.
    with np.errstate(all="ignore"):
        for metric, rate in budget.by_metric(
            inputs.monitor.alerting.false_alarm_rate * budget_share, metrics
        ).items():
            if inputs.version and not METRICS[family(metric)].ranks:
                continue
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
        self.learnt = np.array([setting == "learnt" for setting in self.settings])[:, None]
        self.transform = transform_of(metric)
        found = evidence(inputs, metric, self.learnt)
        self.spans, self.baseline, tau_squared, self.ready, self.bursts, *_ = found
        self.limits = {side: self._limits(side) for side in (_BELOW, _ABOVE)}
        sides = self.limits[_BELOW].apply.astype(int) + self.limits[_ABOVE].apply

        self.enough = self._has_enough_positives()
        longest = np.where(self.learnt, SPANS[-1], SHORT_SPAN) if self.confirm else 1
        self.usable = self.enough & (self.spans.size[:, :1] > 0) & (sides > 0) & (longest >= _SPANS)
        each_side = np.full(self.usable.shape, rate) / np.maximum(sides, 1)
        z = budget.critical_z(each_side, self.usable.any(axis=1), inputs.levels)
        t = budget.critical_t(metric, each_side, np.nan_to_num(self.spans.windows, nan=1))
        self.test = BoundTest(
            self.transform,
            self.baseline,
            self.spans,
            tau_squared,
            z,
            t,
            self.learnt,
            ~inputs.is_small | (metric == "prevalence"),
            found.is_clustered,
        )
        self.outcomes = {
            side: self.test.run(limits, side, self._doubt(side))
            if limits.apply.any()
            else Outcome.unbounded(self.usable.shape, side)
            for side, limits in self.limits.items()
        }

    def verdicts(self) -> dict[Slice, Verdict]:
        firing, watch, bounds = self._firing_and_watch(self.inputs.is_open(self.metric))
        undecided = ~self.usable.any(axis=1)
        cases = [firing.any(axis=1), undecided, watch.any(axis=1)]
        states = _STATES[np.select(cases, range(len(cases)), len(cases))]
        # The figures shown are those of the shortest span that gives the verdict.
        shortest = [spans.argmax(axis=1) for spans in (firing, self.usable, watch)]
        basis = np.arange(len(self.slices)), np.select(cases, shortest, shortest[1])

        table, seen = self.inputs.table, self.inputs.highest_seen if self.metric in HEADLINE else {}
        columns = (
            states.tolist(),
            np.where(states == "undecided", self._why_undecided(), np.array(None)).tolist(),
            _numbers(self.spans.value[basis]),
            _numbers(self.baseline.value[:, 0]),
            *(_numbers(bound[basis]) for bound in bounds),
            self.spans.length[basis].astype(int).tolist(),
            _numbers(self._detectable()),
            (~self.learnt[:, 0]).tolist(),
            repeat(None),
            map(seen.get, table) if seen else repeat(None),
        )
        is_bounded = np.array([setting != "off" for setting in self.settings[: len(table)]], bool)
        applies = table.figures[self.metric].applies & (table.rows > 0) & is_bounded
        verdicts = zip(table, map(Verdict._make, zip(*columns, strict=False)), strict=False)
        return dict(compress(verdicts, applies.tolist()))

    def moves(self) -> Moves:
        spans, baseline = self.spans, self.baseline
        lower, upper = (outcome.bound for outcome in self.outcomes.values())
        bound = np.where((spans.value > upper) | np.isinf(lower), upper, lower)
        reference = np.where(np.isfinite(baseline.value), baseline.value, bound)
        # Half a case keeps the variance above zero when the reference is 0 or 1.
        shape = reference * (1 - reference) + 0.5 / spans.size if self.nature.share else 1
        inverse_size = 1 / spans.size + np.nan_to_num(1 / baseline.size, posinf=0)
        return Moves(self.slices, spans.value - reference, spans.dispersion * shape * inverse_size)

    def _firing_and_watch(self, is_open: Flags) -> tuple[Flags, Flags, list[Floats]]:
        """For each span. With them come the lower and upper bounds that they go by."""
        firing, watch, bounds = np.zeros_like(self.usable), np.zeros_like(self.usable), []
        spans, shortest = self.spans, np.arange(len(SPANS)) == self.usable.argmax(axis=1)[:, None]
        for side, outcome in self.outcomes.items():
            if not self.limits[side].apply.any():
                bounds.append(outcome.bound)
                continue
            counts, tolerance = self.usable & spans.unbroken[side], self.limits[side].relative
            confirmed = counts & outcome.past
            confirmed &= outcome.confirmed if self.confirm else outcome.surely_past
            # Older windows add evidence, but the newest must be past too, and so must most of them.
            line = np.where(self.learnt, tolerance, outcome.bound)
            is_steady = ~self.learnt | (spans.share_past(tolerance, side) > 0.5)
            fires = confirmed & is_steady & is_past(spans.value[:, :1], line, side)
            # One lucky window does not resolve an alert while a longer span is still past.
            watched = confirmed | (counts & outcome.past & (shortest | is_open))

            # Noise widens the bound for opening an alert, but is no ground for saying all is well.
            unsure = self.baseline.value + side * self.test.standard_error()
            has_lasted = spans.length >= SHORT_SPAN
            held_to = np.where(
                has_lasted, tolerance, side * np.fmax(side * tolerance, side * unsure)
            )
            lingers = self.learnt & counts & (has_lasted | is_open)
            lingers &= is_past(spans.value, held_to, side)
            bounds.append(np.where(lingers & ~outcome.past, held_to, outcome.bound))
            firing, watch = firing | fires, watch | watched | lingers
        return firing, watch, bounds

    def _limits(self, side: int) -> Limits:
        level = self.baseline.value
        absolute, relative = np.full((2, len(self.slices), 1), side * inf)
        if side in _SIDES[self.nature.worse]:
            tolerance = self.transform.tolerated(level, side)
            relative = np.where(self.learnt & np.isfinite(level), tolerance, relative)
        for at in (~self.learnt[:, 0]).nonzero()[0].tolist():
            if isinstance(setting := self.settings[at], Bound):
                absolute[at] = absolute_limits(setting)[side == _ABOVE]
                relative[at] = relative_limits(setting, level[at, 0])[side == _ABOVE]
        return Limits(absolute, relative)

    def _has_enough_positives(self) -> np.ndarray:
        if self.nature.label_free:
            return self.spans.size > 0
        positives = self.spans.positives
        if self.metric == "prevalence":
            # The positives expected count too, or a label feed of all zeros would hide itself.
            expected = np.fmax(self.baseline.value, self.limits[_BELOW].absolute) * self.spans.size
            positives = np.fmax(positives, expected)
        positives = np.minimum(positives, positives[:, [SPANS.index(SHORT_SPAN)]])
        return positives >= self.inputs.monitor.alerting.min_positives

    def _doubt(self, side: int) -> Floats | float:
        """How much of each span's move may have a harmless cause."""
        lenient, is_prevalence = self.learnt & self.confirm, self.metric == "prevalence"
        # In a small slice, one window's burst of positives is no incident.
        bursts = (self.bursts | (is_prevalence and side == _ABOVE)) & self.inputs.is_small & lenient
        doubt = self.spans.owed_to_one(bursts, side)
        doubt += lenient * owed_to_a_burst(self.inputs, self.metric, self.spans, side)
        return (
            doubt + prevalence.doubt(self.inputs, self.spans, lenient, side)
            if is_prevalence
            else doubt
        )

    def _detectable(self) -> Floats:
        side = _ABOVE if self.nature.worse == "higher" else _BELOW
        least = self.inputs.monitor.alerting.min_positives
        reachable = self.enough[:, -1] | (self.spans.positives[:, 0] * SHORT_SPAN >= least)
        return np.where(reachable, self.test.detectable(self.limits[side], side), inf)

    def _why_undecided(self) -> NDArray[np.object_]:
        recent = self.inputs.recent
        uncovered = ~(self.nature.label_free | self.inputs.is_covered(recent)[:, 0])
        applies = self.limits[_BELOW].apply | self.limits[_ABOVE].apply
        reasons = {
            "expected": np.full(len(uncovered), not self.inputs.is_unexpected(self.metric)[0]),
            "rows_missing": np.full(len(uncovered), self.inputs.revision.missing_since is not None),
            "labels_pending": uncovered & (recent.gather(lambda table: table.pending)[:, 0] > 0),
            "undefined": uncovered | np.isnan(recent.figure(self.metric)[:, 0]),
            "baseline_forming": ~(self.ready | applies)[:, 0],
            "no_baseline": self.enough.any(axis=1),
        }
        first = np.select([*reasons.values()], range(len(reasons)), len(reasons))
        return np.array([*reasons, "few_positives"], dtype=object).take(first)


def _numbers(values: Floats) -> list[float | None]:
    return optional(np.where(np.isinf(values), np.nan, values))
