"""Reads the wanted columns of a Parquet or CSV file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from monitor.errors import InputError
from monitor.source.column_names import matches
from monitor.source.files.delimited import find_format, line_of, read_rows
from monitor.source.files.numerals import BadNumber, parse_numbers
from monitor.source.values import listed


def read_file(path: Path, wanted: Sequence[str], numeric: Sequence[str] = ()) -> pd.DataFrame:
    """The wanted columns, under the wanted names, with Arrow types. Raises InputError.

    A CSV field is its exact text, or NULL if it is empty. The `numeric` columns are floats, in
    which NULL and NaN differ. Parquet's other columns keep their types.
    """
    names = list(dict.fromkeys(wanted))
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        table = (_read_parquet if is_parquet else _read_csv)(path, names, numeric)
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}") from None
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def _read_parquet(path: Path, names: list[str], numeric: Sequence[str]) -> pa.Table:
    with pq.ParquetFile(path) as file:
        header = file.schema_arrow.names
        found = [header[index] for index in _locate(names, header, path)]
        table = file.read(list(dict.fromkeys(found)))
    table = pa.table([table[name] for name in found], names)
    return _with_numbers(table, numeric, False, lambda row: f"{path}, row {row + 1}")


def _read_csv(path: Path, names: list[str], numeric: Sequence[str]) -> pa.Table:
    form = find_format(path, names)
    table = read_rows(form, _locate(names, form.header, path)).rename_columns(names)
    return _with_numbers(table, numeric, form.delimiter == ";", partial(line_of, form))


def _locate(wanted: Sequence[str], header: Sequence[str], path: Path) -> list[int]:
    found = {name: matches(name, header) for name in wanted}
    for name, positions in found.items():
        if len(positions) > 1:
            both = " and ".join(str(position + 1) for position in positions[:2])
            raise InputError(f"{path}: columns {both} could each be {name!r}. Rename one.")
    if missing := [repr(name) for name, positions in found.items() if not positions]:
        raise InputError(
            f"{path} has no column {' or '.join(missing)}. It has: {listed(header, 50)}."
        )
    return [positions[0] for positions in found.values()]


def _with_numbers(
    table: pa.Table, numeric: Sequence[str], continental: bool, place: Callable[[int], str]
) -> pa.Table:
    for index, name in enumerate(table.column_names):
        if name in numeric:
            try:
                table = table.set_column(index, name, parse_numbers(table[name], continental))
            except BadNumber as error:
                raise InputError(f"{place(error.row)}, column {name}: {error}") from None
    return table
