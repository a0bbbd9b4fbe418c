"""Standing advice: a threshold chosen on earlier windows and scored on this one."""

from typing import Any

import numpy as np

from monitor.config.measures import Costs, Recommend
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.measures.interface import (
    LotMeasure,
    Measured,
    Precedent,
    SliceInput,
    WindowInput,
    slice_by_slice,
)
from monitor.measures.operating import confusion_at
from monitor.measures.pooling import counts_at
from monitor.measures.ranking import Ranking
from monitor.measures.rules import TARGETS, Goal

PRECEDENT_WINDOWS = 4
"""How many windows before this one the advice is chosen on."""

# The candidate is the best of many on the very rows that test it, so 1.96 would be too few.
_STANDARD_ERRORS = 3.0
_NAMES = ("advised_threshold", "advised_precision", "advised_recall")


def measure(window: WindowInput) -> LotMeasure | None:
    recommend, costs = window.measures.recommend, window.measures.costs
    if not recommend:
        return None

    def of_slice(rows: SliceInput) -> Measured:
        precedent = window.precedents.get(rows.slice, Precedent())
        figures, details = advice(rows.ranking, precedent, recommend, costs)
        return Measured(figures, details, [figures["advised_threshold"].value])

    return slice_by_slice(of_slice)


def advice(
    ranking: Ranking, precedent: Precedent, recommend: Recommend, costs: Costs | None
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The advised threshold and how it fares here. This window's scores play no part in it."""
    recent, standing = precedent
    candidate = Figure.undefined("no_history")
    threshold = standing
    if recent is not None and recent.positives and recent.negatives:
        goal = Goal(recommend.advise, recommend, costs, recent.positives, recent.negatives)
        ascending = (column[::-1] for column in (recent.thresholds, *recent.counts[:2]))
        candidate = goal.threshold(goal.best(*ascending))
        if candidate.value is not None and (
            standing is None or _beats_noise(goal, recent, candidate.value, standing, ranking)
        ):
            threshold = candidate.value
    if threshold is None:
        return dict.fromkeys(_NAMES, candidate), {}
    confusion = confusion_at(ranking, threshold)
    scored = [confusion.precision, confusion.recall]
    outcome = confusion.record(costs)
    if not ranking.labelled.weight:
        scored, outcome = [Figure(None, reason=ranking.lack)] * 2, dict.fromkeys(outcome)
    record = {
        "rule": recommend.advise,
        "threshold": threshold,
        "previous": standing,
        "candidate": candidate.value,
        "changed": standing is not None and threshold != standing,
    }
    if ranking.binned:
        # The advice may fall inside a bin, whose rows then all count as unflagged.
        record["approximate"] = True
    figures = dict(zip(_NAMES, [Figure(threshold), *scored], strict=True))
    return figures, {"advice": record | outcome}


def _beats_noise(
    goal: Goal, recent: Curve, candidate: float, standing: float, ranking: Ranking
) -> bool:
    # A curve keeps no squared weights, so this window says how much one row weighs.
    units = [
        (ranked.mass if ranked.mass.weight else ranking.scored).unit
        for ranked in (ranking.positives, ranking.negatives)
    ]
    (tp, fp, _), _ = counts_at(recent, np.array([standing, candidate]))
    if goal.rule in TARGETS:
        tp = np.append(tp[0], recent.true_positives)
        fp = np.append(fp[0], recent.false_positives)
        rows = {
            "recall": np.full(len(tp), goal.positives / units[0]),
            "fpr": np.full(len(tp), goal.negatives / units[1]),
            "precision": (tp + fp) ** 2 / (tp * units[0] + fp * units[1] + 1e-300),
        }[goal.rule].clip(min=1.0)
        # Twice the variance, since the standing advice was itself an estimate.
        noise = np.sqrt(2 * np.maximum(goal.target * (1 - goal.target), 1 / rows) / rows)
        margin, merit = goal.slack(tp, fp) / noise, goal.merit(tp, fp)
        surely_missed = margin[0] < -_STANDARD_ERRORS
        # A sampled curve's points fall anew each time, so one better point is no news.
        by_chance = int(recent.spread.any())
        surely_bettered = ((margin > _STANDARD_ERRORS) & (merit > merit[0])).sum() > by_chance
        return bool(surely_missed or surely_bettered or not tp[0] + fp[0])
    # Only the rows between the two thresholds differ, and each class's count there is Poisson.
    old, new, *one_class_moved = goal.merit(tp[[0, 1, 1, 0]], fp[[0, 1, 0, 1]])
    variance = sum(
        (merit - old) ** 2 * unit / abs(counts[1] - counts[0])
        for merit, unit, counts in zip(one_class_moved, units, (tp, fp), strict=True)
        if counts[1] != counts[0]
    )
    return bool(new - old > _STANDARD_ERRORS * variance**0.5)
