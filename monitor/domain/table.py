"""One window's results as a table: a row for each slice and a column for each metric."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import ODDS_SHIFTS, Figure, Result
from monitor.domain.slices import OVERALL, Slice

Counts = NDArray[np.int64]
Ids = NDArray[np.int64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]

BROAD_SHARE = 0.05

_NO_FIGURE = Figure(None)
_UNDEFINED = np.array(_NO_FIGURE[:-1], dtype=float)[:, None]
NO_ODDS = (np.nan,) * len(ODDS_SHIFTS)


def ids_of(slices: Iterable[Slice]) -> Ids:
    """Each `Slice.id` as a number, by which NumPy matches the rows of two tables."""
    return np.frombuffer(bytes.fromhex("".join([each.id for each in slices])), np.int64)


def optional(numbers: NDArray[Any]) -> list[Any]:
    """As Python's numbers, with None for NaN."""
    values: list[Any] = np.where(np.isnan(numbers), np.array(None), numbers).tolist()
    return values


class FigureColumn(NamedTuple):
    """The fields of `Figure`, with an entry for each slice. NaN stands for None."""

    value: Floats
    low: Floats
    high: Floats
    variance: Floats
    size: Floats
    error: Floats
    reason: NDArray[np.object_]
    applies: Flags
    """False where the slice has no such figure, as a multiclass average has no KS."""

    @staticmethod
    def of(figures: Sequence[Figure | None]) -> "FigureColumn":
        known = [figure or _NO_FIGURE for figure in figures]
        numbers = np.array([figure[:-1] for figure in known], dtype=float).reshape(-1, 6)
        value, low, high, variance, size, error = numbers.T
        reason = np.array([figure.reason for figure in known], dtype=object)
        applies = np.array([figure is not None for figure in figures], dtype=bool)
        return FigureColumn(value, low, high, variance, size, error, reason, applies)

    @staticmethod
    def by_metric(rows: Sequence[Mapping[str, Figure]]) -> "dict[str, FigureColumn]":
        """From each slice's figures."""
        metrics = dict.fromkeys(chain.from_iterable(rows))
        return {name: FigureColumn.of([row.get(name) for row in rows]) for name in metrics}

    @staticmethod
    def by_slice(columns: "Mapping[str, FigureColumn]") -> list[dict[str, Figure]]:
        """The reverse of `by_metric`."""
        rows = zip(*(column.figures() for column in columns.values()), strict=True)
        return [{name: f for name, f in zip(columns, row, strict=True) if f} for row in rows]

    @staticmethod
    def unless(
        reason: NDArray[np.object_],
        value: Floats,
        low: Floats | float = np.nan,
        high: Floats | float = np.nan,
        variance: Floats | float = 0.0,
        size: Floats | float = 0.0,
        error: Floats | float = 0.0,
    ) -> "FigureColumn":
        """These numbers, but undefined where there is a reason."""
        numbers = np.empty((6, len(value)))
        for row, each in enumerate((value, low, high, variance, size, error)):
            numbers[row] = each
        numbers[:, reason.astype(bool)] = _UNDEFINED
        return FigureColumn._make([*numbers, reason, np.ones(len(value), dtype=bool)])

    def figures(self, at: slice = slice(None)) -> list[Figure | None]:
        columns = [optional(each[at]) for each in self[:3]]
        columns += [each[at].tolist() for each in self[3:]]
        rows = zip(*columns, strict=True)
        return [Figure._make(row[:-1]) if row[-1] else None for row in rows]


@dataclass(frozen=True, eq=False)
class ResultTable(Mapping[Slice, Result]):
    """The columns are the fields of `Result`. Overall is the first row.

    Judging reads the columns. Looking a slice up makes a `Result`, which is for the edges.
    """

    slices: Sequence[Slice]
    rows: Counts
    labelled: Counts
    positives: Counts
    pending: Counts
    effective_rows: Floats
    mean_score: Floats
    score_slope: Floats
    pr_auc_by_odds: Floats
    excluded: Sequence[dict[str, int]]
    diagnoses: Sequence[tuple[str, ...]]
    details: Sequence[dict[str, Any]]
    curves: Sequence[dict[str, Curve]]
    figures: dict[str, FigureColumn]
    versions: "dict[str, ResultTable]"

    @staticmethod
    def of(results: Iterable[Result]) -> "ResultTable":
        each = list(results)
        counts = np.array([(r.rows, r.labelled, r.positives, r.pending) for r in each], np.int64)
        rows, labelled, positives, pending = counts.reshape(-1, 4).T
        odds = np.array([r.pr_auc_by_odds or NO_ODDS for r in each])
        return ResultTable(
            [result.slice for result in each],
            rows,
            labelled,
            positives,
            pending,
            np.array([result.effective_rows for result in each]),
            np.array([result.mean_score for result in each], dtype=float),
            np.array([result.score_slope for result in each], dtype=float),
            odds.reshape(-1, len(ODDS_SHIFTS)),
            [result.excluded for result in each],
            [result.diagnoses for result in each],
            [result.details for result in each],
            [result.curves for result in each],
            FigureColumn.by_metric([result.figures for result in each]),
            {
                name: ResultTable.of(r.versions[name] for r in each if name in r.versions)
                for name in {name: None for result in each for name in result.versions}
            },
        )

    @staticmethod
    def joined(tables: "Sequence[ResultTable]") -> "ResultTable":
        """Of tables that have the same metrics, and no versions."""
        if len(tables) == 1:
            return tables[0]
        columns: list[Any] = [
            np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [*chain(*parts)]
            for field in fields(ResultTable)[:-2]
            for parts in [[getattr(table, field.name) for table in tables]]
        ]
        figures = {
            name: FigureColumn._make(map(np.concatenate, zip(*parts, strict=True)))
            for name in tables[0].figures
            for parts in [[table.figures[name] for table in tables]]
        }
        columns += figures, {}
        return ResultTable(*columns)

    def __iter__(self) -> Iterator[Slice]:
        return iter(self.slices)

    def __len__(self) -> int:
        return len(self.slices)

    def __contains__(self, key: object) -> bool:
        return key in self._positions

    def __getitem__(self, key: Slice) -> Result:
        position = self._positions[key]
        return self.results(slice(position, position + 1))[0]

    def results(self, at: slice = slice(None)) -> list[Result]:
        """Several rows as objects, far faster than one at a time."""
        figures = {name: column.figures(at) for name, column in self.figures.items()}
        names = [field.name for field in fields(self)][1:-2]
        columns = {name: getattr(self, name)[at] for name in names}
        columns = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in columns.items()}
        for name in ("mean_score", "score_slope"):
            columns[name] = [None if isnan(value) else value for value in columns[name]]
        columns["pr_auc_by_odds"] = [
            () if isnan(areas[0]) else tuple(areas) for areas in columns["pr_auc_by_odds"]
        ]
        is_whole = at == slice(None)
        versions = {
            name: dict(zip(own, own.results(), strict=True)) if is_whole else own
            for name, own in self.versions.items()
        }
        return [
            Result(
                key,
                figures={name: each[row] for name, each in figures.items() if each[row]},  # type: ignore[misc]
                versions={name: own[key] for name, own in versions.items() if key in own},
                **{name: column[row] for name, column in columns.items()},
            )
            for row, key in enumerate(self.slices[at])
        ]

    def positions(self, ids: Ids) -> Positions:
        """The row of each slice, or -1 if it has none."""
        if not len(self):
            return np.full(len(ids), -1)
        order, ascending = self._by_id
        at = ascending.searchsorted(ids).clip(max=len(self) - 1)
        return np.where(ascending[at] == ids, order[at], -1)

    def value(self, metric: str) -> Floats:
        column = self.figures.get(metric)
        return np.full(len(self), np.nan) if column is None else column.value

    def without_curves(self) -> "ResultTable":
        """But for those of the broad slices, which are few."""
        # A measured curve is a view, which would keep those of its whole lot alive.
        broad = {row: deepcopy(self.curves[row]) for row in self.broad_rows}
        return replace(self, curves=[broad.get(row, {}) for row in range(len(self))])

    @cached_property
    def broad_rows(self) -> list[int]:
        """Overall, and each value of one column that has a twentieth of the rows."""
        least = BROAD_SHARE * self.rows[0] if OVERALL in self.slices[:1] else 0
        large = np.flatnonzero(self.rows >= least).tolist() if least else []
        return [at for at in large if len(self.slices[at]) < 2]

    @cached_property
    def own_curves(self) -> dict[Slice, Curve]:
        """The model's own, for each slice that has one."""
        return {key: each[""] for key, each in zip(self, self.curves, strict=True) if "" in each}

    @cached_property
    def unscored_share(self) -> Floats:
        """The share of each slice's rows whose score is missing or is no number."""
        unscored = [
            sum(rows for reason, rows in excluded.items() if reason.startswith("score_"))
            if excluded
            else 0
            for excluded in self.excluded
        ]
        shares: Floats = np.array(unscored) / np.maximum(self.rows, 1)
        return shares

    @cached_property
    def has_constant_scores(self) -> Flags:
        return np.array(["constant_scores" in each for each in self.diagnoses], dtype=bool)

    @cached_property
    def ids(self) -> Ids:
        return ids_of(self.slices)

    @cached_property
    def _by_id(self) -> tuple[Positions, Ids]:
        return (order := self.ids.argsort()), self.ids[order]

    @cached_property
    def _positions(self) -> dict[Slice, int]:
        return {each: position for position, each in enumerate(self.slices)}
