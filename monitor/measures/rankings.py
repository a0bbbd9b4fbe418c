"""Several slices' rankings end to end, so that one NumPy call serves them all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.runs import Indices, Runs, joined
from monitor.measures.ranking import Ranked, Ranking

T = TypeVar("T")

LOT_SIZE = 1 << 15
"""The length of a lot's arrays: so short that they stay in the processor's cache."""

_NO_SUMS = np.zeros(1)


class Masses(NamedTuple):
    """The fields of `Mass`, with an entry for each slice."""

    weight: Floats
    squares: Floats

    @property
    def size(self) -> Floats:
        return self.weight**2 / np.where(self.squares > 0, self.squares, np.inf)

    @property
    def unit(self) -> Floats:
        return np.divide(
            self.squares, self.weight, np.ones(len(self.weight)), where=self.weight > 0
        )

    def plus(self, other: "Masses") -> "Masses":
        return Masses(self.weight + other.weight, self.squares + other.squares)


class Stack:
    """One class's scores in each slice. A position counts from the first slice's lowest score."""

    def __init__(self, parts: Sequence[Ranked]) -> None:
        self._parts = [part.scores for part in parts]
        self.runs = Runs(list(map(len, self._parts)))
        self.scores: Floats = joined(self._parts)
        self.is_weighted = any(part.sums_from for part in parts)
        if self.is_weighted:
            sums = (part.sums_from or (_NO_SUMS, _NO_SUMS) for part in parts)
            self._sums_from = list(map(joined, zip(*sums, strict=True)))
        starts, each = self.runs.edges[:-1], Runs(np.ones(len(parts)))
        self.mass = Masses(self.weight_from(starts, each), self.squares_from(starts, each))

    def weight_from(self, positions: Indices, runs: Runs) -> Floats:
        """The weight of each position's slice from there up. `runs` is of the positions."""
        return self._sum_from(0, positions, runs)

    def squares_from(self, positions: Indices, runs: Runs) -> Floats:
        return self._sum_from(1, positions, runs)

    def places(self, scores: Floats, runs: Runs) -> tuple[Indices, Indices]:
        """Where the ties of each score start and end in its slice. `runs` is of the scores."""
        starts, spans = np.zeros(len(scores), dtype=np.intp), list(runs)
        for at in (runs.lengths * self.runs.lengths).nonzero()[0].tolist():
            first, after = spans[at]
            starts[first:after] = self._parts[at].searchsorted(scores[first:after])
        starts += runs.spread(self.runs.edges[:-1])
        if not len(self.scores):
            return starts, starts
        # Most scores have no tie or one, which a look settles sooner than a second search.
        limits = runs.spread(self.runs.edges[1:])
        ends = starts + ((self.scores.take(starts, mode="clip") == scores) & (starts < limits))
        has_more = (self.scores.take(ends, mode="clip") == scores) & (ends < limits)
        for at in runs.reduce(np.logical_or, has_more).nonzero()[0].tolist():
            first, after = spans[at]
            found = self._parts[at].searchsorted(scores[first:after], "right")
            ends[first:after] = found + self.runs.edges[at]
        return starts, ends

    def _sum_from(self, kind: int, positions: Indices, runs: Runs) -> Floats:
        sums: Floats = (
            # Each slice's sums end with a zero.
            self._sums_from[kind][positions + runs.spread(np.arange(len(runs)))]
            if self.is_weighted
            else np.subtract(runs.spread(self.runs.edges[1:]), positions, dtype=np.float64)
        )
        return sums


class Rankings:
    """At least one ranking. Either all are of bins, or none."""

    def __init__(self, each: Sequence[Ranking]) -> None:
        self.each, self.binned = each, each[0].binned
        self.positives = Stack([ranking.positives for ranking in each])
        self.negatives = Stack([ranking.negatives for ranking in each])
        self.pending = Stack([ranking.pending for ranking in each])
        self.steps: list[Any] | None = None
        """Where `steps_of` keeps the counts table."""

    def __len__(self) -> int:
        return len(self.each)

    @property
    def classes(self) -> tuple[Stack, Stack, Stack]:
        return self.positives, self.negatives, self.pending

    @property
    def scored(self) -> Masses:
        return self.positives.mass.plus(self.negatives.mass).plus(self.pending.mass)

    @property
    def pairs_size(self) -> Floats:
        return 1 / (1 / self.positives.mass.size + 1 / self.negatives.mass.size)

    @cached_property
    def lack(self) -> NDArray[Any]:
        """Each slice's `Ranking.lack`."""
        return np.array([ranking.lack for ranking in self.each], dtype=object)


def in_lots(items: Iterable[T], sizes: Iterable[int]) -> Iterator[list[T]]:
    """Neighbours together, up to LOT_SIZE in all. A larger item is alone."""
    lot: list[T] = []
    held = 0
    for item, size in zip(items, sizes, strict=True):
        if lot and held + size > LOT_SIZE:
            yield lot
            lot, held = [], 0
        lot.append(item)
        held += size
    if lot:
        yield lot
