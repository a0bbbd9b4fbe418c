"""MySQL and MariaDB."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.source.sql.dialects.base import Dialect, Interrupt, spelt_boolean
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


class MySQL(Dialect):
    schemes = ("mysql", "mariadb")
    extras: ClassVar[dict[str, str]] = {"mysql+pymysql": "mysql"}
    has_indexes = True
    has_invalid_dates = True
    schemas_are_databases = True

    def address(self, url: sa.URL) -> sa.URL:
        is_mysqldb = url.drivername.lower().endswith("+mysqldb")
        return url.set(drivername="mysql+mysqldb" if is_mysqldb else "mysql+pymysql")

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        engine = super().engine(address, **options)
        sa.event.listen(engine, "connect", _start_session)
        if engine.driver == "pymysql":
            sa.event.listen(engine, "do_connect", _log_in)
        return engine

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        connection.exec_driver_sql(f"SET net_write_timeout = {seconds}")
        connection.exec_driver_sql(
            f"SET max_statement_time = {seconds}"
            if getattr(connection.dialect, "is_mariadb", False)
            else f"SET max_execution_time = {seconds * 1000}"
        )
        driver: Any = connection.connection.driver_connection

        def kill_query() -> None:
            with connection.engine.connect() as other:
                other.exec_driver_sql(f"KILL QUERY {driver.thread_id():d}")

        return kill_query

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
        from sqlalchemy.dialects.mysql import CHAR

        # The usual collations would group `us` with `US`.
        return sa.cast(sa.cast(column, CHAR(charset="utf8mb4")), sa.BINARY)

    def number(self, column: Expression, kind: Kind) -> Expression:
        # Only six digits of a FLOAT are printed, which would tie scores that differ.
        return self.double(column) if kind is Kind.SINGLE else column

    def double(self, column: Expression) -> Expression:
        # There has long been no cast to a double, but arithmetic gives one.
        return column + constant(0.0)

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        return sa.func.interval(score, sa.literal_column(doubles(edges)))

    def instant(self, at: datetime) -> Expression:
        # It takes no offset, and reads a TIMESTAMP in the session's zone, which is UTC.
        return sa.literal(at.replace(tzinfo=None))


def _log_in(dialect: Any, _: object, arguments: Any, options: dict[str, Any]) -> Any:
    """The server compares a password's bytes, which PyMySQL by itself would take from Latin-1."""
    password = options.get("password") or ""
    if password.isascii():
        return None
    try:
        return dialect.connect(*arguments, **options | {"password": password.encode()})
    except dialect.loaded_dbapi.OperationalError as error:
        # An account that was made through a Latin-1 client does need those bytes.
        if error.args[0] == _ACCESS_DENIED and max(password) <= "\xff":
            return None
        raise


def _start_session(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        cursor.execute("SET time_zone = '+00:00'")


def _kind(code: int, width: int) -> Kind:
    if code in _TINYINT_AND_BIT and width == 1:
        return Kind.BOOLEAN
    return _TYPE_CODES.get(code, Kind.OTHER)
