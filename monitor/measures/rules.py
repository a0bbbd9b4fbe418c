"""The rules by which a threshold is recommended."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from monitor.config.measures import Costs, Recommend, Rule
from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.measures.interface import Measured, SliceInput, SliceMeasure, WindowInput
from monitor.measures.operating import confusion_at
from monitor.measures.ranking import Ranking
from monitor.measures.steps import steps_of

TARGETS = ("recall", "precision", "fpr")
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Goal:
    """One rule, for rows with these totals. Its methods take the counts at some thresholds."""

    rule: Rule
    recommend: Recommend
    costs: Costs | None
    positives: float
    negatives: float

    @property
    def target(self) -> float:
        return float(getattr(self.recommend, self.rule))

    def merit(self, tp: Floats, fp: Floats) -> Floats:
        """What the rule maximises. A target rule does so among the thresholds that meet it."""
        if self.rule == "youden":
            return tp * self.negatives - fp * self.positives
        if self.rule == "corner":
            fn = (self.positives - tp) * self.negatives
            return -(fn**2) - (fp * self.positives) ** 2
        if self.rule == "f_beta":
            return tp / (self.recommend.beta**2 * self.positives + tp + fp)
        if self.rule == "cost" and self.costs:
            # The saving over flagging nothing.
            return tp * self.costs.false_negative - fp * self.costs.false_positive
        return -fp if self.rule == "recall" else tp

    def slack(self, tp: Floats, fp: Floats) -> Floats:
        """How far a target is exceeded; negative where it is missed."""
        if self.rule == "recall":
            return tp / self.positives - self.target
        if self.rule == "fpr":
            return self.target - fp / self.negatives
        return tp / (tp + fp + 1e-300) - self.target

    def best(self, ascending: Floats, tp: Floats, fp: Floats) -> tuple[float, float]:
        """The greatest merit, and the highest threshold that has it. No merit is minus infinity."""
        merit = self.merit(tp, fp)
        if self.rule in TARGETS:
            merit = np.where((self.slack(tp, fp) >= -_ROUNDING) & (tp > 0), merit, -np.inf)
        index = -1 - int(merit[::-1].argmax())
        return merit.item(index), ascending.item(index) + 0.0

    def threshold(self, best: tuple[float, float]) -> Figure:
        merit, threshold = best
        if merit == -np.inf:
            return Figure.undefined("target_out_of_reach")
        if self.rule == "cost" and merit < 0:
            return Figure.undefined("flag_nothing")
        return Figure(threshold)


def measure(window: WindowInput) -> SliceMeasure | None:
    recommend, costs = window.measures.recommend, window.measures.costs
    if not recommend:
        return None

    def of_slice(rows: SliceInput) -> Measured:
        figures, details = recommended(rows.ranking, recommend, costs)
        return Measured(figures, details, [figure.value for figure in figures.values()])

    return of_slice


def recommended(
    ranking: Ranking, recommend: Recommend, costs: Costs | None
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """Each configured rule's threshold, and a table of what each flags."""
    settings = {"cost": costs} | {target: getattr(recommend, target) for target in TARGETS}
    rules = [rule for rule in get_args(Rule) if settings.get(rule, True)]
    if reason := ranking.lack:
        chosen = dict.fromkeys(rules, Figure.undefined(reason))
    else:
        totals = ranking.positives.mass.weight, ranking.negatives.mass.weight
        goals = [Goal(rule, recommend, costs, *totals) for rule in rules]
        # No rule gains by flagging only more negatives, so the positives' scores are enough.
        blocks = [
            [goal.best(steps.scores, steps.tp.at, steps.fp.at) for goal in goals]
            for steps in steps_of(ranking)
        ]
        chosen = {
            goal.rule: goal.threshold(max(bests))
            for goal, bests in zip(goals, zip(*blocks, strict=True), strict=True)
        }
    table = [
        {"rule": rule, "threshold": threshold} | confusion_at(ranking, threshold).record(costs)
        for rule, figure in chosen.items()
        if (threshold := figure.value) is not None
    ]
    figures = {f"recommended_threshold:{rule}": figure for rule, figure in chosen.items()}
    return figures, {"recommendations": table}
