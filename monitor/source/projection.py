"""Which columns a reader fetches, and the arrays that it makes of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.config.data import Columns
from monitor.config.model import Monitor
from monitor.domain.slices import Crosses
from monitor.errors import InputError
from monitor.source.column_names import find_column

GroupKey = tuple[Any, ...]
"""A raw value for each slice column, then the label and the version, if there are any."""

Arrays = dict[int | str, NDArray[Any]]
"""Aligned arrays: each score column under its position, the rest under their names in `Group`."""


@dataclass(frozen=True)
class Projection:
    """A monitor's columns, matched to the names that the source really has."""

    columns: Columns
    slice_by: tuple[str, ...]
    names: Sequence[str]
    keep_ids: bool
    keep_days: bool
    crosses: Crosses | None = None

    @staticmethod
    def of(monitor: Monitor, names: Sequence[str]) -> "Projection":
        return Projection(
            monitor.columns,
            monitor.slice_by,
            names,
            keep_ids=bool(monitor.measures.missed_cases),
            keep_days=bool(monitor.measures.daily_capacity),
            crosses=monitor.crosses,
        )

    def __post_init__(self) -> None:
        # A wrong name is refused at once, even if the source has no rows to read yet.
        _ = self.keys, self.numbers, self.id

    @cached_property
    def keys(self) -> list[str]:
        """The columns that make a `GroupKey`."""
        return [
            *(self._find(name, "slice_by") for name in self.slice_by),
            *([self.label] if self.columns.label else []),
            *([self._find(name, "columns.version")] if (name := self.columns.version) else []),
        ]

    @cached_property
    def named_keys(self) -> dict[str, str]:
        """The slice columns and the version, by the names that the config gives them."""
        names = [*self.slice_by, *filter(None, [self.columns.version])]
        return {name: self._find(name, "slice_by") for name in names}

    @cached_property
    def features(self) -> dict[str, str]:
        """The same, for the features that the source has. One that is gone stops nothing else."""
        found = {}
        for name in self.columns.features:
            with suppress(InputError):
                found[name] = self._find(name, "columns.features")
        return found

    @cached_property
    def numbers(self) -> dict[int | str, str]:
        """The score and weight columns, under their names in `Arrays`."""
        score = self.columns.score
        scores = [score] if isinstance(score, str) else score.values()
        found = [self._find(name, "columns.score") for name in scores]
        found += [self._find(name, "columns.challengers") for name in self.columns.challengers]
        numbers: dict[int | str, str] = dict(enumerate(found))
        if self.columns.weight:
            numbers["weights"] = self._find(self.columns.weight, "columns.weight")
        return numbers

    @cached_property
    def label(self) -> str:
        return self._find(self.columns.label, "columns.label")

    @cached_property
    def id(self) -> str | None:
        return self._find(self.columns.id, "columns.id") if self.columns.id else None

    @cached_property
    def time(self) -> str:
        return self._find(self.columns.time, "columns.time")

    @property
    def classes(self) -> tuple[str, ...]:
        return () if isinstance(self.columns.score, str) else tuple(self.columns.score)

    @property
    def others(self) -> Iterator[tuple[int, str]]:
        """The position of each score column that goes in `Group.others`, and its name there."""
        names = (*self.classes, *self.columns.challengers)
        return enumerate(names, start=0 if self.classes else 1)

    def _find(self, name: str, key: str) -> str:
        return find_column(name, key, self.names)


def take(arrays: Arrays, rows: NDArray[Any] | slice) -> Arrays:
    return {name: array[rows] for name, array in arrays.items()}


def join(parts: Sequence[Arrays]) -> Arrays:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
