"""What a measure is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from monitor.config.judging import Override
from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Floats, Group
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.domain.slices import Slice
from monitor.measures.ranking import Ranking
from monitor.measures.rankings import Rankings


class Precedent(NamedTuple):
    """What the windows just before this one say of a slice, for threshold advice."""

    curve: Curve | None = None
    """Their pooled curve."""
    advised: float | None = None
    """The newest one's `advised_threshold`."""


class WindowInput(NamedTuple):
    batch: Batch
    """A binary one. A multiclass window is measured once for each class."""
    measures: Measures
    overrides: Sequence[Override]
    precedents: Mapping[Slice, Precedent]
    suffix: Slice
    """Ends every slice's name: in a multiclass monitor, the class."""


class Compared(NamedTuple):
    """One slice, as a comparison with the baseline sees it."""

    own: Curve | None
    size: float
    """Its effective rows."""
    baseline: Curve | None


class SliceInput(NamedTuple):
    slice: Slice
    groups: Sequence[Group]
    ranking: Ranking


class Lot(NamedTuple):
    """Slices that are measured together: many small ones, or one that is large."""

    slices: Sequence[Slice]
    groups: Sequence[Sequence[Group]]
    rankings: Rankings
    roc_auc: Floats


class Measured(NamedTuple):
    """Of one slice."""

    figures: Mapping[str, Figure] = {}
    details: Mapping[str, Any] = {}
    """JSON-ready tables."""
    thresholds: Sequence[float | None] = ()
    """Those at which the slice's curve must have a point."""
    curves: Mapping[str, Curve] = {}

    @staticmethod
    def of(parts: "Sequence[Measured]") -> "Measured":
        return Measured(
            {name: each for part in parts for name, each in part.figures.items()},
            {name: each for part in parts for name, each in part.details.items()},
            [each for part in parts for each in part.thresholds],
            {name: each for part in parts for name, each in part.curves.items()},
        )


LotMeasure = Callable[[Lot], Iterable[Measured]]
"""Threads share it, so it changes nothing. Every slice gets the same metrics."""

Measure = Callable[[WindowInput], LotMeasure | None]
"""Does what a window's slices share. None if the settings do not turn the measure on."""


def slice_by_slice(measure: Callable[[SliceInput], Measured]) -> LotMeasure:
    return lambda lot: map(measure, map(SliceInput, lot.slices, lot.groups, lot.rankings.each))
