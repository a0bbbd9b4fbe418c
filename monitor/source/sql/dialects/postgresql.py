"""PostgreSQL, through psycopg."""

import sys
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.domain.sample import SEED
from monitor.source.sql.dialects.base import CONNECT_SECONDS, STOP_SECONDS, Dialect, Interrupt
from monitor.source.sql.terms import Expression, Kind, constant, doubles, named_kind

_DRIVER_DEFAULTS = {
    "application_name": "rocwatch",
    "connect_timeout": CONNECT_SECONDS,
    "keepalives_idle": 60,
    "client_encoding": "utf8",
    # Prepared statements break behind a transaction pooler.
    "prepare_threshold": None,
}
_FULL = ("too many connections", "too many clients", "connection slots are reserved")
# A number past a double's range, and bytes that are not UTF-8.
_ODD_VALUE_STATES = ("22003", "22021")
# A database in SQL_ASCII holds any bytes, and gives them unchecked only in that encoding.
_UNCHECKED_ENCODING = (
    "CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END::name"
)


class PostgreSQL(Dialect):
    schemes = ("postgresql", "postgres", "cockroachdb")
    has_indexes = True
    # A cursor's query never runs in parallel.
    streams_aggregates = False

    def address(self, url: sa.URL) -> sa.URL:
        return url.set(drivername="postgresql+psycopg")

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        engine = super().engine(
            address,
            connect_args={k: v for k, v in _DRIVER_DEFAULTS.items() if k not in address.query},
            execution_options={"postgresql_readonly": True},
            isolation_level="REPEATABLE READ",
            use_native_hstore=False,
            **options,
        )
        _accept_lookalikes(engine.dialect)
        return engine

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        # A read is idle while it sorts rows or waits for its other half, so its own timeout
        # replaces the server's. These also end the transaction if the network has frozen.
        limits = ["statement_timeout", "idle_in_transaction_session_timeout"]
        if (connection.dialect.server_version_info or ()) >= (12,):
            limits.append("tcp_user_timeout")
        settings = [f"{limit} = '{seconds}s'" for limit in limits]
        settings += ["TimeZone = 'UTC'", "DateStyle = 'ISO'", "extra_float_digits = 2"]
        connection.exec_driver_sql("; ".join(f"SET LOCAL {each}" for each in settings))
        driver: Any = connection.connection.driver_connection
        return lambda: driver.cancel_safe(timeout=STOP_SECONDS)

    def is_full(self, cause: BaseException) -> bool:
        # libpq gives no SQLSTATE for a refused connection.
        return any(words in str(cause) for words in _FULL)

    def is_odd_value(self, cause: BaseException) -> bool:
        return getattr(cause, "sqlstate", None) in _ODD_VALUE_STATES

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        return [named_kind(column.type_display) for column in description]

    def key(self, column: Expression, kind: Kind) -> Expression:
        if kind in (Kind.PADDED, Kind.OTHER):
            return _bytes(column) if self.lenient else sa.cast(column, sa.Text).collate("C")
        if kind is Kind.SINGLE:
            # By way of text, 0.1 stays 0.1 in the binary protocol too.
            return sa.cast(sa.cast(column, sa.Text), sa.Double)
        return column

    def number(self, column: Expression, kind: Kind) -> Expression:
        return _bytes(column) if self.lenient and kind in (Kind.PADDED, Kind.OTHER) else column

    def double(self, column: Expression) -> Expression:
        if not self.lenient:
            return super().double(column)
        size = sa.func.abs(sa.cast(column, sa.Numeric))
        is_vast = (size > constant(sys.float_info.max)) & (size != sa.literal_column("'NaN'"))
        return sa.case(
            (is_vast, sa.literal_column("'Infinity'::float8")),
            (size < constant(sys.float_info.min), constant(0)),
            else_=super().double(column),
        )

    def planned_rows(self, connection: sa.Connection, rows: sa.Select[Any]) -> float:
        return float(plan_of(connection, rows)["Plan Rows"])

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        # The same rows are drawn only if they come in the same order.
        connection.exec_driver_sql(
            "SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL synchronize_seqscans = off; "
            f"SET LOCAL jit = off; SELECT setseed(0.{SEED})"
        )
        drawn = rows.where(sa.func.random() < rate)
        (table,) = rows.get_final_froms()
        if not isinstance(rate, sa.ColumnClause) or table_pages(connection, table) is None:
            return drawn
        # This passes over a row without unpacking it, but it uses no index.
        thinned = table.tablesample(sa.func.bernoulli(constant(100) * rate), seed=constant(0))
        skipping = sa.select(*rows.selected_columns).select_from(thinned)
        skipping = skipping.where(sa.true() if rows.whereclause is None else rows.whereclause)
        return min(drawn, skipping, key=lambda each: plan_of(connection, each)["Total Cost"])

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        return sa.func.width_bucket(score, sa.literal_column(f"'{{{doubles(edges)}}}'::float8[]"))

    def can_pack(self, connection: sa.Connection) -> bool:
        return not self.lenient and (connection.dialect.server_version_info or ()) >= (12,)

    def is_range_index(self, options: dict[str, Any]) -> bool:
        is_useless = options.get("postgresql_invalid") or options.get("postgresql_using") == "hash"
        return super().is_range_index(options) and not is_useless

    def create_index(self, connection: sa.Connection, table: sa.TableClause) -> str:
        # A plain CREATE INDEX would block writers, but partitioned tables have no other.
        is_plain = table_pages(connection, table) is not None
        return "CREATE INDEX CONCURRENTLY" if is_plain else "CREATE INDEX"


def _accept_lookalikes(dialect: Any) -> None:
    """A server that only speaks the protocol, such as CockroachDB, is read as an unknown one."""
    read_version = dialect._get_server_version_info

    def version(connection: Any) -> Any:
        try:
            return read_version(connection)
        except AssertionError:
            dialect.name = "PostgreSQL-compatible"
            return divmod(connection.connection.driver_connection.info.server_version, 10_000)

    dialect._get_server_version_info = version


def plan_of(connection: sa.Connection, rows: sa.Select[Any]) -> Any:
    query = rows.compile(connection)
    plans = connection.exec_driver_sql(f"EXPLAIN (FORMAT JSON) {query}", query.params)
    return plans.scalar_one()[0]["Plan"]


def table_pages(connection: sa.Connection, rows: sa.FromClause) -> int | None:
    """The size in pages of a table that holds its own rows. None for anything else."""
    if not isinstance(rows, sa.TableClause):
        return None
    size = sa.text(
        "SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class "
        "WHERE oid = to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:name))) "
        "AND relkind IN ('r', 'm') AND NOT relhassubclass"
    )
    pages: int | None = connection.scalar(size, {"schema": rows.schema, "name": rows.name})
    return pages


def _bytes(column: Expression) -> Expression:
    return sa.func.convert_to(sa.cast(column, sa.Text), sa.literal_column(_UNCHECKED_ENCODING))
