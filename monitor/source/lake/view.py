"""Shows files to DuckDB as one table, though their columns and types may differ."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import sqlalchemy as sa

from monitor.errors import InputError, RocwatchError
from monitor.source.arrow_types import TEXT
from monitor.source.files.file import File
from monitor.source.files.reader import Wanted, locate, read_table, readable, with_partition
from monitor.source.protocol import Changed
from monitor.source.sql.dialects.duckdb import DuckDB, driver_of
from monitor.source.sql.terms import Expression

_TIME_TYPES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64())
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_SPARK = b"org.apache.spark.version"

# DuckDB and Arrow read these from Parquet alike.
_PLAIN_TYPES = {
    *TEXT,
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64()),
    *(pa.timestamp(unit, zone) for unit in ("ms", "us") for zone in (None, "UTC")),
    pa.date32(),
}


class _Paths(NamedTuple):
    """Parquet files that DuckDB opens itself, which is faster than through Arrow."""

    paths: list[str]
    schema: pa.Schema


Part = tuple[Any, dict[str, str]]
"""An Arrow dataset or table, or paths, and its own name for each wanted column that it has."""


class View:
    def __init__(self, name: str, wanted: Wanted, keys: Sequence[str] = ()) -> None:
        """`keys` are columns with few values, whose text is left in Parquet's dictionaries."""
        self.name, self._wanted, self._keys = name, wanted, set(keys) - {wanted.time}
        self._loaded: dict[File, pa.Table] = {}
        self._scanned: list[tuple[list[File], Part]] = []

    def show(self, connection: sa.Connection, files: Sequence[File], names: Sequence[str]) -> None:
        """The view has at least these `names`, which are NULL in a file that lacks them."""
        self._loaded = {file: self._loaded[file] for file in files if file in self._loaded}
        quote = connection.dialect.identifier_preparer.quote_identifier
        selects = [f"SELECT {', '.join(f'NULL AS {quote(name)}' for name in names)} WHERE false"]
        parts = list(self._parts(files))
        self._require_one_kind_of_time(parts)
        mixed = {name for name in names if len(set(_types_of(name, parts))) > 1}

        def column(name: str, field: pa.Field) -> str:
            value: Expression = sa.column(field.name)
            if name in mixed and field.type == pa.float32():
                value = DuckDB().widened(value)
            return f"{value.compile(connection)} AS {quote(name)}"

        for number, (rows, own) in enumerate(parts):
            _register(driver_of(connection).raw, f"part {number}", rows)
            columns = ", ".join(column(name, rows.schema.field(each)) for name, each in own.items())
            selects.append(f'SELECT {columns} FROM "part {number}"')
        union = " UNION ALL BY NAME ".join(selects)
        connection.exec_driver_sql(f"CREATE OR REPLACE TEMP VIEW {quote(self.name)} AS {union}")

    @contextmanager
    def watched(self, check: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Around `show` and its queries, to blame a file by name. `check` may end the search."""
        self._scanned = []
        try:
            yield
        except RocwatchError:
            raise
        except Exception:
            self._require_same_schemas()
            self._require_sound_pages(check)
            raise
        self._require_same_schemas()

    def _require_same_schemas(self) -> None:
        """DuckDB casts the files that it opens to the types of the first, in silence."""
        for files, (rows, _) in self._scanned:
            for file in files if isinstance(rows, _Paths) else ():
                with readable(file):
                    now = file.as_now()
                if now != file and _scannable_schema(now) != rows.schema:
                    raise Changed(f"The columns of {file} changed while it was read.")

    def _require_sound_pages(self, check: Callable[[], None]) -> None:
        """Neither DuckDB nor Arrow says which file holds a page that it cannot decode."""
        for files, (_, own) in self._scanned:
            for file in files:
                with readable(file), file.open() as opened, pq.ParquetFile(opened) as parquet:
                    for _ in parquet.iter_batches(columns=[*own.values()]):
                        check()

    def _parts(self, files: Sequence[File]) -> Iterator[Part]:
        """Parquet is scanned where it lies, with a part for each schema. The rest is loaded."""
        alike: dict[tuple[pa.Schema, tuple[str, ...]], list[File]] = defaultdict(list)
        for file in files:
            if file not in self._loaded and (schema := _scannable_schema(file)):
                alike[schema, tuple(with_partition(file, schema.names))].append(file)
            elif file not in self._loaded:
                self._loaded[file] = read_table(file, self._wanted)
        for (schema, names), group in alike.items():
            found = locate(self._wanted, group[0], schema.names)
            own = {name: names[at] for name, at in found.items()}
            if _are_plain(group, schema, own.values()):
                part: Part = _Paths([file.path for file in group], schema), own
            else:
                part = self._dataset(group, schema, own), own
            self._scanned.append((group, part))
            yield part
        if tables := [self._loaded[file] for file in files if file in self._loaded]:
            with readable(files[0]):
                table = pa.concat_tables(tables, promote_options="permissive")
            if (time := self._wanted.time) in table.column_names:
                table = table.set_column(table.column_names.index(time), time, _typed(table[time]))
            yield table, {name: name for name in table.column_names}

    def _dataset(self, files: list[File], schema: pa.Schema, own: dict[str, str]) -> ds.Dataset:
        keys = {own.get(name) for name in self._keys}
        coded = [each.name for each in schema if each.name in keys and each.type in TEXT]
        fields = [
            each.with_type(_CODED_TEXT) if each.name in coded else each
            for each in schema
            if each.name in own.values()
        ]
        guarantees = [pc.scalar(True)] * len(files)
        for key in sorted(set(own.values()) - set(schema.names)):
            values = pa.array([dict(file.partition)[key] for file in files], pa.string())
            values = _typed(values) if key == own.get(self._wanted.time or "") else values
            fields.append(pa.field(key, values.type))
            guarantees = [
                known & (pc.field(key) == value if value.is_valid else pc.field(key).is_null())
                for known, value in zip(guarantees, values, strict=True)
            ]
        paths = [file.path for file in files]
        parquet = ds.ParquetFileFormat(dictionary_columns=coded)
        return ds.FileSystemDataset.from_paths(
            paths, pa.schema(fields), parquet, files[0].filesystem, guarantees
        )

    def _require_one_kind_of_time(self, parts: Sequence[Part]) -> None:
        """DuckDB would make one of two kinds, and so move a time with no zone into UTC."""
        time = self._wanted.time or ""
        kinds = {_kind_of(each): str(each) for each in _types_of(time, parts)}
        if len(kinds) > 1:
            raise InputError(
                f"columns.time: {time!r} has different types in different files of source.path: "
                f"{' and '.join(kinds.values())}. Write them alike, or narrow the path."
            )


def _are_plain(files: Sequence[File], schema: pa.Schema, names: Iterable[str]) -> bool:
    """Whether DuckDB would find these very files, and the same columns in them as Arrow does."""
    return (
        files[0].filesystem.type_name == "local"
        and not any(set(file.path) & set("*?[\\") for file in files)
        and len({name.casefold() for name in schema.names}) == len(schema)
        and all(name in schema.names and schema.field(name).type in _PLAIN_TYPES for name in names)
    )


def _register(raw: Any, name: str, rows: Any) -> None:
    if isinstance(rows, _Paths):
        # It would keep every file that it reads in memory.
        raw.execute("SET enable_external_file_cache = false")
        rows = raw.read_parquet(rows.paths, hive_partitioning=False)
    raw.register(name, rows)


@lru_cache(5_000)
def _scannable_schema(file: File) -> pa.Schema | None:
    with readable(file):
        if not file.is_parquet:
            return None
        with file.open() as opened, pq.ParquetFile(opened) as parquet:
            schema = pa.schema(_as_scanned(each, parquet) for each in parquet.schema_arrow)
    # DuckDB has no half-precision type.
    is_plain = pa.float16() not in schema.types and len(set(schema.names)) == len(schema)
    return schema if is_plain else None


def _as_scanned(field: pa.Field, parquet: pq.ParquetFile) -> pa.Field:
    if pa.types.is_decimal256(field.type):
        # DuckDB has no decimal so wide.
        return field.with_type(pa.string())
    if field.type == pa.timestamp("ns") and _SPARK in (parquet.metadata.metadata or {}):
        # This is Spark's INT96, an instant that Parquet has no way to mark as one.
        return field.with_type(pa.timestamp("ns", "UTC"))
    return field


def _types_of(name: str, parts: Sequence[Part]) -> list[pa.DataType]:
    types = (rows.schema.field(own[name]).type for rows, own in parts if name in own)
    return [each for each in types if not pa.types.is_null(each)]


def _typed(times: Any) -> Any:
    """Text as the type that all of it has, which SQL can cut exactly. Otherwise as it is."""
    for kind in _TIME_TYPES if pa.types.is_string(times.type) else ():
        with suppress(pa.ArrowInvalid):
            return times.cast(kind)
    return times


def _kind_of(kind: pa.DataType) -> object:
    if pa.types.is_timestamp(kind):
        return bool(kind.tz)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return "date" if pa.types.is_date(kind) else "number" if is_number else "text"
