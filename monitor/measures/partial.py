"""The areas under other terms: ROC-AUC at low FPR, and PR-AUC at another prevalence."""

from collections.abc import Iterator

import numpy as np

from monitor.domain.table import FigureColumn
from monitor.measures.areas import PrecisionArea, add_up, placement_variance
from monitor.measures.interface import Lot, LotMeasure, Measured, WindowInput
from monitor.measures.intervals import normal_interval
from monitor.measures.rankings import Rankings
from monitor.measures.steps import steps_of


def measure(window: WindowInput) -> LotMeasure | None:
    prevalence, max_fpr = window.measures.at_prevalence, window.measures.max_fpr

    def of_lot(lot: Lot) -> Iterator[Measured]:
        columns = {}
        with np.errstate(all="ignore"):
            if prevalence:
                columns["restated_pr_auc"] = restated_pr_auc(lot.rankings, prevalence)
            if max_fpr:
                columns["partial_roc_auc"] = partial_roc_auc(lot.rankings, max_fpr)
        return map(Measured, FigureColumn.by_slice(columns))

    return of_lot if prevalence or max_fpr else None


def restated_pr_auc(rankings: Rankings, prevalence: float) -> FigureColumn:
    """Average precision with the negatives re-weighted to give this prevalence."""
    odds = rankings.positives.mass.weight / rankings.negatives.mass.weight
    return add_up(rankings, PrecisionArea(rankings, odds * (1 - prevalence) / prevalence))[0]


def partial_roc_auc(rankings: Rankings, max_fpr: float) -> FigureColumn:
    """The area up to an FPR, standardised after McClish: chance is 0.5 and perfection is 1."""
    positives, negatives = rankings.positives.mass, rankings.negatives.mass
    area, lost, inside, blur = np.zeros((4, len(rankings)))
    sums = np.zeros((2, 2, len(rankings)))
    for runs, _, tp, fp in steps_of(rankings):
        before, after = np.array([fp.above, fp.at]) / runs.spread(negatives.weight)
        start, end = np.minimum(before, max_fpr), np.minimum(after, max_fpr)
        # A tie is a diagonal, and only part of it may lie left of the limit.
        share = np.divide(
            end - start, after - before, out=1.0 * (before < max_fpr), where=after > before
        )
        width = share * (max_fpr - (start + end) / 2)
        gained = (tp.at - tp.above) / runs.spread(positives.weight)
        area += runs.sums(gained * width)
        blur += runs.sums(gained * (end - start))
        # As in DeLong's variance, but a negative costs only the positives left of the limit.
        placed = (tp.squares_at - tp.squares_above) * width
        sums[0] += runs.sums(placed), runs.sums(placed * width)
        gained *= share
        runs.accumulate(so_far := gained.copy())
        below = runs.spread(inside) + so_far - gained
        lost += runs.sums(gained * (before + after)) / 2
        inside += runs.sums(gained)
        raised, tied = gained * fp.squares_above, gained * (fp.squares_at - fp.squares_above)
        sums[1, 0] += runs.sums(raised + tied / 2)
        sums[1, 1] += runs.sums(raised * (2 * below + gained) + tied * (below + gained / 4))
    variance = np.zeros(len(rankings))
    for mass, mean, (total, square) in zip((positives, negatives), (area, lost), sums, strict=True):
        scatter = square - 2 * mean * total + mean**2 * mass.squares
        variance += placement_variance(scatter, mass.weight, mass.size)
    chance = max_fpr**2 / 2
    scale = 0.5 / (max_fpr - chance)
    interval = normal_interval(0.5 + (area - chance) * scale, variance * scale**2, highest=1.0)
    error = blur * scale if rankings.binned else 0.0
    return FigureColumn.unless(rankings.lack, *interval, rankings.pairs_size, error)
