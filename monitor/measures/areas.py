"""ROC-AUC, PR-AUC and the widest gap between the classes, from the counts table.

Each class here sums over the table's blocks, which must come from the lowest score up.
"""

from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.measures.intervals import normal, wilson
from monitor.measures.ranking import Mass, Ranking
from monitor.measures.steps import Steps, steps_of

_AREAS = ("roc_auc", "pr_auc", "ks", "youden_threshold")


def area_figures(ranking: Ranking) -> dict[str, Figure]:
    if reason := ranking.lack:
        return dict.fromkeys(_AREAS, Figure.undefined(reason))
    roc, precision, gap = RocArea(ranking), PrecisionArea(ranking), WidestGap(ranking)
    for steps in steps_of(ranking):
        roc.add(steps)
        precision.add(steps)
        gap.add(steps)
    figures = roc.figure(), precision.figure(), gap.figure(), Figure(gap.youden_threshold)
    return dict(zip(_AREAS, figures, strict=True))


def dot(left: Floats, right: Floats) -> float:
    # BLAS would start its own threads on long vectors, and round differently on each count.
    return float(left.dot(right) if len(left) < 4096 else (left * right).sum())


def placement_variance(scatter: float, mass: Mass) -> float:
    """One class's part of DeLong's variance, from its placements' squared deviations.

    A lone row shows no scatter, so it is given that of a placement by chance.
    """
    size = mass.size
    return scatter / mass.weight**2 * size / (size - 1) if size > 1.5 else 1 / (12 * size)


class RocArea:
    """The chance that a positive outscores a negative, ties counting half; DeLong's variance."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._lost = self._tied = 0.0
        self._positive_sum = self._positive_square = 0.0
        self._negative_sum = self._negative_square = 0.0

    def add(self, steps: Steps) -> None:
        _, tp, fp = steps
        here = tp.at - tp.above
        squares = here if tp.squares_at is tp.at else tp.squares_at - tp.squares_above
        # A positive's placement is the negatives that outscore it. Doubled, it stays whole.
        ahead = fp.at + fp.above
        self._lost += dot(here, ahead) / 2
        self._positive_sum += dot(squares, ahead) / 2
        self._positive_square += dot(squares * ahead, ahead) / 4
        # A negative's is the positives that it outscores. Each step adds to that of all above it.
        below = self._ranking.positives.mass.weight - tp.at
        raised = here * fp.squares_above
        self._negative_sum += float(raised.sum())
        self._negative_square += dot(raised, below + below + here)
        tied = fp.squares_at - fp.squares_above
        if tied.any():
            tied *= here
            self._negative_sum += float(tied.sum()) / 2
            self._negative_square += dot(tied, below + here / 4)
            self._tied += dot(here, fp.at - fp.above)

    def figure(self) -> Figure:
        positives, negatives = self._ranking.positives.mass, self._ranking.negatives.mass
        pairs = positives.weight * negatives.weight
        lost = self._lost / pairs
        variance = 0.0
        for own, other, total, square in (
            (positives, negatives, self._positive_sum, self._positive_square),
            (negatives, positives, self._negative_sum, self._negative_square),
        ):
            scatter = square / other.weight**2 - 2 * lost * total / other.weight
            variance += placement_variance(scatter + lost * lost * own.squares, own)
        figure = normal(
            (pairs - self._lost) / pairs, variance, self._ranking.pairs_size, highest=1.0
        )
        return figure._replace(error=self._tied / pairs / 2) if self._ranking.binned else figure


class PrecisionArea:
    """Average precision, with each negative counted `scale` times.

    The variance is the infinitesimal jackknife's: the sum over rows of the squared change in the
    area for a change in the row's weight. A few rows at the very top sway the area most, and a
    small sample may hold none, so the interval adds the sway of half a row of each class there.
    """

    def __init__(self, ranking: Ranking, scale: float = 1.0) -> None:
        self._ranking, self._scale = ranking, scale
        self._area = self._best = self._worst = 0.0
        self._lift = self._drag = self._sway = 0.0
        self._one_negative = ranking.negatives.mass.unit * scale
        self._positive_sum = self._positive_square = self._negative_square = 0.0

    def add(self, steps: Steps) -> None:
        _, tp, fp = steps
        here = tp.at - tp.above
        squares = here if tp.squares_at is tp.at else tp.squares_at - tp.squares_above
        flagged = tp.at + (fp.at if self._scale == 1 else fp.at * self._scale)
        precision = tp.at / flagged
        self._area += dot(here, precision)
        self._sway += dot(here, precision / (flagged + self._one_negative)) * self._one_negative
        # A row moves the precision of every positive at or below it: up if it is one, or down.
        reach = here / flagged
        drags = reach * precision
        lifts = reach - drags
        lifts[0] += self._lift
        lift, drag = lifts.cumsum(), drags.cumsum()
        drag += self._drag
        self._lift, self._drag = float(lift[-1]), float(drag[-1])
        lift += precision
        self._positive_sum += dot(squares, lift)
        self._positive_square += dot(squares * lift, lift)
        self._negative_square += dot(fp.squares_at * drags, drag + drag - drags)
        if self._ranking.binned:
            self._best += dot(here, tp.at / (tp.at + fp.above * self._scale))
            self._worst += dot(here, tp.above / (flagged - here + (tp.above == 0)))

    def figure(self) -> Figure:
        positives = self._ranking.positives.mass
        area = self._area / positives.weight
        scatter = (
            self._positive_square
            - 2 * area * self._positive_sum
            + area * area * positives.squares
            + self._negative_square * self._scale**2
        )
        unseen = (self._sway**2 + (positives.unit * (1 - area)) ** 2) / 2
        interval = wilson(area, (scatter + unseen) / positives.weight**2, positives.size)
        figure = interval._replace(variance=max(scatter, 0.0) / positives.weight**2)
        if not self._ranking.binned:
            return figure
        error = max(self._best - self._area, self._area - self._worst) / positives.weight
        return figure._replace(error=error)


class WidestGap:
    """Youden's threshold, the highest of equals, and the two-sided Kolmogorov-Smirnov statistic."""

    def __init__(self, ranking: Ranking) -> None:
        self._ranking = ranking
        self._ahead = self._behind = (float("-inf"), 0.0, 0.0)
        self.youden_threshold = 0.0

    def add(self, steps: Steps) -> None:
        scores, tp, fp = steps
        positives = self._ranking.positives.mass.weight
        negatives = self._ranking.negatives.mass.weight
        # Cross-multiplied, whole counts compare exactly.
        gaps = tp.at * negatives - fp.at * positives
        best = -1 - int(gaps[::-1].argmax())
        if gaps[best] >= self._ahead[0]:
            self._ahead = gaps.item(best), tp.at.item(best), fp.at.item(best)
            self.youden_threshold = scores.item(best) + 0.0
        gaps = fp.above * positives - tp.above * negatives
        best = int(gaps.argmax())
        if gaps[best] > self._behind[0]:
            self._behind = gaps.item(best), tp.above.item(best), fp.above.item(best)

    def figure(self) -> Figure:
        positives, negatives = self._ranking.positives.mass, self._ranking.negatives.mass
        _, tp, fp = max(self._ahead, self._behind)
        recall, fpr = tp / positives.weight, fp / negatives.weight
        variance = recall * (1 - recall) / positives.size + fpr * (1 - fpr) / negatives.size
        gap = min(abs(recall - fpr), 1.0)
        return Figure(gap, variance=max(variance, 0.0), size=self._ranking.pairs_size)
