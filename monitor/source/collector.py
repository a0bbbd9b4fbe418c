"""Gathers rows from any reader into a batch: names cells, reads labels and counts exclusions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor import limits
from monitor.config.data import Labels
from monitor.domain.batch import Batch, Floats, Group
from monitor.domain.slices import Cell, crosses_of
from monitor.errors import InputError
from monitor.source.labels import (
    IGNORE_LABELS,
    Meaning,
    WholeSource,
    binary_meaning,
    multiclass_meaning,
)
from monitor.source.projection import Arrays, GroupKey, Projection, join, take
from monitor.source.values import (
    HEAVIEST_WEIGHT,
    NULL,
    ONE_NUMBER,
    UNREADABLE,
    name_of,
    trimmed_name_of,
)


class Collector:
    """Takes one window's rows, in any order and any number of pieces."""

    def __init__(self, projection: Projection, labels: Labels) -> None:
        self._projection = projection
        self._labels = labels
        self._names: dict[GroupKey, tuple[Cell, str | None, str | None]] = {}
        self._rests: dict[GroupKey, tuple[str | None, str | None]] = {}
        self._others = list(projection.others)
        self._cells: set[Cell] = set()
        self._slice_values: list[set[str | None]] = [set() for _ in projection.slice_by]
        self._crosses: dict[Callable[[Cell], Cell], set[Cell]] = {
            itemgetter(*map(projection.slice_by.index, cross)): set()
            for cross in crosses_of(projection.slice_by, projection.crosses)
        }
        self._parts: dict[tuple[Cell, str | None, str | None], list[Arrays]] = defaultdict(list)
        self._excluded: dict[Cell, Counter[str]] = defaultdict(Counter)
        self._label_rows = Counter[str | None]()
        self._version_rows = Counter[str | None]()
        self._id_hashes: list[NDArray[np.int64]] = []

    @property
    def is_empty(self) -> bool:
        return not self._label_rows.total()

    def admit(self, key: GroupKey) -> tuple[Cell, str | None, str | None]:
        """The key's cell, label and version. Refuses it if it passes a limit."""
        if (names := self._names.get(key)) is None:
            width = len(self._projection.slice_by)
            cell = tuple(map(name_of, key[:width]))
            self._admit_cell(cell)
            names = self._names[key] = cell, *self._admit_rest(key[width:])
        return names

    def add_mixed(self, keys: Sequence[GroupKey], codes: NDArray[Any], arrays: Arrays) -> None:
        """Take rows whose keys differ. `codes` holds each row's position in `keys`."""
        lengths = np.bincount(codes)
        found = lengths.nonzero()[0].tolist()
        arrays = take(arrays, order_of(codes))
        self.add_runs([keys[code] for code in found], lengths[found].tolist(), arrays)

    def add_runs(self, keys: Sequence[GroupKey], lengths: Sequence[int], arrays: Arrays) -> None:
        """Take rows that come key by key, so many of each. The arrays are kept, not copied."""
        numbers = [name for name in self._projection.numbers if name in arrays]
        doubtful = [name for name in numbers if not _usable(name, arrays[name]).all()]
        for key, (start, stop) in zip(keys, pairwise([0, *accumulate(lengths)]), strict=True):
            names, part = self.admit(key), take(arrays, slice(start, stop))
            rows = _count(part)
            self._label_rows[names[1]] += rows
            self._version_rows[names[2]] += rows
            for name in doubtful:
                part = self._without_unusable(names[0], name, part)
            if len(part[0]):
                self._parts[names].append(part)

    def add_ids(self, ids: NDArray[Any]) -> None:
        """Take ids, or 64-bit hashes of them, to look for repeats. NULL is no id."""
        if ids.dtype == object:
            ids = np.fromiter((_hash(value) for value in ids if value is not None), np.int64)
        self._id_hashes.append(ids)

    def finish(
        self, negative: str | None = None, days: int = 1, whole: WholeSource = dict
    ) -> Batch:
        """The batch. `negative` is the inferred negative of an earlier window."""
        projection = self._projection
        label_rows = +self._label_rows
        if negative == IGNORE_LABELS:
            meaning = Meaning(dict.fromkeys(label_rows))
        elif projection.classes:
            meaning = multiclass_meaning(label_rows, projection.classes, whole)
        else:
            meaning = binary_meaning(label_rows, self._labels, negative, whole)
        unreadable = sum(counts["score_unreadable"] for counts in self._excluded.values())
        if not self._parts and unreadable > 1:
            raise InputError(
                f"columns.score: no row holds a number. Is it the right column? {ONE_NUMBER}"
            )
        repeated_ids = self._count_repeats()

        merged: dict[tuple[Cell, str | None, str | None], list[Arrays]] = defaultdict(list)
        while self._parts:
            (cell, label, version), parts = self._parts.popitem()
            if label in meaning.classes:
                merged[cell, meaning.classes[label], version] += parts
            else:
                self._excluded[cell]["label_unknown"] += sum(map(_count, parts))
        # Each group's pieces are let go as it is joined.
        order = sorted(merged, key=repr)
        return Batch(
            columns=projection.slice_by,
            groups=[self._group(*name, join(merged.pop(name))) for name in order],
            excluded={cell: dict(counts) for cell, counts in self._excluded.items()},
            classes=projection.classes,
            days=days,
            unknown_labels={
                label: rows
                for label, rows in label_rows.most_common()
                if label is not None and label not in meaning.classes
            },
            inferred_negative=meaning.inferred_negative,
            versions={name: rows for name, rows in self._version_rows.items() if name and rows},
            repeated_ids=repeated_ids,
            crosses=projection.crosses,
        )

    def _without_unusable(self, cell: Cell, name: int | str, arrays: Arrays) -> Arrays:
        if (usable := _usable(name, arrays[name])).all():
            return arrays
        unusable = take(arrays, ~usable)
        for reason, which in _reasons(name, unusable[name]):
            if which.any():
                self._excluded[cell][reason] += _count(take(unusable, which))
        return take(arrays, usable)

    def _group(self, cell: Cell, label: str | None, version: str | None, arrays: Arrays) -> Group:
        others = {name: arrays[position] for position, name in self._others if position in arrays}
        named = {name: array for name, array in arrays.items() if isinstance(name, str)}
        return Group(cell, label, arrays[0], others, version=version, **named)

    def _count_repeats(self) -> int:
        if not self._id_hashes:
            return 0
        ids = np.concatenate(self._id_hashes)
        self._id_hashes.clear()
        ids.sort()
        return int(np.count_nonzero(ids[1:] == ids[:-1]))

    def _admit_rest(self, rest: GroupKey) -> tuple[str | None, str | None]:
        """The label and the version, which thousands of cells share."""
        if (names := self._rests.get(rest)) is None:
            values = rest if self._projection.columns.label else (None, *rest)
            label, version = map(trimmed_name_of, [*values, None][:2])
            _admit_value(self._label_rows, label, "columns.label", limits.LABEL_VALUES)
            _admit_value(self._version_rows, version, "columns.version", limits.SLICES)
            names = self._rests[rest] = label, version
        return names

    def _admit_cell(self, cell: Cell) -> None:
        if cell in self._cells:
            return
        self._cells.add(cell)
        for values, value in zip(self._slice_values, cell, strict=True):
            values.add(value)
        for values_of, crosses in self._crosses.items():
            crosses.add(values_of(cell))
        singles, crossed = sum(map(len, self._slice_values)), sum(map(len, self._crosses.values()))
        if len(self._cells) > limits.CELLS:
            raise self._too_many(f"{limits.CELLS:,} combinations of values", "")
        if 1 + singles + crossed > limits.SLICES:
            fix = " Or pick fewer `crosses`." if crossed > 2 * singles else ""
            raise self._too_many(f"{limits.SLICES:,} slices", fix)

    def _too_many(self, limit: str, other_fix: str) -> InputError:
        by_column = dict(zip(self._projection.slice_by, self._slice_values, strict=True))
        widest = max(by_column, key=lambda column: len(by_column[column]))
        return InputError(
            f"slice_by gives more than the limit of {limit}. The column "
            f"{widest!r} has the most values, at least {len(by_column[widest]):,}. "
            f"Leave it out, or group its values in source.query.{other_fix}"
        )


def order_of(codes: NDArray[Any]) -> NDArray[np.intp]:
    """The positions that sort them, with equals in their own order."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def _admit_value(rows: Counter[str | None], value: str | None, key: str, limit: int) -> None:
    rows.setdefault(value, 0)
    if len(rows) - (None in rows) > limit:
        raise InputError(
            f"{key} holds more than the limit of {limit:,} values. Is it the right column?"
        )


def _count(arrays: Arrays) -> int:
    return int(arrays["counts"].sum()) if "counts" in arrays else len(arrays[0])


def _usable(name: int | str, numbers: Floats) -> NDArray[np.bool_]:
    if name == "weights":
        return (numbers >= 0) & (numbers <= HEAVIEST_WEIGHT)
    return np.isfinite(numbers)


def _reasons(name: int | str, unusable: Floats) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    if name == "weights":
        yield "weight_invalid", np.ones(len(unusable), bool)
        return
    bits = unusable.view(np.int64)
    null, unreadable = bits == NULL.view(np.int64), bits == UNREADABLE.view(np.int64)
    yield "score_null", null
    yield "score_unreadable", unreadable
    yield "score_nan", np.isnan(unusable) & ~null & ~unreadable
    yield "score_infinite", np.isinf(unusable)


def _hash(value: int | str) -> int:
    return value if isinstance(value, int) and abs(value) < 2**63 else hash(str(value))
