"""All that may differ between databases, with what is done for one that has no module here."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.errors import InputError
from monitor.source.sql.terms import Expression, Kind, constant, named_kind

Interrupt = Callable[[], object]
"""Ends a connection's running query, from another thread."""

STOP_SECONDS = 2.0
"""How long an interrupt is waited for."""
CONNECT_SECONDS = 15

NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
# The classes of SQLSTATE for bad data, a write, a missing schema, and faults of syntax or access.
_INPUT_STATES = ("0A", "21", "22", "25", "3F", "42")


@dataclass(frozen=True)
class Dialect:
    lenient: bool = False
    """Whether to read in a slower way that survives what `is_odd_value` reports."""

    schemes: ClassVar[tuple[str, ...]] = ()
    """What its URLs start with, SQLAlchemy's name for it included."""
    extras: ClassVar[dict[str, str]] = {}
    """The extra of rocwatch that installs each driver."""
    has_indexes: ClassVar[bool] = False
    aliases_hide_columns: ClassVar[bool] = False
    """Whether a name given with AS stands for its expression all through the same SELECT."""
    has_invalid_dates: ClassVar[bool] = False
    """Whether a column of dates or times can hold a value that is neither."""
    schemas_are_databases: ClassVar[bool] = False
    streams_aggregates: ClassVar[bool] = True
    """Whether a grouped query is as fast through a server-side cursor."""
    most_edges: ClassVar[int] = 1_000_000
    """How many edges `bucket` takes."""
    chunk_rows: ClassVar[int] = 5_000
    """Rows fetched at once: so few that their Python objects stay in the processor's cache."""
    returns_arrow: ClassVar[bool] = False
    lists_values: ClassVar[bool] = False
    """Whether `listed` works here. Only for a dialect that `returns_arrow`."""

    def address(self, url: sa.URL) -> sa.URL:
        """The URL with the driver that is to be used."""
        return url

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        """It keeps no idle connection. Where it can, it works in UTC and is unable to write."""
        return sa.create_engine(address, poolclass=sa.NullPool, **options)

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        """Readies a connection, and sets the server's own timeout in case this process dies."""
        cursors: list[Any] = []
        sa.event.listen(connection, "before_cursor_execute", lambda *call: cursors.append(call[1]))
        driver: Any = connection.connection.driver_connection
        return lambda: (cursors[-1] if hasattr(cursors[-1], "cancel") else driver).cancel()

    def confirm(self, driver: Any) -> None:
        """Raises if what was read on the driver's connection cannot be trusted."""

    def descriptor(self, driver: Any) -> int | None:
        """The socket of the driver's connection, if it has one and tells."""
        return driver.fileno() if hasattr(driver, "fileno") else None

    def abandon(self, cursor: Any) -> None:
        """Closes a cursor that has rows left, and whose connection may be gone."""
        cursor.close()

    def is_full(self, cause: BaseException) -> bool:
        """Whether a connection was refused only because of others that are open."""
        return False

    def accept_any_text(self, connection: sa.Connection) -> None:
        """Has the driver spell out bytes that are not UTF-8, if it can. This is slower."""

    def is_input_fault(self, cause: BaseException, connecting: bool) -> bool:
        """Whether the driver's error would come again on another try."""
        state = getattr(cause, "sqlstate", None) or ""
        is_named_so = type(cause).__name__ in ("ProgrammingError", "DataError")
        return is_named_so or state.startswith(_INPUT_STATES)

    def is_odd_value(self, cause: BaseException) -> bool:
        """Whether one row's value may have caused the driver's error."""
        return False

    def lacks_memory(self, cause: BaseException) -> bool:
        """Whether a query failed for what it had to hold at once."""
        return False

    def subquery(self, query: str) -> sa.FromClause:
        """A user's query, as something to select from."""
        return self.text(query).subquery("source")

    def text(self, query: str) -> sa.TextualSelect:
        # Escaped colons are not parameters. The line break ends any comment that is left.
        return sa.text(query.replace(":", r"\:") + "\n").columns()

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        """The kind of each of the query's columns. `description` is its cursor's."""
        return [named_kind(str(column[1])) for column in description]

    def key(self, column: Expression, kind: Kind) -> Expression:
        """A slice, label, version or id column, in the form whose values are to be fetched."""
        return sa.func.rtrim(sa.cast(column, sa.VARCHAR)) if kind is Kind.PADDED else column

    def exact_key(self, column: Expression, kind: Kind) -> Expression:
        """The key, in a form that the database groups by its exact value."""
        return self.key(column, kind)

    def grouping(self, column: Expression, kind: Kind) -> Expression:
        """What to group by, so that `exact_key` can be selected."""
        return self.exact_key(column, kind)

    def listed(self, column: Expression) -> Expression:
        """A group's values, NULLs included, in the same order as its other lists."""
        return sa.func.array_agg(column)

    def widened(self, column: Expression) -> Expression:
        """A single-precision number as a double. By way of text, 0.1 stays 0.1."""
        return self.parsed(sa.cast(column, sa.String))

    def number(self, column: Expression, kind: Kind) -> Expression:
        """A score or weight column, in a form that is fetched with all of its digits."""
        return column

    def double(self, column: Expression) -> Expression:
        return sa.cast(column, sa.Double)

    def parsed(self, column: Expression) -> Expression:
        """As a double, for the rows in which `holds_number` is true."""
        return self.double(column)

    def holds_number(self, column: Expression) -> Expression:
        """For a column whose type is not a number."""
        return sa.cast(column, sa.String).regexp_match(sa.literal_column(f"'{NUMERAL}'"))

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        """How many edges are at or below the score, by a binary search."""
        raise InputError("source.mode: pushdown is not available on this kind of database.")

    def planned_rows(self, connection: sa.Connection, rows: sa.Select[Any]) -> float:
        """How many rows the database expects, without reading any. 0 if it cannot say."""
        return 0

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        """Keeps each row with the chance `rate`. Where it can, it keeps the same ones each time."""
        number = sa.func.row_number().over(order_by=rows.selected_columns[0])
        numbered = rows.add_columns(draw_by_number(number, rate).label("over")).subquery()
        return sa.select(*list(numbered.c)[:-1]).where(numbered.c.over < constant(0))

    def instant(self, at: datetime) -> Expression:
        """A time in UTC, to compare with a column of instants."""
        return sa.literal(at)

    def local_time(self, at: datetime) -> Expression:
        """A time with no zone, to compare with a column of such times."""
        return sa.literal(at)

    def day(self, day: date) -> Expression:
        return sa.literal(day)

    def text_time_between(
        self, column: Expression, start: datetime, end: datetime
    ) -> Expression | None:
        """Compares ISO 8601 text as times, in UTC if it has no offset. NULL for other text.

        None if the database cannot.
        """
        return None

    def can_pack(self, connection: sa.Connection) -> bool:
        """Whether the packed reader's statements work here."""
        return False

    def arrow_batches(self, connection: sa.Connection, rows: sa.Select[Any]) -> Generator[Any]:
        """The query's rows as Arrow batches or tables, for a dialect that `returns_arrow`."""
        raise NotImplementedError

    def indexed_columns(self, connection: sa.Connection, table: sa.TableClause) -> dict[str, Any]:
        """Each index by name, with its first column if it serves any range of that, else None."""
        inspector = sa.inspect(connection)
        key = inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
        starts: dict[str, Any] = {"": key[0] if key else None}
        for index in inspector.get_indexes(table.name, table.schema, include_auto_indexes=True):
            serves = self.is_range_index(index.get("dialect_options", {}))
            starts[str(index["name"])] = index["column_names"][0] if serves else None
        return starts

    def is_range_index(self, options: dict[str, Any]) -> bool:
        """Whether an index with these options of SQLAlchemy's serves any range of its column."""
        return not any(name.endswith("_where") for name in options)

    def create_index(self, connection: sa.Connection, table: sa.TableClause) -> str:
        """The first words of the statement that indexes the table."""
        return "CREATE INDEX"


def draw_by_number(number: Expression, rate: Expression) -> Expression:
    """Negative for a share `rate` of the row numbers."""
    # Multiples of the golden ratio spread evenly, whatever rhythm the rows have.
    chance = number % constant(1_346_269) * constant(832_040) % constant(1_346_269)
    return chance - rate * constant(1_346_269)


def spelt_boolean(column: Expression) -> Expression:
    """For databases whose booleans are 0 and 1."""
    return sa.case(
        (column == constant(0), sa.literal_column("'false'")),
        (column == constant(1), sa.literal_column("'true'")),
        else_=column,
    )
