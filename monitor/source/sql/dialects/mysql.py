"""MySQL and MariaDB."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.domain.sample import SEED
from monitor.source.sql.dialects.base import CONNECT_SECONDS, Dialect, Interrupt, spelt_boolean
from monitor.source.sql.mysql_tls import apply_mode, respelt
from monitor.source.sql.plans import explain
from monitor.source.sql.terms import Expression, Kind, constant, doubles

_TYPE_CODES = {
    **dict.fromkeys((1, 2, 3, 8, 9), Kind.INTEGER),
    **dict.fromkeys((0, 5, 246), Kind.NUMBER),
    4: Kind.SINGLE,
    7: Kind.INSTANT,
    10: Kind.DATE,
    12: Kind.LOCAL_TIME,
}
_TINYINT_AND_BIT = (1, 16)
_ACCESS_DENIED = 1045
# Exhausted resources, shutdown, locks, a killed query and timeouts.
_PASSING_CODES = {1021, 1037, 1040, 1041, 1053, 1114, 1205, 1213, 1317, 1927, 1969, 3024}
# Too many connections: to the server, for any one user, and for this user.
_FULL_CODES = (1040, 1203, 1226)


class MySQL(Dialect):
    schemes = ("mysql", "mariadb")
    extras: ClassVar[dict[str, str]] = {"mysql+pymysql": "mysql"}
    has_indexes = True
    has_invalid_dates = True
    schemas_are_databases = True

    def address(self, url: sa.URL) -> sa.URL:
        is_mysqldb = url.drivername.lower().endswith("+mysqldb")
        return respelt(url).set(drivername="mysql+mysqldb" if is_mysqldb else "mysql+pymysql")

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        # PyMySQL's connect_timeout does not cover the greeting. `prepare` lifts this one.
        if address.get_driver_name() == "pymysql" and "read_timeout" not in address.query:
            options["connect_args"] = {"read_timeout": CONNECT_SECONDS}
        engine = super().engine(address, **options)
        sa.event.listen(engine, "connect", _start_session)
        if engine.driver == "pymysql":
            sa.event.listen(engine, "do_connect", _log_in)
        return engine

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        limits = dict.fromkeys(("net_write_timeout", "wait_timeout"), seconds)
        if getattr(connection.dialect, "is_mariadb", False):
            limits["max_statement_time"] = seconds
            if (connection.dialect.server_version_info or ()) >= (10, 3):
                limits["idle_transaction_timeout"] = seconds
                limits["idle_readonly_transaction_timeout"] = seconds
        else:
            limits["max_execution_time"] = seconds * 1000
        connection.exec_driver_sql("SET " + ", ".join(f"{k} = {v}" for k, v in limits.items()))
        driver: Any = connection.connection.driver_connection
        if getattr(driver, "_read_timeout", None) == CONNECT_SECONDS:
            driver._read_timeout = seconds

        def kill_query() -> None:
            with connection.engine.connect() as other:
                other.exec_driver_sql(f"KILL QUERY {driver.thread_id():d}")

        return kill_query

    def descriptor(self, driver: Any) -> int | None:
        return driver._sock.fileno() if hasattr(driver, "_sock") else super().descriptor(driver)

    def abandon(self, cursor: Any) -> None:
        result = getattr(cursor, "_result", None)
        try:
            cursor.close()
        finally:
            # PyMySQL would try for the rest again when it is collected, and print a traceback.
            if result and hasattr(result, "unbuffered_active"):
                result.unbuffered_active = False

    def is_full(self, cause: BaseException) -> bool:
        return bool(cause.args) and cause.args[0] in _FULL_CODES

    def is_input_fault(self, cause: BaseException, connecting: bool) -> bool:
        if not (cause.args and isinstance(code := cause.args[0], int)):
            return super().is_input_fault(cause, connecting)
        client_fault = code == 0 or 2000 <= code < 3000
        return not (connecting or client_fault or code in _PASSING_CODES)

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        return [_kind(code, width) for _, code, _, width, *_ in description]

    def key(self, column: Expression, kind: Kind) -> Expression:
        return spelt_boolean(column) if kind is Kind.BOOLEAN else column

    def exact_key(self, column: Expression, kind: Kind) -> Expression:
        if kind is not Kind.OTHER:
            return self.key(column, kind)
        # The usual collations would group `us` with `US`.
        text = sa.cast(as_utf8(column), sa.BINARY)
        # Bytes, such as a packed UUID, do not survive a cast to text.
        is_bytes = sa.func.charset(column) == sa.literal_column("'binary'")
        return sa.case((is_bytes, sa.cast(column, sa.BINARY)), else_=text)

    def number(self, column: Expression, kind: Kind) -> Expression:
        # Only six digits of a FLOAT are printed, which would tie scores that differ.
        return self.double(column) if kind is Kind.SINGLE else column

    def double(self, column: Expression) -> Expression:
        # There has long been no cast to a double, but arithmetic gives one.
        return column + constant(0.0)

    def planned_rows(self, connection: sa.Connection, rows: sa.Select[Any]) -> float:
        # Only for a range of one index does the server look at the data.
        step = index_step(connection, rows)
        return float(step["rows"]) if step and step["type"] == "range" else 0

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        return rows.where(sa.func.rand(constant(SEED)) < rate)

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        return sa.func.interval(score, sa.literal_column(doubles(edges)))

    def instant(self, at: datetime) -> Expression:
        # It takes no offset, and reads a TIMESTAMP in the session's zone, which is UTC.
        return sa.literal(at.replace(tzinfo=None))

    def indexed_columns(self, connection: sa.Connection, table: sa.TableClause) -> dict[str, Any]:
        # SQLAlchemy leaves out the parts that are expressions, and whether an index is in use.
        name = connection.dialect.identifier_preparer.format_table(table)
        parts = connection.exec_driver_sql(f"SHOW INDEX FROM {name}").mappings()
        return {
            part["Key_name"]: part["Column_name"] if _serves_ranges(part) else None
            for part in parts
            if part["Seq_in_index"] == 1
        }


def as_utf8(value: Expression) -> Expression:
    # It is slow to import, and other databases do not need it.
    from sqlalchemy.dialects.mysql import CHAR

    return sa.cast(value, CHAR(charset="utf8mb4"))


def index_step(connection: sa.Connection, statement: sa.Select[Any]) -> Mapping[Any, Any] | None:
    """The plan's one step, if it reads an index alone, in that index's order."""
    if len(steps := explain(connection, "EXPLAIN", statement)) != 1:
        return None
    notes = (steps[0]["Extra"] or "").split("; ")
    return steps[0] if "Using index" in notes and "Using filesort" not in notes else None


def _serves_ranges(part: sa.RowMapping) -> bool:
    is_off = part.get("Visible") == "NO" or part.get("Ignored") == "YES"
    is_ordered = part["Index_type"] not in ("HASH", "FULLTEXT", "SPATIAL")
    return is_ordered and not is_off and part["Comment"] != "disabled"


def _log_in(dialect: Any, _: object, arguments: Any, options: dict[str, Any]) -> Any:
    """The server compares a password's bytes, which PyMySQL by itself would take from Latin-1."""
    options = apply_mode(options)
    password = options.get("password") or ""
    try:
        return dialect.connect(*arguments, **options | {"password": password.encode()})
    except dialect.loaded_dbapi.OperationalError as error:
        # An account that was made through a Latin-1 client does need those bytes.
        if error.args[0] == _ACCESS_DENIED and "\x7f" < max(password, default="") <= "\xff":
            return dialect.connect(*arguments, **options)
        raise


def _start_session(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        cursor.execute("SET time_zone = '+00:00'")


def _kind(code: int, width: int) -> Kind:
    if code in _TINYINT_AND_BIT and width == 1:
        return Kind.BOOLEAN
    return _TYPE_CODES.get(code, Kind.OTHER)
