"""The rules by which a threshold is recommended."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from monitor.config.measures import Costs, Recommend, Rule
from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.measures.interface import Lot, LotMeasure, Measured, WindowInput
from monitor.measures.operating import confusion_at
from monitor.measures.rankings import Rankings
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


def measure(window: WindowInput) -> LotMeasure | None:
    recommend, costs = window.measures.recommend, window.measures.costs
    if not recommend:
        return None

    def of_lot(lot: Lot) -> Iterator[Measured]:
        chosen = _chosen(lot.rankings, recommend, costs)
        for ranking, thresholds in zip(lot.rankings.each, chosen, strict=True):
            table = [
                {"rule": rule, "threshold": value} | confusion_at(ranking, value).record(costs)
                for rule, figure in thresholds.items()
                if (value := figure.value) is not None
            ]
            yield Measured(
                {f"recommended_threshold:{rule}": figure for rule, figure in thresholds.items()},
                {"recommendations": table},
                [figure.value for figure in thresholds.values()],
            )

    return of_lot


def _chosen(
    rankings: Rankings, recommend: Recommend, costs: Costs | None
) -> Iterator[dict[Rule, Figure]]:
    """For each slice, each configured rule's threshold."""
    settings = {"cost": costs} | {target: getattr(recommend, target) for target in TARGETS}
    rules: list[Rule] = [rule for rule in get_args(Rule) if settings.get(rule, True)]
    goals = [
        [
            Goal(rule, recommend, costs, each.positives.mass.weight, each.negatives.mass.weight)
            for rule in rules
        ]
        if not each.lack
        else []
        for each in rankings.each
    ]
    blocks: list[list[list[tuple[float, float]]]] = [[] for _ in goals]
    # No rule gains by flagging only more negatives, so the positives' scores are enough.
    for runs, scores, tp, fp in steps_of(rankings):
        for own, found, (start, stop) in zip(goals, blocks, runs, strict=True):
            counts = scores[start:stop], tp.at[start:stop], fp.at[start:stop]
            found.append([goal.best(*counts) for goal in own])
    for lack, own, found in zip(rankings.lack, goals, blocks, strict=True):
        bests = zip(own, map(max, zip(*found, strict=True)), strict=True)
        undefined = dict.fromkeys(rules, Figure(None, reason=lack))
        yield undefined | {goal.rule: goal.threshold(best) for goal, best in bests}
