"""The windows that judging looks back on, and a way to lay them side by side."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.revisions import Revision
from monitor.domain.slices import Slice
from monitor.domain.table import Flags, Positions, ResultTable, ids_of


@dataclass(frozen=True)
class History:
    """Both mappings are by the window's start."""

    revisions: Mapping[datetime, Revision]
    """Every window's current revision."""
    tables: Mapping[datetime, ResultTable]
    """The results of those that `needs` names."""
    files: Mapping[int, ResultTable] = field(default_factory=dict)
    """The results of baseline files, by `Baseline.file_revision`."""

    @cached_property
    def starts(self) -> list[datetime]:
        return sorted(self.revisions)

    def since(self, start: datetime) -> list[datetime]:
        return self.starts[bisect_left(self.starts, start) :]

    def before(self, start: datetime, count: int) -> list[datetime]:
        """Newest first."""
        end = bisect_left(self.starts, start)
        return self.starts[max(end - count, 0) : end][::-1]


class Panel:
    """Gives any column of several tables as one array: a row a slice, and a column a window."""

    def __init__(self, slices: Sequence[Slice], width: int) -> None:
        self._ids, self._shape = ids_of(slices), (len(slices), max(width, 2))
        self._parts: list[tuple[ResultTable, Positions | slice, int, Positions | slice]] = []
        self._figures: dict[tuple[str, str], Floats] = {}

    @staticmethod
    def of(slices: Sequence[Slice], tables: Sequence[ResultTable], width: int) -> "Panel":
        panel = Panel(slices, width)
        for column, table in enumerate(tables):
            panel.place(table, np.arange(len(slices)), column)
        return panel

    def place(self, table: ResultTable, rows: Positions, column: int) -> None:
        """Have a table fill these rows of a column, where it has their slices."""
        ids = self._ids[rows]
        if len(ids) == len(self._ids) == len(table) and (ids == table.ids).all():
            self._parts.append((table, slice(None), column, slice(None)))
            return
        found = table.positions(ids)
        self._parts.append((table, rows[found >= 0], column, found[found >= 0]))

    def gather(
        self, pick: Callable[[ResultTable], NDArray[Any] | None], gap: float = 0.0, *depth: int
    ) -> Floats:
        # With each window's numbers together, sums over a few windows are many times faster.
        gathered = np.full((*self._shape, *depth), gap, dtype=float, order="F")
        for table, rows, column, found in self._parts:
            if (values := pick(table)) is not None:
                gathered[rows, column] = values[found]
        return gathered

    def figure(self, metric: str, part: str = "value") -> Floats:
        """One field of a figure. A value that is undefined is NaN, and any other field 0."""
        if (metric, part) not in self._figures:
            self._figures[metric, part] = self.gather(
                lambda table: getattr(table.figures.get(metric), part, None),
                np.nan if part == "value" else 0.0,
            )
        return self._figures[metric, part]

    @cached_property
    def positives(self) -> Floats:
        return self.gather(lambda table: table.positives)

    @cached_property
    def rows(self) -> Floats:
        return self.gather(lambda table: table.rows)

    @cached_property
    def labelled(self) -> Floats:
        return self.gather(lambda table: table.labelled)

    @cached_property
    def present(self) -> Flags:
        return self.rows > 0
