"""ClickHouse, over HTTP. No setting is relied on, since an account may be unable to change any."""

import re
from base64 import b64encode
from collections.abc import Generator, Sequence
from datetime import UTC, date, datetime
from typing import Any, ClassVar

import numpy as np
import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.errors import InputError
from monitor.source.sql.dialects.base import CONNECT_SECONDS, Dialect, Interrupt
from monitor.source.sql.terms import Expression, Kind, constant

_DRIVER = "clickhousedb+rocwatch"
_NATIVE_PORTS = (9000, 9440)
_DRIVER_DEFAULTS = {
    "client_name": "rocwatch",
    "connect_timeout": CONNECT_SECONDS,
    "send_receive_timeout": CONNECT_SECONDS,
    # A session runs one query at a time, and lives on only one replica.
    "autogenerate_session_id": False,
}
_WRAPPERS = re.compile(r"(?:(?:Nullable|LowCardinality)\(|SimpleAggregateFunction\(\w+, )*")
_TYPE_NAMES = {
    Kind.BOOLEAN: r"Bool",
    Kind.INTEGER: r"U?Int(8|16|32|64)\b",
    Kind.SINGLE: r"Float32",
    Kind.NUMBER: r"Float64|Decimal|BFloat16",
    Kind.INSTANT: r"DateTime",
    Kind.DATE: r"Date",
}
# Every type of time can hold these. A bound outside a type's range would wrap or overflow, and a
# value at either end is what ClickHouse writes for a time that is missing or does not fit.
_EARLIEST, _LATEST = datetime(1970, 1, 2, tzinfo=UTC), datetime(2106, 1, 1, tzinfo=UTC)
_TOO_MANY_QUERIES = 202
# Limits on the groups of a query, on the length of an array, and on memory.
_TOO_LARGE_CODES = (158, 128, 241)
# Timeouts, quotas, resources, the network, replicas, a killed query, login, S3 and Keeper.
_PASSING_CODES = {3, 32, 159, 160, 173, 198, 201, 202, 203, 209, 210, 236, 241, 242, 243, 279}
_PASSING_CODES |= {369, 394, 439, 473, 499, 516, 519, 735, 745, 999, 1000}

sa.dialects.registry.register(
    "clickhousedb.rocwatch", "monitor.source.sql.clickhouse_driver", "Driver"
)


class ClickHouse(Dialect):
    schemes = ("clickhouse", "clickhousedb")
    extras: ClassVar[dict[str, str]] = {_DRIVER: "clickhouse"}
    schemas_are_databases = True
    returns_arrow = True
    lists_values = True
    aliases_hide_columns = True
    most_edges = 22_000

    def address(self, url: sa.URL) -> sa.URL:
        if url.port in _NATIVE_PORTS or url.drivername.lower().endswith(("+native", "+asynch")):
            raise InputError(
                "source.url names ClickHouse's native protocol, and rocwatch reads over HTTP. "
                "Write clickhouse://user:password@host:8123/database, or port 8443 for TLS."
            )
        # Other clients ask for TLS in these ways. To pass over one would expose the password.
        if url.drivername.lower().endswith("+https") or url.query.get("protocol") == "https":
            url = url.update_query_dict({"secure": "true"})
        return url.difference_update_query(["protocol"]).set(drivername=_DRIVER)

    def engine(self, address: sa.URL, **options: Any) -> sa.Engine:
        defaults = {k: v for k, v in _DRIVER_DEFAULTS.items() if k not in address.query}
        engine = super().engine(address, connect_args=defaults, **options)
        sa.event.listen(engine, "connect", _restrict)
        return engine

    def prepare(self, connection: sa.Connection, seconds: int) -> Interrupt:
        from urllib3 import Timeout

        driver: Any = connection.connection.driver_connection
        driver.client.timeout = Timeout(connect=CONNECT_SECONDS, read=seconds)
        own = driver.client.server_settings["max_execution_time"]
        if not own.readonly and not 0 < float(own.value) < seconds:
            driver.client.set_client_setting("max_execution_time", seconds)
        interrupt: Interrupt = driver.kill_queries
        return interrupt

    def is_full(self, cause: BaseException) -> bool:
        return _code(cause) == _TOO_MANY_QUERIES

    def is_input_fault(self, cause: BaseException, connecting: bool) -> bool:
        code = _code(cause)
        if code is None:
            return super().is_input_fault(cause, connecting)
        return not connecting and code not in _PASSING_CODES

    def lacks_memory(self, cause: BaseException) -> bool:
        return _code(cause) in _TOO_LARGE_CODES

    def kinds(
        self, connection: sa.Connection, query: sa.Select[Any], description: Sequence[Any]
    ) -> list[Kind]:
        return [_kind(str(column[1])) for column in description]

    def key(self, column: Expression, kind: Kind) -> Expression:
        # In Arrow, a Date, a DateTime and an Enum may each come as a bare number.
        if kind is Kind.DATE:
            return sa.func.toDate32(column)
        if kind is Kind.INSTANT:
            return sa.func.toDateTime64(column, constant(6), "UTC")
        if kind is Kind.SINGLE:
            return self.widened(column)
        if kind is Kind.OTHER:
            # A String holds any bytes, such as those of a hash.
            text = sa.func.toString(column)
            return sa.Function("if", sa.func.isValidUTF8(text), text, sa.func.hex(text))
        return column

    def grouping(self, column: Expression, kind: Kind) -> Expression:
        # Values are compared by their bytes, so a key need be spelt only once for its group.
        return column

    def listed(self, column: Expression) -> Expression:
        # groupArray leaves NULLs out.
        values = sa.func.groupArray(sa.func.assumeNotNull(column))
        restore: Expression = sa.literal_column("(value, is_null) -> if(is_null, NULL, value)")
        return sa.func.arrayMap(restore, values, sa.func.groupArray(sa.func.isNull(column)))

    def number(self, column: Expression, kind: Kind) -> Expression:
        if kind is Kind.OTHER:
            return self.key(column, kind)
        return self.double(column) if kind is Kind.NUMBER else column

    def double(self, column: Expression) -> Expression:
        return sa.func.toFloat64(column)

    def parsed(self, column: Expression) -> Expression:
        return sa.func.toFloat64OrNull(sa.func.trim(sa.func.toString(column)))

    def sampled(
        self, connection: sa.Connection, rows: sa.Select[Any], rate: Expression
    ) -> sa.Select[Any]:
        return rows.where(sa.func.rand() < rate * constant(2**32))

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        # As decimals, the edges would pass the 256 KiB that a query may have.
        packed = b64encode(np.append(-np.inf, edges).astype("<f8").tobytes()).decode()
        unpacked = f"reinterpretAsFloat64(substring(base64Decode('{packed}'), 8 * i + 1, 8))"
        places = f"range(toUInt32({len(edges) + 1}))"
        named = f"(SELECT arrayMap(i -> {unpacked}, {places})) AS rocwatch_edges"
        edge = sa.func.roundDown(score, sa.literal_column(named))
        known: list[Expression] = [sa.literal_column(each) for each in ("rocwatch_edges", places)]
        return sa.func.transform(edge, *known, constant(0))

    def instant(self, at: datetime) -> Expression:
        # Bare text would be read in the column's zone, or in the server's.
        at = min(max(at, _EARLIEST), _LATEST).astimezone(UTC)
        if at.microsecond:
            return sa.func.toDateTime64(f"{at:%Y-%m-%d %H:%M:%S.%f}", constant(6), "UTC")
        return sa.func.toDateTime(f"{at:%Y-%m-%d %H:%M:%S}", "UTC")

    def day(self, day: date) -> Expression:
        return sa.func.toDate(str(min(max(day, _EARLIEST.date()), _LATEST.date())))

    def arrow_batches(self, connection: sa.Connection, rows: sa.Select[Any]) -> Generator[Any]:
        query = rows.compile(connection, compile_kwargs={"render_postcompile": True})
        driver: Any = connection.connection.driver_connection
        yield from driver.arrow_batches(str(query), query.params)


def _restrict(driver: Any, _: object) -> None:
    """Forbids writes, and has a query past a limit fail rather than give part of its rows."""
    settings = driver.client.server_settings
    for name, setting in settings.items():
        if "overflow_mode" in name and setting.value != "throw":
            if setting.readonly:
                raise InputError(
                    f"source.url: this ClickHouse account has {name} = '{setting.value}', with "
                    "which a query may lose rows in silence. Set it to 'throw' in its profile."
                )
            driver.client.set_client_setting(name, "throw")
    if settings["readonly"].value == "0" and not settings["readonly"].readonly:
        # Unlike 1, this lets source.query have table functions and SETTINGS.
        driver.client.set_client_setting("readonly", 2)


def _kind(type_name: str) -> Kind:
    bare = _WRAPPERS.sub("", type_name, count=1)
    return next((kind for kind, name in _TYPE_NAMES.items() if re.match(name, bare)), Kind.OTHER)


def _code(cause: BaseException) -> int | None:
    found = re.search(r"\bcode:? (\d+)", str(cause), re.IGNORECASE)
    return int(found[1]) if found else None
