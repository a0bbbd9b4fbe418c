"""Chooses score bins that follow the scores' own distribution, from histograms alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats

# No bin holds much more than one part in this many of the rows, which bounds ROC-AUC's error.
_EVEN_BINS = 6_000
# Towards the top, a bin's size is a fixed share of its rank, which bounds PR-AUC's error.
_TOP_BINS = 6_000
_TOP_SHARE = 1 / 12
# A histogram is fine enough once none of its buckets must be cut into more bins than this.
_MOST_CUTS = 128
_FEW_ROWS = 16
_MOST_SCANS = 6
_SIGN = np.int64(2**63 - 1)


@dataclass(frozen=True)
class Histogram:
    """The buckets that hold rows, in rising order of score."""

    lowest: Floats
    highest: Floats
    rows: Floats


def choose_edges(count: Callable[[Floats], Histogram]) -> Floats:
    """Rising bin edges. `count` scans the scores into the buckets between the edges it is given.

    One scan is enough for most scores. Those bunched in a narrow range take a few more, each
    within the buckets of the last. No step is random, so the same rows give the same edges.
    """
    magnitudes = np.geomspace(1e-12, 1e12, 2_400)
    probabilities = 1 / (1 + np.exp(np.linspace(-30, 30, 6_000)))
    edges = np.unique(np.concatenate([-magnitudes, [0.0], magnitudes, probabilities]))
    for _ in range(_MOST_SCANS):
        histogram = count(edges)
        if not len(histogram.rows):
            break
        edges, fine_enough = _spread(histogram)
        if fine_enough:
            break
    return edges


def _spread(histogram: Histogram) -> tuple[Floats, bool]:
    """Edges at the wanted ranks, taking each bucket's rows as evenly spread within it."""
    total = histogram.rows.sum()
    top = max(total * _TOP_SHARE, 1)
    even = np.linspace(top, total, _EVEN_BINS, endpoint=False)
    below = total - np.concatenate([np.geomspace(1, top, _TOP_BINS), even])
    ends = histogram.rows.cumsum()
    buckets = np.searchsorted(ends, below, side="right")
    shares = 1 - (ends[buckets] - below) / histogram.rows[buckets]
    low, high = _ordinal(histogram.lowest[buckets]), _ordinal(histogram.highest[buckets])
    inner = _flip_negatives(low + (shares * (high - low)).astype(np.int64)).view(np.float64)

    cuts = np.bincount(buckets, minlength=len(ends))
    varied = histogram.lowest < histogram.highest
    coarse = varied & (cuts > _MOST_CUTS) & (histogram.rows > _FEW_ROWS)
    # A crowded bucket, such as one repeated score, shares no bin with its neighbours.
    crowded = cuts > 1
    crowded[1:] |= cuts[:-1] > 1
    return np.unique(np.concatenate([inner, histogram.lowest[crowded]])), not coarse.any()


def _ordinal(scores: Floats) -> NDArray[np.int64]:
    """Each score's place among all doubles. Even steps in it suit scores of any magnitude."""
    return _flip_negatives((scores + 0.0).view(np.int64))


def _flip_negatives(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.where(bits < 0, bits ^ _SIGN, bits)
