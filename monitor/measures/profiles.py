"""A day's sample to its profiles. Like every measure, it looks at no other day."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from monitor.config.data import Columns
from monitor.domain.batch import Floats
from monitor.domain.days import LEVELS, Day, Profile
from monitor.domain.sample import Column, Sample, spelt
from monitor.domain.slices import OVERALL, Slice, spell
from monitor.domain.windows import Window

COMMON_VALUES = 30
_FEWEST_COUNTED, _FEWEST_PROFILED = 3, 30
"""The rows that a slice needs for its size to be kept, and for its scores to be."""
_MOST_PROFILED = 20
"""Of each column's slices."""
_LEVELS = np.array(LEVELS)


def profile_day(window: Window, sample: Sample, columns: Columns, slice_by: Sequence[str]) -> Day:
    if not len(sample):
        return Day(window)
    order = sample.scores.argsort()
    ascending = sample.scores[order]
    slice_rows: dict[Slice, int] = {}
    profiled, sizes, parts = [OVERALL], [len(sample)], [ascending]
    for name in slice_by:
        key = sample.keys[name]
        found = _by_size(key)
        own = {Slice.of((name,), (value,)): rows for value, _, rows in found}
        largest = [code for _, code, rows in found[:_MOST_PROFILED] if rows >= _FEWEST_PROFILED]
        slice_rows |= own
        if largest:
            profiled += islice(own, len(largest))
            sizes += islice(own.values(), len(largest))
            parts.append(ascending[_rows_of(largest, key.codes[order])])
    scores = dict(zip(profiled, _score_profiles(np.concatenate(parts), sizes), strict=True))
    versions = _by_size(sample.keys[columns.version]) if columns.version else []
    return Day(
        window,
        len(sample),
        float(sample.weights[0]),
        slice_rows,
        scores,
        {spell(value): rows for value, _, rows in versions},
        {name: feature_profile(column) for name, column in sample.features.items()},
        tuple(name for name in columns.features if name not in sample.features),
    )


def feature_profile(column: Column) -> Profile:
    is_number, missing = ~np.isnan(column.numbers), int(column.is_missing.sum())
    numbers = np.sort(column.numbers[is_number & (column.numbers != 0)])
    common, distinct = column.commonest(COMMON_VALUES)
    texts = len(column) - missing - int(is_number.sum())
    # Rounded, so that none is a row's own account number, say.
    quantiles = [float(f"{each:.6g}") for each in _quantiles(numbers)]
    return Profile(len(column), missing, common, distinct, texts, len(numbers), quantiles)


def _rows_of(wanted: Sequence[int], codes: NDArray[np.int32]) -> NDArray[np.intp]:
    """Those of each wanted code in turn, in their order. A code may be -1."""
    ranks = np.full(max(codes.max(), 0) + 2, len(wanted), np.uint8)
    ranks[wanted] = range(len(wanted))
    own = ranks.take(codes)
    return own.argsort(kind="stable")[: np.count_nonzero(own < len(wanted))]


def _score_profiles(scores: Floats, sizes: Sequence[int]) -> Iterator[Profile]:
    """Of groups that lie end to end, each ascending with NaN last. None is empty.

    Of the common values, only the first is kept.
    """
    starts = np.cumsum([0, *sizes[:-1]])
    numbers = np.add.reduceat(~np.isnan(scores), starts, dtype=np.intp)
    is_first = np.ones(len(scores) + 1, bool)
    is_first[1:-1] = scores[1:] != scores[:-1]
    is_first[starts] = True
    edges = np.flatnonzero(is_first)
    # Each NaN is a tie of its own, with one row.
    ties, first_ties = edges[1:] - edges[:-1], edges.searchsorted([*starts, len(scores)])
    largest = np.maximum.reduceat(ties, first_ties[:-1])
    quantiles = scores[starts[:, None] + (_LEVELS * numbers[:, None]).astype(int)]
    for rows, scored, (first, after), most, own in zip(
        sizes,
        numbers.tolist(),
        pairwise(first_ties.tolist()),
        largest.tolist(),
        quantiles.tolist(),
        strict=True,
    ):
        common = (
            {spelt(scores[edges[first + ties[first:after].argmax()]]): most} if most > 1 else {}
        )
        missing = rows - scored
        yield Profile(
            rows, missing, common, after - first - missing, 0, scored, own if scored else []
        )


def _quantiles(ascending: Floats) -> list[float]:
    picked = ascending[(_LEVELS * len(ascending)).astype(int)] if len(ascending) else ascending
    quantiles: list[float] = picked.tolist()
    return quantiles


def _by_size(key: Column) -> list[tuple[str | None, int, int]]:
    """Each value that has more than a few rows, its code and its rows. The largest is first."""
    sizes = np.bincount(key.codes + 1)
    kept = np.flatnonzero(sizes >= _FEWEST_COUNTED)
    found = [
        (key.texts[at - 1] if at else None, at - 1, rows)
        for at, rows in zip(kept.tolist(), sizes[kept].tolist(), strict=True)
    ]
    return sorted(found, key=lambda each: (-each[2], spell(each[0])))
