"""The areas under other terms: ROC-AUC at low FPR, and PR-AUC at another prevalence."""

import numpy as np

from monitor.domain.results import Figure
from monitor.measures.areas import PrecisionArea, dot, placement_variance
from monitor.measures.interface import Measured, SliceInput, SliceMeasure, WindowInput
from monitor.measures.intervals import normal
from monitor.measures.ranking import Ranking
from monitor.measures.steps import steps_of


def measure(window: WindowInput) -> SliceMeasure | None:
    prevalence, max_fpr = window.measures.at_prevalence, window.measures.max_fpr

    def of_slice(rows: SliceInput) -> Measured:
        figures = {}
        if prevalence:
            figures["restated_pr_auc"] = restated_pr_auc(rows.ranking, prevalence)
        if max_fpr:
            figures["partial_roc_auc"] = partial_roc_auc(rows.ranking, max_fpr)
        return Measured(figures)

    return of_slice if prevalence or max_fpr else None


def restated_pr_auc(ranking: Ranking, prevalence: float) -> Figure:
    """Average precision with the negatives re-weighted to give this prevalence."""
    if reason := ranking.lack:
        return Figure.undefined(reason)
    odds = ranking.positives.mass.weight / ranking.negatives.mass.weight
    area = PrecisionArea(ranking, odds * (1 - prevalence) / prevalence)
    for steps in steps_of(ranking):
        area.add(steps)
    return area.figure()


def partial_roc_auc(ranking: Ranking, max_fpr: float) -> Figure:
    """The area up to an FPR, standardised after McClish: chance is 0.5 and perfection is 1."""
    if reason := ranking.lack:
        return Figure.undefined(reason)
    positives, negatives = ranking.positives.mass, ranking.negatives.mass
    area = lost = inside = blur = 0.0
    sums = np.zeros((2, 2))
    for _, tp, fp in steps_of(ranking):
        before, after = fp.above / negatives.weight, fp.at / negatives.weight
        start, end = np.minimum(before, max_fpr), np.minimum(after, max_fpr)
        # A tie is a diagonal, and only part of it may lie left of the limit.
        share = np.divide(
            end - start, after - before, out=1.0 * (before < max_fpr), where=after > before
        )
        width = share * (max_fpr - (start + end) / 2)
        gained = (tp.at - tp.above) / positives.weight
        area += dot(gained, width)
        blur += dot(gained, end - start)
        # As in DeLong's variance, but a negative costs only the positives left of the limit.
        squares = tp.squares_at - tp.squares_above
        sums[0] += dot(squares, width), dot(squares * width, width)
        gained *= share
        below = inside + gained.cumsum() - gained
        lost += dot(gained, before + after) / 2
        inside += float(gained.sum())
        raised, tied = (
            gained * fp.squares_above,
            gained * (fp.squares_at - fp.squares_above),
        )
        sums[1] += (
            raised.sum() + tied.sum() / 2,
            dot(raised, 2 * below + gained) + dot(tied, below + gained / 4),
        )
    variance = 0.0
    for mass, mean, (total, square) in zip(
        (positives, negatives), (area, lost), sums.tolist(), strict=True
    ):
        variance += placement_variance(square - 2 * mean * total + mean**2 * mass.squares, mass)
    chance = max_fpr**2 / 2
    scale = 0.5 / (max_fpr - chance)
    figure = normal(
        0.5 + (area - chance) * scale, variance * scale**2, ranking.pairs_size, highest=1.0
    )
    return figure._replace(error=blur * scale) if ranking.binned else figure
