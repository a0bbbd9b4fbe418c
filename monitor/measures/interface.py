"""What a measure is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from monitor.config.judging import Override
from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Group
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.domain.slices import Slice
from monitor.measures.ranking import Ranking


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


class SliceInput(NamedTuple):
    slice: Slice
    groups: Sequence[Group]
    ranking: Ranking
    roc_auc: float | None


class Measured(NamedTuple):
    figures: Mapping[str, Figure] = {}
    details: Mapping[str, Any] = {}
    """JSON-ready tables."""
    thresholds: Sequence[float | None] = ()
    """Those at which the slice's curve must have a point."""
    curves: Mapping[str, Curve] = {}


SliceMeasure = Callable[[SliceInput], Measured]
"""Threads share it, so it changes nothing."""

Measure = Callable[[WindowInput], SliceMeasure | None]
"""Does what a window's slices share. None if the settings do not turn the measure on."""
