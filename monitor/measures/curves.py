"""Choosing the points of a curve."""

from collections.abc import Sequence
from functools import lru_cache
from math import isnan

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curves, Singles, gaps_between
from monitor.domain.runs import Indices, Runs, joined
from monitor.measures.ranking import Ranked, Ranking, run_starts
from monitor.measures.rankings import Rankings

Marked = Sequence[float | None]
"""Thresholds. None and NaN stand for one that is undefined."""

EVERY_POINT = 256
"""A curve with at most this many distinct scores keeps them all."""
_PER_CLASS = 128

# Closest at the top, where precision moves fastest, and close at the bottom, where recall does.
DEPTHS: Floats = np.sin(np.linspace(0, np.pi / 2, _PER_CLASS)) ** 3
"""How far down a class, from 0 to 1, its points lie."""


def curves_of(rankings: Rankings, marked: Sequence[Marked] | None = None) -> Curves:
    """Exact points of each slice's curve, among them what each of its marked thresholds flags."""
    chosen = list(map(_thresholds, rankings.each, marked or [()] * len(rankings)))
    is_first, runs = run_starts(every := joined(chosen)), Runs(list(map(len, chosen)))
    is_first[runs.firsts] = True
    ascending, runs = every[kept := is_first.nonzero()[0]], runs.keeping(kept)
    counts, above = np.zeros((2, 3, len(ascending)))
    below = np.full(len(ascending), -np.inf)
    for row, stack in enumerate(rankings.classes):
        if len(stack.scores):
            starts, ends = stack.places(ascending, runs)
            counts[row], above[row] = stack.weight_from(starts, runs), stack.weight_from(ends, runs)
            has_lower = starts > runs.spread(stack.runs.edges[:-1])
            np.maximum(below, np.where(has_lower, stack.scores[starts - 1], -np.inf), out=below)
    turned = runs.spread(runs.edges[:-1] + runs.edges[1:] - 1) - np.arange(len(ascending))
    thresholds, counts = ascending[turned] + 0.0, counts.take(turned, axis=1)
    # A bin does not say how high its scores reach.
    gaps = None if rankings.binned else gaps_between(thresholds, below[turned])
    return with_spread(runs, thresholds, counts, above.take(turned, axis=1), gaps)


def with_spread(
    runs: Runs, thresholds: Floats, counts: Floats, above: Floats, gaps: Singles | None = None
) -> Curves:
    """From each class's weight at or above, and strictly above, each threshold."""
    spread = np.zeros(counts.shape, dtype=np.float32)
    for row, (at, strictly) in enumerate(zip(counts, above, strict=True)):
        before = runs.previous(at)
        if (between := strictly - before).any():
            spread[row] = between / (at - before + 1e-300)
    spread[:, runs.firsts] = 0
    return Curves(runs, thresholds, counts, spread, gaps)


def _thresholds(ranking: Ranking, marked: Marked) -> Floats:
    """Ascending, with repeats."""
    scores = [ranking.positives.scores, ranking.negatives.scores, ranking.pending.scores]
    if sum(map(len, scores)) <= EVERY_POINT:
        return _sorted(scores)
    classes = [ranked for ranked in ranking.classes if len(ranked.scores)]
    picks = [_landmarks(ranked) for ranked in classes]
    if known := [each for each in marked if each is not None and not isnan(each)]:
        for ranked in classes:
            picks.append(ranked.scores.take(ranked.scores.searchsorted(known), mode="clip"))
    chosen = _distinct(picks)
    if len(chosen) <= EVERY_POINT and len(chosen) < sum(map(len, picks)):
        # Ties took up some picks, so there may be room for every score.
        starts = [run_starts(ranked.scores) for ranked in classes]
        if max(map(np.count_nonzero, starts)) <= EVERY_POINT:
            every = _distinct([r.scores[first] for r, first in zip(classes, starts, strict=True)])
            return every if len(every) <= EVERY_POINT else chosen
    return chosen


def _landmarks(ranked: Ranked) -> Floats:
    rows = len(ranked.scores)
    if rows <= _PER_CLASS:
        return ranked.scores
    if ranked.weights is None:
        return ranked.scores[_ranks(rows)]
    weight_below = ranked.weights.cumsum()
    ranks: Indices = weight_below.searchsorted((1 - DEPTHS) * weight_below[-1])
    return ranked.scores[ranks]


@lru_cache(maxsize=4096)
def _ranks(rows: int) -> Indices:
    """Distinct positions, from the highest score to the lowest."""
    skipped: Indices = (DEPTHS * (rows - _PER_CLASS)).astype(np.intp)
    return np.arange(rows - 1, rows - 1 - _PER_CLASS, -1) - skipped


def _sorted(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate(arrays)
    values.sort()
    return values


def _distinct(arrays: Sequence[Floats]) -> Floats:
    values = _sorted(arrays)
    return values[run_starts(values)]
