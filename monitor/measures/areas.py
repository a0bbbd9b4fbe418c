"""ROC-AUC, PR-AUC and the widest gap between the classes, from the counts table.

Each class here keeps sums for every slice, over blocks that must come from the lowest score up.
A slice that lacks a class gets NaN on the way, and an undefined figure at the end.
"""

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.table import FigureColumn
from monitor.measures.intervals import N, either, normal_interval, wilson_interval, within
from monitor.measures.rankings import Rankings
from monitor.measures.steps import Steps, steps_of


def area_figures(rankings: Rankings) -> dict[str, FigureColumn]:
    roc, precision, gap = RocArea(rankings), PrecisionArea(rankings), WidestGap(rankings)
    columns = add_up(rankings, roc, precision, gap)
    columns.append(FigureColumn.unless(rankings.lack, gap.youden_threshold))
    return dict(zip(("roc_auc", "pr_auc", "ks", "youden_threshold"), columns, strict=True))


def add_up(rankings: Rankings, *sums: "RocArea | PrecisionArea | WidestGap") -> list[FigureColumn]:
    """Takes them through the counts table, and gives the figures of each."""
    for steps in steps_of(rankings):
        for each in sums:
            each.add(steps)
    with np.errstate(all="ignore"):
        return [each.figures() for each in sums]


def dot(left: Floats, right: Floats) -> float:
    # BLAS would start its own threads on long vectors, and round differently on each count.
    return float(left.dot(right) if len(left) < 4096 else (left * right).sum())


def placement_variance(scatter: N, weight: N, size: N) -> N:
    """One class's part of DeLong's variance, from its placements' squared deviations.

    A lone row shows no scatter, so it is given that of a placement by chance.
    """
    measured = scatter / weight**2 * size / within(size - 1, 0.5, np.inf)
    return either(size > 1.5, measured, 1 / (12 * size))


class RocArea:
    """The chance that a positive outscores a negative, ties counting half; DeLong's variance."""

    def __init__(self, rankings: Rankings) -> None:
        self._rankings = rankings
        self._lost, self._tied = np.zeros((2, len(rankings)))
        self._positive_sum, self._positive_square = np.zeros((2, len(rankings)))
        self._negative_sum, self._negative_square = np.zeros((2, len(rankings)))

    def add(self, steps: Steps) -> None:
        runs, _, tp, fp = steps
        here = tp.at - tp.above
        squares = here if tp.squares_at is tp.at else tp.squares_at - tp.squares_above
        # A positive's placement is the negatives that outscore it. Doubled, it stays whole.
        ahead = fp.at + fp.above
        self._lost += runs.sums(here * ahead) / 2
        self._positive_sum += runs.sums(placed := squares * ahead) / 2
        self._positive_square += runs.sums(placed * ahead) / 4
        # A negative's is the positives that it outscores. Each step adds to that of all above it.
        below = runs.spread(self._rankings.positives.mass.weight) - tp.at
        raised = here * fp.squares_above
        self._negative_sum += runs.sums(raised)
        self._negative_square += runs.sums(raised * (below + below + here))
        tied = fp.squares_at - fp.squares_above
        if tied.any():
            tied *= here
            self._negative_sum += runs.sums(tied) / 2
            self._negative_square += runs.sums(tied * (below + here / 4))
            self._tied += runs.sums(here * (fp.at - fp.above))

    def figures(self) -> FigureColumn:
        rankings = self._rankings
        positives, negatives = rankings.positives.mass, rankings.negatives.mass
        pairs = positives.weight * negatives.weight
        lost = self._lost / pairs
        variance = np.zeros(len(rankings))
        for own, other, total, square in (
            (positives, negatives, self._positive_sum, self._positive_square),
            (negatives, positives, self._negative_sum, self._negative_square),
        ):
            scatter = square / other.weight**2 - 2 * lost * total / other.weight
            scatter += lost * lost * own.squares
            variance += placement_variance(scatter, own.weight, own.size)
        interval = normal_interval((pairs - self._lost) / pairs, variance, highest=1.0)
        error = self._tied / pairs / 2 if rankings.binned else 0.0
        return FigureColumn.unless(rankings.lack, *interval, rankings.pairs_size, error)


class PrecisionArea:
    """Average precision, with each of a slice's negatives counted `scales` times.

    The variance is the infinitesimal jackknife's: the sum over rows of the squared change in the
    area for a change in the row's weight. A few rows at the very top sway the area most, and a
    small sample may hold none, so the interval adds the sway of half a row of each class there.
    """

    def __init__(self, rankings: Rankings, scales: Floats | None = None) -> None:
        self._rankings = rankings
        self._scales = np.ones(len(rankings)) if scales is None else scales
        self._area, self._best, self._worst, self._sway = np.zeros((4, len(rankings)))
        self._moves = np.zeros((2, len(rankings)))
        self._one_negative = rankings.negatives.mass.unit * self._scales
        sums = np.zeros((3, len(rankings)))
        self._positive_sum, self._positive_square, self._negative_square = sums

    def add(self, steps: Steps) -> None:
        runs, _, tp, fp = steps
        here, scale = tp.at - tp.above, runs.spread(self._scales)
        squares = here if tp.squares_at is tp.at else tp.squares_at - tp.squares_above
        flagged = tp.at + fp.at * scale
        precision = tp.at / flagged
        self._area += runs.sums(area := here * precision)
        swayed = area / (flagged + runs.spread(self._one_negative))
        self._sway += runs.sums(swayed) * self._one_negative
        # A row moves the precision of every positive at or below it: up if it is one, or down.
        reach = here / flagged
        drags = reach * precision
        moves = np.array([reach - drags, drags])
        moves[:, runs.firsts] += self._moves[:, runs.filled]
        runs.accumulate(moves)
        self._moves[:, runs.filled] = moves[:, runs.lasts]
        lift, drag = moves[0] + precision, moves[1]
        self._positive_sum += runs.sums(lifted := squares * lift)
        self._positive_square += runs.sums(lifted * lift)
        self._negative_square += runs.sums(fp.squares_at * drags * (drag + drag - drags))
        if self._rankings.binned:
            self._best += runs.sums(here * (tp.at / (tp.at + fp.above * scale)))
            self._worst += runs.sums(here * (tp.above / (flagged - here + (tp.above == 0))))

    def figures(self) -> FigureColumn:
        rankings = self._rankings
        positives = rankings.positives.mass
        area = self._area / positives.weight
        scatter = (
            self._positive_square
            - 2 * area * self._positive_sum
            + area * area * positives.squares
            + self._negative_square * self._scales**2
        )
        unseen = (self._sway**2 + (positives.unit * (1 - area)) ** 2) / 2
        interval = wilson_interval(area, (scatter + unseen) / positives.weight**2, positives.size)
        variance = np.maximum(scatter, 0.0) / positives.weight**2
        moved = np.maximum(self._best - self._area, self._area - self._worst)
        error = moved / positives.weight if rankings.binned else 0.0
        return FigureColumn.unless(rankings.lack, *interval[:3], variance, positives.size, error)


class WidestGap:
    """Youden's threshold, the highest of equals, and the two-sided Kolmogorov-Smirnov statistic."""

    def __init__(self, rankings: Rankings) -> None:
        self._rankings = rankings
        self._ahead, self._behind = np.zeros((2, 3, len(rankings)))
        """The gap, and the true and false positives there."""
        self._ahead[0] = self._behind[0] = -np.inf
        self.youden_threshold = np.zeros(len(rankings))

    def add(self, steps: Steps) -> None:
        runs, scores, tp, fp = steps
        positives = runs.spread(self._rankings.positives.mass.weight)
        negatives = runs.spread(self._rankings.negatives.mass.weight)
        # Cross-multiplied, whole counts compare exactly.
        gaps = tp.at * negatives - fp.at * positives
        best = runs.argmax(gaps, "last")
        is_wider = gaps[best] >= self._ahead[0, runs.filled]
        slices, best = runs.filled[is_wider], best[is_wider]
        self._ahead[:, slices] = gaps[best], tp.at[best], fp.at[best]
        self.youden_threshold[slices] = scores[best] + 0.0
        gaps = fp.above * positives - tp.above * negatives
        best = runs.argmax(gaps, "first")
        is_wider = gaps[best] > self._behind[0, runs.filled]
        slices, best = runs.filled[is_wider], best[is_wider]
        self._behind[:, slices] = gaps[best], tp.above[best], fp.above[best]

    def figures(self) -> FigureColumn:
        rankings, ahead, behind = self._rankings, self._ahead, self._behind
        positives, negatives = rankings.positives.mass, rankings.negatives.mass
        is_ahead = (ahead[0] > behind[0]) | ((ahead[0] == behind[0]) & (ahead[1] > behind[1]))
        _, tp, fp = np.where(is_ahead, ahead, behind)
        recall, fpr = tp / positives.weight, fp / negatives.weight
        variance = recall * (1 - recall) / positives.size + fpr * (1 - fpr) / negatives.size
        return FigureColumn.unless(
            rankings.lack,
            np.minimum(abs(recall - fpr), 1.0),
            variance=np.maximum(variance, 0.0),
            size=rankings.pairs_size,
        )
