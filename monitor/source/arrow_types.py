"""Arrow's rarer types, as the plain ones that hold the same values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.source.values import text_of, widen

TEXT = (pa.string(), pa.large_string())


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = plain(pa.chunked_array([], kind.value_type)).type
        parts = (plain(pa.chunked_array([c.dictionary])).take(c.indices) for c in column.chunks)
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], values)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(column))
    if kind == pa.uuid():
        return pa.chunked_array([list(map(text_of, column.to_pylist()))], pa.string())
    if kind == pa.bool8():
        return pa.chunked_array([c.storage.cast(pa.bool_()) for c in column.chunks], pa.bool_())
    if getattr(kind, "extension_name", "").startswith("pandas."):
        # Periods and intervals, which only pandas can spell.
        values = kind.to_pandas_dtype().__from_arrow__(column)
        return pa.chunked_array([pa.array(list(map(str, values)), pa.string(), mask=values.isna())])
    if isinstance(kind, pa.BaseExtensionType):
        return plain(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if pa.types.is_binary_view(kind):
        return column.cast(pa.large_binary())
    if kind in (pa.float16(), pa.float32()):
        numbers = widen(np.asarray(column.to_numpy(), kind.to_pandas_dtype()))
        return pa.chunked_array([pa.array(numbers, mask=column.is_null().to_numpy())])
    return column
