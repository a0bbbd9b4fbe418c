"""SQLite, in which any column may hold any value."""

import sqlite3
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.domain.sample import SEED
from monitor.errors import InputError
from monitor.source.sql.dialects.base import Dialect, Interrupt, spelt_boolean
from monitor.source.sql.sqlite_file import LOCK_SECONDS, Unlocked, connect
from monitor.source.sql.terms import Expression, Kind, constant, named_kind
from monitor.source.values import text_of

IS_RECENT = sqlite3.sqlite_version_info >= (3, 37)
_PRIME = 2**31 - 1
_PROBES, _FEWEST_HITS = 2_000, 30
_SHORTEST_STEP = 100
"""Between probes. A smaller table is as quickly counted."""
_HAS_ROWID = sa.text(
    "SELECT type = 'table' AND NOT wr AND NOT EXISTS "
    "(SELECT 1 FROM pragma_table_xinfo(:name) WHERE lower(name) = '_rowid_') "
    "FROM pragma_table_list(:name)"
)


class SQLite(Dialect):
    schemes = ("sqlite",)
    has_indexes = True

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        return super().engine(
            sa.URL.create("sqlite", database=address.database),
            creator=partial(connect, _file(address)),
            **options,
        )

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        driver: Any = connection.connection.driver_connection
        # An interrupt does not end a wait for the file's lock.
        driver.execute(f"PRAGMA busy_timeout = {min(seconds, LOCK_SECONDS) * 1_000}")
        if self.lenient:
            self.accept_any_text(connection)
        return lambda: driver.interrupt()

    def confirm(self, driver: Any) -> None:
        if isinstance(driver, Unlocked):
            driver.confirm()

    def accept_any_text(self, connection: sa.Connection) -> None:
        driver: Any = connection.connection.driver_connection
        driver.text_factory = text_of

    def is_input_fault(self, cause: BaseException, connecting: bool) -> bool:
        code = getattr(cause, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        return code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_NOTADB)

    def is_odd_value(self, cause: BaseException) -> bool:
        # The second is what the driver says if such text is passed to REGEXP.
        return str(cause).startswith(("Could not decode to UTF-8", "user-defined function raised"))

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        # Declared types are told only for a table or view.
        view = f"CREATE TEMP VIEW rocwatch_probe AS {query.compile(connection)}"
        connection.exec_driver_sql(view)
        declared = connection.exec_driver_sql("PRAGMA temp.table_info(rocwatch_probe)")
        kinds = [named_kind(column.type) for column in declared]
        return [kind if kind in (Kind.BOOLEAN, Kind.PADDED) else Kind.OTHER for kind in kinds]

    def key(self, column: Expression, kind: Kind) -> Expression:
        return spelt_boolean(column) if kind is Kind.BOOLEAN else super().key(column, kind)

    def exact_key(self, column: Expression, kind: Kind) -> Expression:
        return self.key(column, kind).collate("BINARY")

    def holds_number(self, column: Expression) -> Expression:
        text = column
        if self.lenient:
            is_ascii = column.op("NOT GLOB", is_comparison=True)(sa.literal_column("'*[^ -~]*'"))
            text = sa.case((is_ascii, column))
        return sa.func.typeof(column).in_(["integer", "real"]) | super().holds_number(text)

    def planned_rows(self, connection: sa.Connection, rows: sa.Select[Any]) -> float:
        # SQLite tells no estimate, but a few rows spread over the table give one.
        table = rows.get_final_froms()[0]
        if (rowid := rowid_of(connection, table)) is None:
            return 0
        rowids = rowid_range(connection, table, rowid)
        if (step := (rowids.stop - rowids.start) // _PROBES) < _SHORTEST_STEP:
            return 0
        # Given a list this long, the planner would rather go through the whole period.
        probes: Expression = sa.literal_column(
            f"WITH RECURSIVE probes(at) AS (SELECT {rowids.start} UNION ALL "
            f"SELECT at + {step} FROM probes LIMIT {(rowids.stop - rowids.start) // step}) "
            "SELECT at FROM probes"
        )
        hits = len(connection.execute(rows.where(rowid.in_([probes]))).all())
        return hits * step if hits >= _FEWEST_HITS else 0

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        table = rows.get_final_froms()[0]
        if (rowid := rowid_of(connection, table)) is not None:
            # A quadratic modulo a prime spreads evenly over any stride, and no step overflows.
            rest = rowid % constant(_PRIME)
            mixed = rest * constant(1_327_217_885) % constant(_PRIME)
            drawn = (mixed + constant(889_516_853)) * (rest + constant(506_952_121))
            # A negative rowid may leave a negative remainder.
            most = rate * constant(_PRIME) - constant(1)
            is_drawn = (drawn % constant(_PRIME)).between(-most, most)
            # It comes first, so that the other conditions are tried on few rows.
            others = sa.true() if rows.whereclause is None else rows.whereclause
            return sa.select(*rows.selected_columns).select_from(table).where(is_drawn, others)
        driver: Any = connection.connection.driver_connection
        driver.create_function("draw", 0, Random(SEED).random)
        return rows.where(sa.func.draw() < rate)

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        driver: Any = connection.connection.driver_connection
        driver.create_function("width_bucket", 1, partial(bisect_right, edges.tolist()))
        return sa.func.width_bucket(score)

    def text_time_between(self, column: Expression, start: datetime, end: datetime) -> Expression:
        first, last = (sa.func.julianday(edge.isoformat()) for edge in (start, end))
        return sa.func.julianday(column).between(first, last)


def rowid_of(connection: sa.Connection, rows: sa.FromClause) -> Expression | None:
    """None for a query, a view, a table without one, or a SQLite that is too old to tell."""
    can_tell = isinstance(rows, sa.TableClause) and IS_RECENT
    if can_tell and connection.scalar(_HAS_ROWID, {"name": rows.description}):
        return sa.literal_column("_rowid_")
    return None


def rowid_range(connection: sa.Connection, table: sa.FromClause, rowid: Expression) -> range:
    # Apart, each takes one step down the table's tree.
    ends = (sa.select(end(rowid)).select_from(table) for end in (sa.func.min, sa.func.max))
    low, high = (connection.scalar(end) or 0 for end in ends)
    return range(low, high + 1)


def _file(address: sa.URL) -> Path:
    name = address.database or ""
    path = Path(unquote(name.removeprefix("file:")) if name.startswith("file:") else name)
    if not path.is_file():
        raise InputError(f"source.url: there is no SQLite file at {path.absolute()}.")
    return path.absolute()
