"""A slice's scores in order, class by class. Every measure reads its counts from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import NEGATIVE, POSITIVE, Floats, Group
from monitor.domain.runs import Indices
from monitor.errors import InputError

# Variances hold fourth powers of weights, which must stay within a double.
_LIGHTEST, _HEAVIEST = 1e-60, 1e60
_NO_SCORES = np.empty(0)


class Mass(NamedTuple):
    """The weight of some rows, and the sum of their squared weights."""

    weight: float
    squares: float

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return self.weight**2 / self.squares if self.squares > 0 else 0.0

    @property
    def unit(self) -> float:
        """The weight of one effective row."""
        return self.squares / self.weight if self.weight else 1.0

    def plus(self, other: "Mass") -> "Mass":
        return Mass(self.weight + other.weight, self.squares + other.squares)

    def minus(self, other: "Mass") -> "Mass":
        return Mass(max(self.weight - other.weight, 0.0), max(self.squares - other.squares, 0.0))


NOTHING = Mass(0.0, 0.0)


class Ranked:
    """One class's scores, ascending. Weights are above 0; without them, each row counts once."""

    __slots__ = ("scores", "sums_from", "weights")

    def __init__(
        self, scores: Floats, weights: Floats | None = None, squares: Floats | None = None
    ) -> None:
        self.scores, self.weights = scores, weights
        self.sums_from: tuple[Floats, Floats] | None = None
        """The weight, and the squared weights, from each index up."""
        if weights is not None and squares is not None:
            self.sums_from = _sums_from(weights), _sums_from(squares)

    @property
    def mass(self) -> Mass:
        return self.mass_from(0)

    def weight_from(self, index: Indices) -> Floats:
        """The weight of the rows from each index up."""
        if self.sums_from:
            return self.sums_from[0][index]
        return np.subtract(len(self.scores), index, dtype=np.float64)

    def squares_from(self, index: Indices) -> Floats:
        """The squared weights of the rows from each index up."""
        return self.sums_from[1][index] if self.sums_from else self.weight_from(index)

    def mass_from(self, index: int) -> Mass:
        if self.sums_from:
            return Mass(self.sums_from[0].item(index), self.sums_from[1].item(index))
        rows = float(len(self.scores) - index)
        return Mass(rows, rows)

    def flagged(self, threshold: float) -> Mass:
        """The rows at or above a threshold."""
        return self.mass_from(int(self.scores.searchsorted(threshold)))

    def top(self, weight: float) -> int:
        """Where the highest rows that hold this weight start, taking whole ties."""
        start = len(self.scores) - int(weight)
        if self.sums_from:
            start = len(self.scores) - int(self.sums_from[0][::-1].searchsorted(weight))
        return int(self.scores.searchsorted(self.scores[start])) if start > 0 else 0

    def weight_at(self, thresholds: Floats) -> Floats:
        """The weight at or above each threshold."""
        return self.weight_from(self.scores.searchsorted(thresholds))

    def weight_above(self, thresholds: Floats) -> Floats:
        """The weight strictly above each threshold."""
        return self.weight_from(self.scores.searchsorted(thresholds, "right"))


@dataclass(slots=True)
class Ranking:
    positives: Ranked
    negatives: Ranked
    pending: Ranked
    binned: bool = False

    @property
    def classes(self) -> tuple[Ranked, Ranked, Ranked]:
        return self.positives, self.negatives, self.pending

    @property
    def labelled(self) -> Mass:
        return self.positives.mass.plus(self.negatives.mass)

    @property
    def scored(self) -> Mass:
        return self.labelled.plus(self.pending.mass)

    @property
    def pairs_size(self) -> float:
        """The effective size of a comparison of the two classes."""
        return 1 / (1 / self.positives.mass.size + 1 / self.negatives.mass.size)

    @property
    def lack(self) -> str | None:
        """Why there is no curve, or None if both classes are here."""
        positives, negatives = len(self.positives.scores), len(self.negatives.scores)
        if positives or negatives:
            return None if positives and negatives else "one_class"
        return "no_labels" if len(self.pending.scores) else "no_rows"


def ranking_of(groups: Sequence[Group], binned: bool = False) -> Ranking:
    """Sorts a binary slice's groups, which are left as they are."""
    by_label: dict[str | None, list[Group]] = {POSITIVE: [], NEGATIVE: [], None: []}
    for group in groups:
        by_label[group.label].append(group)
    return Ranking(rank(by_label[POSITIVE]), rank(by_label[NEGATIVE]), rank(by_label[None]), binned)


def rank(groups: Sequence[Group]) -> Ranked:
    """The groups' rows as one class. Rows without weight are dropped."""
    if not groups:
        return _NO_ROWS
    scores = np.concatenate([group.scores for group in groups], dtype=np.float64)
    if groups[0].weights is None and groups[0].counts is None:
        scores.sort()
        return Ranked(scores)
    weights = np.concatenate([weights_of(group) for group in groups])
    if weights.max(initial=0.0) > _HEAVIEST:
        raise InputError(f"columns.weight: a weight is above {_HEAVIEST:g}; scale the column down")
    kept = weights >= _LIGHTEST
    if not kept.all():
        scores, weights = scores[kept], weights[kept]
    if groups[0].counts is not None:
        squares = np.concatenate([squares_of(group) for group in groups])[kept]
        order = np.lexsort((squares, weights, scores))
        return Ranked(scores[order], weights[order], squares[order])
    scores, weights = _sort_weighted(scores, weights)
    return Ranked(scores, weights, weights * weights)


def weights_of(group: Group) -> Floats:
    """The weight of each row or bin."""
    weights = group.counts if group.weights is None else group.weights
    return np.ones(len(group.scores)) if weights is None else np.asarray(weights, dtype=np.float64)


def squares_of(group: Group) -> Floats:
    """The squared weight of each row, or its sum in each bin."""
    if group.counts is None:
        return weights_of(group) ** 2
    return np.asarray(group.counts if group.squares is None else group.squares, dtype=np.float64)


def run_starts(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks the first of each run of equal values."""
    starts = np.empty(len(ordered), dtype=np.bool_)
    starts[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def _sort_weighted(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Sorts by score and then by weight, so that sums round alike in any row order."""
    if len(weights) == 0 or weights.min() == weights.max():
        scores.sort()
        return scores, weights
    order = scores.argsort()
    scores, weights = scores[order], weights[order]
    starts = run_starts(scores)
    tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
    # One sort of packed integers is several times faster than lexsort.
    by_weight = weights[tied].argsort()
    keys = starts[tied].cumsum()[by_weight] << 32 | np.arange(len(tied))
    keys.sort()
    weights[tied] = weights[tied[by_weight[keys & 0xFFFFFFFF]]]
    return scores, weights


def _sums_from(values: Floats) -> Floats:
    sums = np.zeros(len(values) + 1)
    np.cumsum(values[::-1], out=sums[-2::-1])
    return sums


_NO_ROWS = Ranked(_NO_SCORES)
