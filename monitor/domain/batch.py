"""What every reader hands to the kernel: one window's scores, grouped by cell and label."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.slices import Cell, Crosses

Floats = NDArray[np.float64]

POSITIVE = "1"
NEGATIVE = "0"


@dataclass(slots=True)
class Group:
    """The usable rows of one cell, label and version, in any order, as aligned, finite arrays.

    They may be read-only views of a driver's memory.
    """

    cell: Cell
    label: str | None
    """POSITIVE or NEGATIVE; a class name in a multiclass monitor; None while it is pending."""
    scores: Floats
    """In a multiclass monitor, the first class's scores."""
    others: dict[str, Floats] = field(default_factory=dict)
    """Each challenger's scores by column, or every class's scores by class name."""
    weights: Floats | None = None
    """Zero or more. For bins, the sum over the bin's rows."""
    ids: NDArray[Any] | None = None
    """Present only when missed cases are asked for."""
    days: NDArray[np.int64] | None = None
    """The local day within the window, from 0. Present only when a daily capacity is set."""
    counts: Floats | None = None
    """For bins, the rows in each. `scores` then holds each bin's lower edge."""
    squares: Floats | None = None
    """For weighted bins, the sum of squared weights."""
    version: str | None = None
    """The model version that scored them."""

    @property
    def rows(self) -> int:
        return len(self.scores) if self.counts is None else round(float(self.counts.sum()))


@dataclass(frozen=True)
class Batch:
    """At most one group for each cell, label and version. Every row is in one, or is excluded."""

    columns: tuple[str, ...]
    groups: list[Group]
    excluded: dict[Cell, dict[str, int]] = field(default_factory=dict)
    """Rows left out, by reason: `score_null`, `score_nan`, `score_infinite`, `score_unreadable`,
    `weight_invalid` or `label_unknown`."""
    classes: tuple[str, ...] = ()
    """The class names of a multiclass monitor; empty for a binary one."""
    binned: bool = False
    days: int = 1
    """The number of local days that the rows span."""
    unknown_labels: dict[str, int] = field(default_factory=dict)
    """Each label value that is neither class, with its rows."""
    inferred_negative: str | None = None
    """The value taken as the negative class, where the config leaves a choice: under
    `labels.positive` alone, and between 0 and -1. It should hold for every later window."""
    versions: dict[str, int] = field(default_factory=dict)
    """Rows by model version."""
    repeated_ids: int = 0
    """Rows beyond the first for each id."""
    unreadable_times: tuple[str, ...] = ()
    """A few values of the time column that are no time. Their rows belong to no window."""
    crosses: Crosses | None = None
    """Those to measure, if not that of all the columns."""

    @property
    def rows(self) -> int:
        excluded = sum(sum(reasons.values()) for reasons in self.excluded.values())
        return sum(group.rows for group in self.groups) + excluded

    @property
    def labelled(self) -> int:
        return sum(group.rows for group in self.groups if group.label is not None)
