"""Shares a batch's groups out among its slices."""

from collections import Counter, defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from monitor.domain.batch import NEGATIVE, POSITIVE, Batch, Group
from monitor.domain.slices import Cell, Slice, crosses_of, value_order

_CLASSES = {POSITIVE: 0, NEGATIVE: 1, None: 2}


class Members(NamedTuple):
    slice: Slice
    groups: list[Group]
    scored: list[int]
    """The rows that are positive, of another class, and pending."""
    excluded: dict[str, int]
    """By reason."""

    @property
    def lengths(self) -> list[int]:
        """As `scored`, but a bin counts once. The work goes by these."""
        if not self.groups or self.groups[0].counts is None:
            return self.scored
        lengths = [0, 0, 0]
        for group in self.groups:
            lengths[_CLASSES.get(group.label, 1)] += len(group.scores)
        return lengths


def members_of(batch: Batch) -> list[Members]:
    """In the order of `Slice.sort_key`. Overall is always there."""
    levels = [(), *((name,) for name in batch.columns), *crosses_of(batch.columns, batch.crosses)]
    counted = [(group, _CLASSES.get(group.label, 1), group.rows) for group in batch.groups]
    found = []
    for level in sorted(levels, key=lambda columns: (len(columns), columns)):
        values_of = _picker([batch.columns.index(name) for name in level])
        held: dict[Cell, tuple[list[Group], list[int]]] = defaultdict(lambda: ([], [0, 0, 0]))
        for group, kind, rows in counted:
            groups, scored = held[values_of(group.cell)]
            groups.append(group)
            scored[kind] += rows
        excluded: dict[Cell, Counter[str]] = defaultdict(Counter)
        for cell, reasons in batch.excluded.items():
            excluded[values_of(cell)].update(reasons)
        found += [
            Members(
                Slice.of(level, values),
                *held[values],
                dict(sorted(excluded[values].items())) if values in excluded else {},
            )
            for values in (_in_order([*held | excluded]) if level else [()])
        ]
    return found


def _in_order(cells: list[Cell]) -> list[Cell]:
    has_null = any(None in cell for cell in cells)
    return sorted(cells, key=value_order if has_null else None)


def _picker(positions: list[int]) -> Callable[[Cell], Any]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))
