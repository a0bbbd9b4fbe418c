"""Some windows' binned rows taken together. Rows are ranked only within their own window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.binned import BinnedRows, Codes

Mask = NDArray[np.bool_]

WEIGHT, LOSS, SQUARES, ROWS = range(4)
"""The sums that are kept for each class of some rows."""

_DISTINCT_SHARE = 0.4
"""If fewer rows than this are distinct, the columns are too coarse to show clusters."""
_LARGEST_CLUSTER = 30
_LEAST_VARIANCE = 1e-3


class Terms(NamedTuple):
    """What each row adds to those sums."""

    amounts: Floats
    is_positive: Mask

    def take(self, rows: Mask) -> "Terms":
        return Terms(np.compress(rows, self.amounts, axis=1), self.is_positive[rows])

    def sums(self, codes: Codes, size: int) -> Floats:
        """By sum, class and code."""
        keys = codes.astype(np.intp) + size * self.is_positive
        totals = [np.bincount(keys, each, 2 * size) for each in self.amounts]
        return np.array(totals, float).reshape(-1, 2, size)


class Period:
    def __init__(
        self, windows: Sequence[BinnedRows], kept: Mask | None = None, sizes: Floats | None = None
    ) -> None:
        """Only the `kept` rows count. `sizes` are those of each row's cluster, if known."""
        self.windows = windows
        self._ends = np.cumsum([len(each.ranks) for each in windows])
        self.kept = np.ones(self._ends[-1], bool) if kept is None else kept
        self._sizes = np.concatenate([*map(_cluster_sizes, windows)]) if sizes is None else sizes
        weights, squares, counts, is_positive = (
            np.concatenate([getattr(each, name) for each in windows])
            for name in ("weights", "squares", "counts", "is_positive")
        )
        loss = np.concatenate([_losses(*each) for each in self._by_window(self.kept)])
        # A cluster is one piece of evidence, however many rows it has.
        weights, squares = weights / self._sizes, squares / self._sizes
        amounts = np.array([weights, weights * loss, squares, counts])
        self.terms = Terms(amounts * self.kept, is_positive)
        self.totals = self.sums(self.kept)
        weight = np.maximum(self.totals[WEIGHT], 1e-300)
        second = np.bincount(is_positive, self.terms.amounts[LOSS] * loss, 2)[:, None] / weight
        self.variances = np.maximum(second - (self.totals[LOSS] / weight) ** 2, _LEAST_VARIANCE)
        """Of a row's loss, in each class."""

    def without(self, rows: Mask) -> "Period":
        """The other rows, ranked among themselves."""
        return Period(self.windows, self.kept & ~rows, self._sizes)

    def sums(self, rows: Mask) -> Floats:
        return self.terms.sums(rows.astype(np.intp), 2)[..., 1:]

    def share(self, rows: Mask) -> float:
        return float(_dot(self.terms.amounts[ROWS], rows) / self.totals[ROWS].sum())

    def roc_auc(self, rows: Mask) -> float:
        """Of those rows among themselves. NaN for one class."""
        misranked = pairs = 0.0
        for window, own in self._by_window(rows):
            negatives, positives = _by_rank(window, own)
            # So that each window counts by its positives, and not by its pairs.
            size = _dot(window.weights, ~window.is_positive)
            misranked += _dot(negatives, positives.cumsum() - positives / 2) / size
            pairs += negatives.sum() * positives.sum() / size
        return float(1 - misranked / pairs) if pairs else np.nan

    def mean_score(self, rows: Mask) -> float:
        scores = np.concatenate([each.scores_at(each.ranks) for each in self.windows])[rows]
        counts = self.terms.amounts[ROWS, rows]
        return float(np.average(scores, weights=counts)) if counts.any() else np.nan

    def _by_window(self, rows: Mask) -> list[tuple[BinnedRows, Mask]]:
        return list(zip(self.windows, np.split(rows, self._ends[:-1]), strict=True))


def _dot(one: Floats, other: Floats | Mask) -> float:
    """`@` wakes BLAS's threads, which on a busy machine takes far longer than the sum."""
    return float(np.einsum("i,i", one, other))


def _by_rank(window: BinnedRows, rows: Mask) -> Floats:
    """The weight of the negatives at each rank, and that of the positives."""
    size = int(window.ranks.max()) + 1
    keys = window.ranks.astype(np.intp) + size * window.is_positive
    return np.asarray(np.bincount(keys, window.weights * rows, 2 * size), float).reshape(2, size)


def _losses(window: BinnedRows, rows: Mask) -> Floats:
    """Each row's share of misranked pairs. Its mean in either class is 1 - ROC-AUC."""
    negatives_under, positives_under = (
        ((each.cumsum() - each / 2) / (each.sum() or 1))[window.ranks]
        for each in _by_rank(window, rows)
    )
    losses: Floats = np.where(window.is_positive, 1 - negatives_under, positives_under)
    return losses


def _cluster_sizes(window: BinnedRows) -> Floats:
    """Rows that agree in their class and in every column came together, as a group does."""
    keys = window.is_positive.astype(np.uint64)
    for column in window.columns.values():
        keys = keys * np.uint64(0x9E37_79B9_7F4A_7C15) + column.codes.astype(np.uint64)
    _, cluster, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    is_coarse = all(column.is_key for column in window.columns.values())
    if is_coarse or len(sizes) < _DISTINCT_SHARE * len(keys):
        return np.ones(len(keys))
    return np.minimum(sizes, _LARGEST_CLUSTER).astype(float)[cluster]
