"""Reads the wanted columns of Parquet, CSV and JSON lines files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from monitor import redact
from monitor.domain.slices import printable
from monitor.errors import InputError, SourceUnavailable
from monitor.source.arrow_types import TEXT, plain
from monitor.source.column_names import matches
from monitor.source.files import json_lines, text
from monitor.source.files.delimited import SAVE_AS, find_format, line_of, read_rows
from monitor.source.files.file import File
from monitor.source.files.listing import list_files
from monitor.source.files.numerals import BadNumber, parse_numbers
from monitor.source.values import listed


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by the names that they are to have."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    """Left out where the file lacks them."""
    numeric: tuple[str, ...] = ()
    """Those of them that are read as floats, in which NULL and NaN differ."""
    time: str | None = None
    """If this one is text, it is rewritten as ISO 8601."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional]))


@dataclass(frozen=True)
class _Format:
    header: list[str]
    read: Callable[[list[int]], list[pa.ChunkedArray]]
    """The columns at these positions."""
    place: Callable[[int], str]
    """Where a row is, for a message."""
    delimiter: str | None = None


def read_file(path: Path, wanted: Sequence[str], numeric: Sequence[str] = ()) -> pd.DataFrame:
    """The wanted columns of a file, a folder or a glob, with Arrow types. Raises InputError."""
    columns, tables, untyped = Wanted(tuple(wanted), numeric=tuple(numeric)), [], set()
    with readable(path):
        for file in list_files(str(path)):
            table, own_untyped = _read(file, columns)
            tables.append(table)
            untyped |= own_untyped
        table = pa.concat_tables(tables, promote_options="permissive")
        table = _changed(table, untyped, partial(text.as_typed, is_complete=True))
    if not len(table):
        raise InputError(f"{path} has a header but no rows.")
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def read_table(file: File, wanted: Wanted) -> pa.Table:
    """One of a source's files. Parquet's columns keep their types, and other formats' are text."""
    with readable(file):
        table, untyped = _read(file, wanted)
        table = _changed(table, untyped, partial(text.as_typed, is_complete=False))
        time = wanted.time or ""
        if time not in table.column_names or table[time].type not in TEXT:
            return table
        try:
            return _changed(table, {time}, lambda c: text.iso_times(c.cast(pa.string()), file.name))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None


def column_names(file: File, wanted: Sequence[str] = ()) -> list[str]:
    """All that the file and its folders have. The `wanted` ones help to find a header."""
    with readable(file):
        return with_partition(file, _format(file, wanted).header)


@contextmanager
def readable(what: object) -> Iterator[None]:
    """Raises InputError for a fault of the file, and SourceUnavailable for one of its storage."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        # Arrow's words may run over lines, and quote a corrupt byte.
        cause = printable(" ".join(str(getattr(error, "strerror", None) or error).split()))
        # Arrow raises the same bare OSError for a corrupt file as for a failed request.
        if isinstance(error, OSError) and "AWS Error" in str(error):
            raise SourceUnavailable(redact.scrub(f"Cannot read {what}: {cause}")) from None
        raise InputError(f"Cannot read {what}: {cause}") from None


def with_partition(file: File, header: Sequence[str]) -> list[str]:
    return [*header, *(key for key, _ in file.partition if not matches(key, header))]


def locate(wanted: Wanted, file: File, header: Sequence[str]) -> dict[str, int]:
    """Each column's position. Those past the header's end are the partition's."""
    found = _candidates(wanted, file, header)
    for name, positions in found.items():
        if len(positions) > 1:
            raise _twice(file, name, *positions[:2])
    return {name: positions[0] for name, positions in found.items()}


def _candidates(wanted: Wanted, file: File, header: Sequence[str]) -> dict[str, list[int]]:
    header = with_partition(file, header)
    found = {name: matches(name, header) for name in wanted.names}
    if missing := [repr(name) for name in wanted.required if not found[name]]:
        is_garbled = any("\ufffd" in name for name in header)
        cause = f" Its header is not UTF-8 text. {SAVE_AS}" if is_garbled else ""
        raise InputError(
            f"{file} has no column {' or '.join(missing)}.{cause} It has: {listed(header, 50)}."
        )
    return {name: positions for name, positions in found.items() if positions}


def _twice(file: File, name: str, one: int, other: int) -> InputError:
    return InputError(
        f"{file}: columns {one + 1} and {other + 1} could each be {name!r}. Rename one."
    )


def _format(file: File, wanted: Sequence[str]) -> _Format:
    if file.is_parquet:
        with file.open() as opened:
            names = pq.read_schema(opened).names
        read = partial(_read_parquet, file, names)
        return _Format(names, read, lambda row: f"{file}, row {row + 1}")
    if json_lines.is_json(file):
        keys = json_lines.keys_of(file, wanted)
        return _Format(
            keys,
            lambda positions: json_lines.read_keys(file, [keys[at] for at in positions]),
            partial(json_lines.line_of, file),
        )
    form = find_format(file, wanted)
    return _Format(form.header, partial(read_rows, form), partial(line_of, form), form.delimiter)


def _read_parquet(file: File, header: list[str], positions: list[int]) -> list[pa.ChunkedArray]:
    with file.open() as opened, pq.ParquetFile(opened) as parquet:
        table = parquet.read(list(dict.fromkeys(header[at] for at in positions)))
    # Columns may share a name.
    places = (
        table.schema.get_all_field_indices(header[at])[header[:at].count(header[at])]
        for at in positions
    )
    return [plain(table.column(place)) for place in places]


def _read(file: File, wanted: Wanted) -> tuple[pa.Table, set[str]]:
    """With the names of the columns that are text only because the format has no types."""
    form = _format(file, wanted.names)
    found, names = _candidates(wanted, file, form.header), with_partition(file, form.header)
    own = sorted({at for each in found.values() for at in each if at < len(form.header)}) or [0]
    read = dict(zip(own, form.read(own), strict=True))
    if form.delimiter:
        read = {at: text.tidied(column) for at, column in read.items()}
    for at in range(len(form.header), len(names)):
        value = pa.scalar(dict(file.partition)[names[at]], pa.string())
        read[at] = pa.chunked_array([pa.repeat(value, len(read[own[0]]))])
    columns, is_continental = {}, form.delimiter == ";"
    for name, (first, *others) in found.items():
        column = read[first]
        for other in others:
            if not column.equals(read[other]):
                raise _twice(file, name, first, other)
        if name in wanted.numeric:
            try:
                column = parse_numbers(column, is_continental)
            except BadNumber as error:
                raise InputError(f"{form.place(error.row)}, column {name}: {error}") from None
        elif is_continental:
            column = text.with_decimal_points(column)
        columns[name] = column
    texts = {name for name in found if form.delimiter and found[name][0] in own}
    return pa.table(columns), texts - set(wanted.numeric)


def _changed(
    table: pa.Table, names: Collection[str], change: Callable[[pa.ChunkedArray], pa.ChunkedArray]
) -> pa.Table:
    return pa.table({n: change(table[n]) if n in names else table[n] for n in table.column_names})
