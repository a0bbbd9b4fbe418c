"""Reads a column of pandas or Arrow values as keys, numbers or ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.errors import InputError
from monitor.source import arrow_types
from monitor.source.collector import Collector
from monitor.source.projection import Arrays, GroupKey, Projection
from monitor.source.values import NULL, ONE_NUMBER, ids_of, numbers_of, widen

_KEYS_AT_ONCE = 10_000
_SHORT = (np.float16, np.float32)


def column_names(projection: Projection) -> list[str]:
    """The keys, the numbers and any id."""
    return [*projection.keys, *projection.numbers.values(), *filter(None, [projection.id])]


def add_columns(
    collector: Collector,
    projection: Projection,
    columns: Sequence[pd.Series],
    days: NDArray[np.int64] | None = None,
    group_rows: NDArray[np.int64] | None = None,
) -> None:
    """Hands over the columns that `column_names` lists.

    With `group_rows`, each key is given once, and stands for so many rows of the other columns.
    """
    keys, values = columns[: len(projection.keys)], iter(columns[len(projection.keys) :])
    arrays: Arrays = {name: numbers_in(next(values)) for name in projection.numbers}
    if projection.id:
        collector.add_ids(ids := ids_in(next(values)))
        if projection.keep_ids:
            arrays["ids"] = ids
    if days is not None:
        arrays["days"] = days
    if group_rows is None:
        collector.add_mixed(*group_keys(keys, len(arrays[0]), collector), arrays)
        return
    distinct, codes = group_keys(keys, len(group_rows), collector)
    collector.add_runs([distinct[code] for code in codes.tolist()], group_rows.tolist(), arrays)


def group_keys(
    columns: Sequence[pd.Series], rows: int, collector: Collector
) -> tuple[list[GroupKey], NDArray[np.int64]]:
    """The distinct keys, and each row's position among them."""
    columns = list(map(_plain, columns))
    codes = np.zeros(rows, np.int64)
    size = 1
    for column in columns:
        positions, values = factorize(column)
        if size * (len(values) + 1) >= 2**62:
            codes, size = pd.factorize(codes)[0], len(codes)
        codes *= len(values) + 1
        codes += positions + 1
        size *= len(values) + 1
    codes, distinct = pd.factorize(codes)
    samples = np.empty(len(distinct), np.int64)
    samples[codes] = np.arange(len(codes))
    # With no column, every row has the one key that is empty.
    keys: list[GroupKey] = [] if columns else [()]
    # In steps, so that a column of ids is refused before it has all become Python objects.
    for start in range(0, len(samples), _KEYS_AT_ONCE):
        some = samples[start : start + _KEYS_AT_ONCE]
        for key in zip(*(key_values(column.iloc[some]) for column in columns), strict=True):
            collector.admit(key)
            keys.append(key)
    return keys, codes


def factorize(column: pd.Series) -> Any:
    try:
        return pd.factorize(_plain(column))
    except (TypeError, NotImplementedError):
        raise InputError(
            f"The column {column.name!r} holds lists or other nested values."
        ) from None


def _plain(column: pd.Series) -> pd.Series:
    """The same values in a type that pandas handles well, with short floats widened."""
    kind, values = column.dtype, column.array
    if isinstance(kind, pd.ArrowDtype):
        values = pd.arrays.ArrowExtensionArray(arrow_types.plain(values.__arrow_array__()))
    elif isinstance(kind, pd.SparseDtype):
        return _plain(column.sparse.to_dense())
    elif isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind == "f":
        return _plain(column.astype(kind.categories.dtype))
    elif isinstance(kind, pd.Float32Dtype):
        return _plain(column.astype(pd.ArrowDtype(pa.float32())))
    elif isinstance(kind, np.dtype) and not kind.isnative:
        return _plain(column.astype(kind.newbyteorder()))
    elif kind in (np.float16, np.float32):
        values = widen(column.to_numpy())
    elif kind.kind == "O" and len(column) and isinstance(values[0], _SHORT):
        values = np.fromiter((float(str(v)) if isinstance(v, _SHORT) else v for v in values), "O")
    return pd.Series(values, name=column.name, copy=False)


def key_values(column: pd.Series) -> NDArray[Any]:
    return _objects(_plain(column))


def _objects(column: pd.Series) -> NDArray[Any]:
    """The values as Python objects, with None for each that is missing."""
    values = np.array(column.astype(object), object)
    values[column.isna()] = None
    return values


def numbers_in(column: pd.Series) -> Floats:
    column = _plain(column)
    if column.dtype.kind in "mM":
        raise InputError(f"The column {column.name!r} holds times, where numbers are needed.")
    numbers: Floats
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(np.float64, na_value=np.nan)
        if not isinstance(column.dtype, np.dtype) and column.hasnans:
            numbers = np.where(column.isna(), NULL, numbers)
        return numbers
    values = _objects(column)
    if column.dtype == object:
        # Among objects, a NaN is told apart from None.
        missing = np.flatnonzero(column.isna())
        values[missing] = [v if isinstance(v, float) else None for v in column.iloc[missing]]
    if np.ndim(next((value for value in values if value is not None), 0)):
        if any(np.size(value) != 1 for value in values):
            raise InputError(f"The column {column.name!r} holds lists, not numbers. {ONE_NUMBER}")
        return numbers_in(pd.Series([np.ravel(value)[0] for value in values], name=column.name))
    return numbers_of(values)


def ids_in(column: pd.Series) -> NDArray[Any]:
    if column.dtype.kind == "i" and not column.hasnans:
        return np.asarray(column, np.int64)
    return ids_of(key_values(column))
