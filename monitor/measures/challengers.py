"""Other models' scores on the same rows, and DeLong's paired test against the model's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import erfc, sqrt
from typing import Literal

import numpy as np

from monitor.domain.batch import NEGATIVE, POSITIVE, Floats, Group
from monitor.domain.results import Figure
from monitor.domain.table import FigureColumn
from monitor.measures.areas import area_figures, placement_variance
from monitor.measures.curves import curves_of
from monitor.measures.interface import Lot, LotMeasure, Measured, WindowInput
from monitor.measures.intervals import normal
from monitor.measures.ranking import Ranked, Ranking, ranking_of, weights_of
from monitor.measures.rankings import Rankings

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def measure(window: WindowInput) -> LotMeasure | None:
    names = [name for group in window.batch.groups[:1] for name in group.others]

    def of_lot(lot: Lot) -> Iterator[Measured]:
        slices = list(zip(lot.groups, lot.rankings.each, strict=True))
        own = [[] if ranking.lack else _placements(groups, ranking) for groups, ranking in slices]
        return map(Measured.of, zip(*(_challenge(lot, own, name) for name in names), strict=True))

    return of_lot if names else None


def _challenge(lot: Lot, own: Sequence[list[Floats]], name: str) -> list[Measured]:
    """One challenger's figures and curve in each slice. `own` has the model's own placements."""
    rescored = [[replace(g, scores=g.others[name]) for g in groups] for groups in lot.groups]
    rivals = Rankings([ranking_of(groups) for groups in rescored])
    areas = FigureColumn.by_slice(area_figures(rivals))
    found = []
    for at, curve in enumerate(curves_of(rivals)):
        ranking, gain = lot.rankings.each[at], areas[at]["roc_auc"]
        p_value = gain
        if own[at] and gain.value is not None:
            theirs = _placements(rescored[at], rivals.each[at])
            variance = _paired_variance(lot.groups[at], ranking, own[at], theirs)
            difference = gain.value - lot.roc_auc.item(at)
            gain = normal(difference, variance, ranking.pairs_size, lowest=-1.0, highest=1.0)
            p_value = _p_value(difference, variance)
        figures = {
            f"challenger_roc_auc:{name}": areas[at]["roc_auc"],
            f"challenger_pr_auc:{name}": areas[at]["pr_auc"],
            f"challenger_gain:{name}": gain,
            f"challenger_p_value:{name}": p_value,
        }
        found.append(Measured(figures, curves={name: curve} if curve else {}))
    return found


def _p_value(difference: float, variance: float) -> Figure:
    if variance > 1e-28:
        return Figure(erfc(abs(difference) / sqrt(2 * variance)))
    return Figure(1.0) if abs(difference) < 1e-12 else Figure.undefined("no_variance")


def _placements(groups: Sequence[Group], ranking: Ranking) -> list[Floats]:
    """For the positives and then the negatives, the other class's share below each row."""
    return [
        np.concatenate([_share_below(g.scores, other) for g in groups if g.label == label])
        for label, other in ((POSITIVE, ranking.negatives), (NEGATIVE, ranking.positives))
    ]


def _share_below(scores: Floats, other: Ranked) -> Floats:
    order = scores.argsort()
    ordered = scores[order]
    if len(other.scores) < len(ordered):
        # Searching for the few among the many is much faster than the reverse.
        passed = other.weight_from(np.arange(len(other.scores) + 1))
        ahead = sum(
            passed.repeat(
                np.diff(ordered.searchsorted(other.scores, side), prepend=0, append=len(ordered))
            )
            for side in _SIDES
        )
    else:
        ahead = other.weight_at(ordered) + other.weight_above(ordered)
    shares = np.empty(len(scores))
    shares[order] = 1 - ahead / (2 * other.mass.weight)
    return shares


def _paired_variance(
    groups: Sequence[Group], ranking: Ranking, own: list[Floats], rival: list[Floats]
) -> float:
    variance = 0.0
    for label, ranked, mine, theirs in zip(
        (POSITIVE, NEGATIVE), ranking.classes, own, rival, strict=False
    ):
        moved = theirs - mine
        if ranked.weights is None:
            moved.sort()
            scatter = float(((moved - moved.mean()) ** 2).sum())
        else:
            weights = np.concatenate([weights_of(g) for g in groups if g.label == label])
            mean = _ordered_sum(moved * weights) / ranked.mass.weight
            scatter = _ordered_sum((weights * (moved - mean)) ** 2)
        variance += placement_variance(scatter, ranked.mass.weight, ranked.mass.size)
    return variance


def _ordered_sum(values: Floats) -> float:
    """A sum that rounds alike in any row order."""
    values.sort()
    return float(values.sum())
