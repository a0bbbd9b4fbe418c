"""Other models' scores on the same rows, and DeLong's paired test against the model's own."""

from collections.abc import Sequence
from dataclasses import replace
from math import erfc, sqrt
from typing import Literal

import numpy as np

from monitor.domain.batch import NEGATIVE, POSITIVE, Floats, Group
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.measures.areas import area_figures, placement_variance
from monitor.measures.curves import curve_of
from monitor.measures.interface import Measured, SliceInput, SliceMeasure, WindowInput
from monitor.measures.intervals import normal
from monitor.measures.ranking import Ranked, Ranking, ranking_of, weights_of

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def measure(window: WindowInput) -> SliceMeasure | None:
    names = [name for group in window.batch.groups[:1] for name in group.others]

    def of_slice(rows: SliceInput) -> Measured:
        figures, curves = challenge(rows.groups, rows.ranking, rows.roc_auc, names)
        return Measured(figures, curves=curves)

    return of_slice if names else None


def challenge(
    groups: Sequence[Group], ranking: Ranking, roc_auc: float | None, names: Sequence[str]
) -> tuple[dict[str, Figure], dict[str, Curve]]:
    """Each challenger's figures and curve."""
    figures: dict[str, Figure] = {}
    curves = {}
    own = [] if roc_auc is None else _placements(groups, ranking)
    for name in names:
        rescored = [replace(group, scores=group.others[name]) for group in groups]
        rival = ranking_of(rescored)
        areas = area_figures(rival)
        gain = p_value = areas["roc_auc"]
        if roc_auc is not None and gain.value is not None:
            variance = _paired_variance(groups, ranking, own, _placements(rescored, rival))
            difference = gain.value - roc_auc
            gain = normal(difference, variance, ranking.pairs_size, lowest=-1.0, highest=1.0)
            p_value = _p_value(difference, variance)
        figures |= {
            f"challenger_roc_auc:{name}": areas["roc_auc"],
            f"challenger_pr_auc:{name}": areas["pr_auc"],
            f"challenger_gain:{name}": gain,
            f"challenger_p_value:{name}": p_value,
        }
        if curve := curve_of(rival):
            curves[name] = curve
    return figures, curves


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
        variance += placement_variance(scatter, ranked.mass)
    return variance


def _ordered_sum(values: Floats) -> float:
    """A sum that rounds alike in any row order."""
    values.sort()
    return float(values.sum())
