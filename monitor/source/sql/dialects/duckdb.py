"""DuckDB: a database file, or none, for a query that reads files of its own."""

from collections.abc import Generator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.errors import InputError
from monitor.source.sql.dialects.base import Dialect, Interrupt, draw_by_number
from monitor.source.sql.duckdb_driver import DriverConnection
from monitor.source.sql.terms import Expression, Kind, constant, named_kind, try_cast

_DRIVER = "duckdb+rocwatch"
_MEMORY = ":memory:"
_SETTINGS = {
    # It would download code, take a Python variable for a table, and write beside the file.
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_INPUT_FAULTS = ("Binder", "Catalog", "Conversion", "Invalid Input", "Out of Range", "Parser")

sa.dialects.registry.register("duckdb.rocwatch", "monitor.source.sql.duckdb_driver", "Driver")


class DuckDB(Dialect):
    schemes = ("duckdb",)
    extras: ClassVar[dict[str, str]] = {_DRIVER: "duckdb"}
    returns_arrow = True
    lists_values = True

    def address(self, url: sa.URL) -> sa.URL:
        return url.set(drivername=_DRIVER)

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        import duckdb

        name = address.database or _MEMORY
        file = None if name.startswith(_MEMORY) else Path(name)
        if file and not file.is_file():
            raise InputError(f"source.url: there is no DuckDB file at {file.absolute()}.")

        def connect() -> DriverConnection:
            settings: dict[str, Any] = {**_SETTINGS, **address.query}
            settings.pop("access_mode", None)
            raw = duckdb.connect(file or name, read_only=bool(file), config=settings)
            raw.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            return DriverConnection(raw)

        return super().engine(address, creator=connect, **options)

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        interrupt: Interrupt = driver_of(connection).raw.interrupt
        return interrupt

    def is_full(self, cause: BaseException) -> bool:
        # A writer shuts out every other process, for as long as it has the file open.
        return "Could not set lock" in str(cause)

    def is_input_fault(self, cause: BaseException, connecting: bool) -> bool:
        # An error in mid-stream comes through Arrow, with only its words.
        said = str(cause)
        return said.startswith(_INPUT_FAULTS) or "not a valid DuckDB database" in said

    def lacks_memory(self, cause: BaseException) -> bool:
        return str(cause).startswith("Out of Memory")

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        names = (str(column[1]) for column in description)
        return [Kind.SINGLE if name == "FLOAT" else named_kind(name) for name in names]

    def key(self, column: Expression, kind: Kind) -> Expression:
        if kind is Kind.SINGLE:
            return self.widened(column)
        return sa.cast(column, sa.VARCHAR) if kind is Kind.OTHER else column

    def exact_key(self, column: Expression, kind: Kind) -> Expression:
        key = self.key(column, kind)
        # A column may have a collation that groups `us` with `US`.
        return sa.func.encode(key) if kind is Kind.OTHER else key

    def number(self, column: Expression, kind: Kind) -> Expression:
        return self.double(column) if kind is Kind.NUMBER else column

    def double(self, column: Expression) -> Expression:
        return try_cast(column, "DOUBLE")

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        # Rows keep their order with no ORDER BY. Only those that are drawn have values worked out.
        number = sa.func.row_number().over().label("rocwatch_row")
        numbered = rows.with_only_columns(sa.literal_column("*"), number).subquery()
        is_drawn = draw_by_number(numbered.c.rocwatch_row, rate) < constant(0)
        return sa.select(*rows.selected_columns).where(is_drawn)

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        import pyarrow as pa

        def search(scores: Any) -> Any:
            return pa.array(edges.searchsorted(scores.to_numpy(), side="right"))

        return sa.Function(driver_of(connection).define(search, "DOUBLE", "BIGINT"), score)

    def local_time(self, at: datetime) -> Expression:
        # A bound is cast to its column's type, and TIMESTAMP_NS ends in this year.
        return sa.literal(at if at.year < 2262 else at.min.replace(year=2262))

    def text_time_between(self, column: Expression, start: datetime, end: datetime) -> Expression:
        return try_cast(column, "TIMESTAMPTZ").between(self.instant(start), self.instant(end))

    def arrow_batches(self, connection: sa.Connection, rows: sa.Select[Any]) -> Generator[Any]:
        query: Any = rows.compile(connection, compile_kwargs={"render_postcompile": True})
        values = [query.params[name] for name in query.positiontup]
        relation = driver_of(connection).raw.sql(str(query), params=values)
        with relation.to_arrow_reader() as batches:
            yield from batches


def driver_of(connection: sa.Connection) -> DriverConnection:
    driver = connection.connection.driver_connection
    assert isinstance(driver, DriverConnection)
    return driver
