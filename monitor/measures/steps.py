"""The counts table: what is flagged at each distinct score of a positive."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.runs import Indices, Runs
from monitor.measures.ranking import run_starts
from monitor.measures.rankings import LOT_SIZE, Rankings, Stack

# Blocks keep a large slice's table in the processor's cache, and its memory flat.
_BLOCK = LOT_SIZE
_MOST_KEPT = 8 * _BLOCK
"""A table of up to this many positives is kept for the next measure that reads it."""


class Side(NamedTuple):
    """One class's weight, and squared weights, at or above and strictly above each score."""

    at: Floats
    above: Floats
    squares_at: Floats
    squares_above: Floats


class Steps(NamedTuple):
    runs: Runs
    """A run for each slice."""
    scores: Floats
    tp: Side
    """The positives."""
    fp: Side
    """The negatives."""


def steps_of(rankings: Rankings) -> Iterable[Steps]:
    """The table in blocks, from the lowest score to the highest. Several slices make one block."""
    if len(rankings.positives.scores) > _MOST_KEPT:
        return _blocks(rankings)
    if rankings.steps is None:
        rankings.steps = list(_blocks(rankings))
    return rankings.steps


def _blocks(rankings: Rankings) -> Iterator[Steps]:
    positives, negatives = rankings.positives, rankings.negatives
    start, end = 0, len(positives.scores)
    while start < end:
        stop = end
        if len(rankings) == 1 and end - start > _BLOCK:
            stop = int(positives.scores.searchsorted(positives.scores[start + _BLOCK], "right"))
        is_first = run_starts(positives.scores[start:stop])
        is_first[positives.runs.firsts] = True
        edges = np.append(is_first.nonzero()[0] + start, stop)
        runs, scores = positives.runs.keeping(edges[:-1]), positives.scores[edges[:-1]]
        yield Steps(
            runs,
            scores,
            _side(positives, runs, edges[:-1], edges[1:]),
            _side(negatives, runs, *negatives.places(scores, runs)),
        )
        start = stop


def _side(stack: Stack, runs: Runs, starts: Indices, ends: Indices) -> Side:
    at, above = stack.weight_from(starts, runs), stack.weight_from(ends, runs)
    if not stack.is_weighted:
        return Side(at, above, at, above)
    return Side(at, above, stack.squares_from(starts, runs), stack.squares_from(ends, runs))
