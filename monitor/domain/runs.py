"""Arithmetic on arrays that hold several slices' values end to end, a run for each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.domain.batch import Floats

Indices = NDArray[np.intp]


class Runs:
    """Where each run lies. No result for one run depends on another's values, even by rounding."""

    def __init__(self, lengths: ArrayLike) -> None:
        self.lengths: Indices = np.asarray(lengths, dtype=np.intp)
        self.edges: Indices = np.zeros(len(self.lengths) + 1, dtype=np.intp)
        self.lengths.cumsum(out=self.edges[1:])
        self.filled: Indices = self.lengths.nonzero()[0]
        """The runs that are not empty. `firsts` and `lasts` have an entry for each of them."""
        self.firsts: Indices = self.edges[self.filled]

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return pairwise(self.edges.tolist())

    @cached_property
    def lasts(self) -> Indices:
        return self.edges[self.filled + 1] - 1

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each run's value, for every entry of the run."""
        return values.repeat(self.lengths)

    def reduce(self, by: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Along the last axis. An empty run gives 0."""
        found: NDArray[Any] = by.reduceat(values, self.firsts, axis=-1)
        if len(self.filled) == len(self):
            return found
        every = np.zeros((*values.shape[:-1], len(self)), dtype=found.dtype)
        every[..., self.filled] = found
        return every

    def sums(self, values: Floats) -> Floats:
        return self.reduce(np.add, values)

    def argmax(self, values: Floats, of_equals: Literal["first", "last"]) -> Indices:
        """The position of the greatest value of each run that is not empty."""
        tops: Indices = (values == self.spread(self.reduce(np.maximum, values))).nonzero()[0]
        if of_equals == "first":
            return tops.take(tops.searchsorted(self.firsts))
        return tops.take(tops.searchsorted(self.lasts, "right") - 1)

    def accumulate(self, values: Floats) -> None:
        """Turns them into running sums within each run, along the last axis."""
        for start, stop in self:
            if stop - start > 1:
                run = values[..., start:stop]
                np.add.accumulate(run, axis=-1, out=run)

    def previous(self, values: Floats) -> Floats:
        """The value before each one, or 0 at the start of a run."""
        before = np.empty_like(values)
        before[..., 1:] = values[..., :-1]
        before[..., self.firsts] = 0
        return before

    def keeping(self, kept: Indices) -> "Runs":
        """The runs of only the entries at these ascending positions."""
        edges = kept.searchsorted(self.edges)
        return Runs(edges[1:] - edges[:-1])


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """End to end along the last axis. A lone array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)
