"""The counts table: what is flagged at each distinct score of a positive."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.measures.ranking import Indices, Ranked, Ranking, run_starts

# Blocks keep the table in the processor's cache, and its memory flat.
_BLOCK = 1 << 14


class Side(NamedTuple):
    """One class's weight, and squared weights, at or above and strictly above each score."""

    at: Floats
    above: Floats
    squares_at: Floats
    squares_above: Floats


class Steps(NamedTuple):
    scores: Floats
    tp: Side
    """The positives."""
    fp: Side
    """The negatives."""


def steps_of(ranking: Ranking) -> Iterator[Steps]:
    """The table in blocks, from the lowest score to the highest."""
    positives, negatives = ranking.positives.scores, ranking.negatives.scores
    start = 0
    while start < len(positives):
        block = positives[start : start + _BLOCK]
        stop = int(positives.searchsorted(block[-1], "right"))
        firsts = run_starts(block).nonzero()[0]
        scores = block[firsts]
        edges = np.empty(len(firsts) + 1, dtype=np.intp)
        edges[:-1], edges[-1] = firsts + start, stop
        yield Steps(
            scores,
            _side(ranking.positives, edges[:-1], edges[1:]),
            _side(ranking.negatives, *_places(negatives, scores)),
        )
        start = stop


def _places(ordered: Floats, scores: Floats) -> tuple[Indices, Indices]:
    """Where each ascending score's ties start and end among the ordered values."""
    if len(scores) < 256:
        return ordered.searchsorted(scores), ordered.searchsorted(scores, "right")
    first, last = ordered.searchsorted(scores[0]), ordered.searchsorted(scores[-1], "right")
    nearby = ordered[first:last]
    starts = nearby.searchsorted(scores)
    ends = starts.copy()
    if len(nearby):
        tied = (nearby.take(starts, mode="clip") == scores).nonzero()[0]
        ends[tied] = nearby.searchsorted(scores[tied], "right")
    return starts + first, ends + first


def _side(ranked: Ranked, starts: Indices, ends: Indices) -> Side:
    at, above = ranked.weight_from(starts), ranked.weight_from(ends)
    if ranked.weights is None:
        return Side(at, above, at, above)
    return Side(at, above, ranked.squares_from(starts), ranked.squares_from(ends))
