"""Parses concatenated tokens into arrays. No Python object is made for a usual value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from monitor.source.projection import GroupKey
from monitor.source.sql.concatenated.columns import (
    NULL_INTEGER,
    NULL_TEXT,
    ODD_INTEGER,
    ODD_TEXT,
    Concatenated,
    Garbled,
    odd_rows,
)
from monitor.source.values import ids_of

Coded = tuple[list[Any], NDArray[Any]]
"""Values, and each row's position among them."""


def integers(column: Concatenated, rows: int) -> NDArray[Any]:
    return np.from_dlpack(_split(column, rows).cast(pa.int64()))


def ids(column: Concatenated, rows: int) -> NDArray[Any]:
    tokens = integers(column, rows)
    odd_at, odd = odd_rows(tokens == ODD_INTEGER, column.odd), ids_of(column.odd)
    is_null = tokens == NULL_INTEGER
    found = tokens.astype(
        object if is_null.any() or (len(odd) and odd.dtype == object) else np.int64
    )
    found[odd_at] = odd
    if is_null.any():
        found[is_null] = None
    return found


def coded(column: Concatenated, rows: int) -> Coded:
    """Text comes as its bytes, which have the same name."""
    values, codes = _encoded(_split(column, rows))
    if NULL_TEXT in values:
        values[values.index(NULL_TEXT)] = None
    if column.odd:
        odd_at = odd_rows(codes == values.index(ODD_TEXT), column.odd)
        code_of = {value: code for code, value in enumerate(set(column.odd), len(values))}
        codes = codes.copy()
        codes[odd_at] = np.fromiter(map(code_of.__getitem__, column.odd), np.int32)
        values += code_of
    return values, codes


def crossed(columns: Sequence[Coded], rows: int) -> tuple[list[GroupKey], NDArray[Any]]:
    """The combinations that occur, and each row's position among them."""
    keys: list[GroupKey] = [()]
    codes: NDArray[Any] = np.zeros(rows, np.int32)
    for values, own in columns:
        width = len(values)
        pairs = codes.astype(np.int64) * width + own
        found, codes = _encoded(_array(pa.int64(), rows, pairs))
        keys = [(*keys[pair // width], values[pair % width]) for pair in found]
    return keys, codes


def _split(column: Concatenated, rows: int) -> pa.Array:
    ends = np.array([0, len(column.tokens)], np.int32)
    whole = _array(pa.binary(), 1, ends, column.tokens)
    tokens = pc.split_pattern(whole, column.separator).values
    if len(tokens) != rows:
        raise Garbled
    return tokens


def _encoded(array: pa.Array) -> Coded:
    encoded = array.dictionary_encode()
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices)


def _array(kind: pa.DataType, length: int, *buffers: Any) -> pa.Array:
    # Unlike `pa.array`, this copies nothing and does not import pandas.
    return pa.Array.from_buffers(kind, length, [None, *map(pa.py_buffer, buffers)])
