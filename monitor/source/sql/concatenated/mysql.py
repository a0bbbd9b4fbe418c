"""MySQL and MariaDB cut a concatenation short in silence, so each one's length is checked."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from monitor.source.sql.concatenated.columns import (
    NUL,
    Column,
    Concatenated,
    Garbled,
    double_spellings,
    is_own_token,
)
from monitor.source.sql.concatenated.writer import GLANCE_ROWS, Writer
from monitor.source.sql.dialects.mysql import as_utf8, index_step
from monitor.source.sql.terms import Expression, constant

MOST_BYTES = 2**24
"""Of one column in one piece."""
_BYTES_AN_INTEGER = 21
_DOUBLE, _ALL_DIGITS = 5, 31
# What the driver makes of a value's text, by the code of its type.
_READERS: dict[int, Callable[[bytes], Any]] = {
    **dict.fromkeys((1, 2, 3, 8, 9), int),
    **dict.fromkeys((4, _DOUBLE), float),
    **dict.fromkeys((0, 246), lambda text: Decimal(text.decode())),
    **dict.fromkeys((15, 249, 250, 251, 252, 253, 254), bytes.decode),
}
_TABLES = sa.table(
    "tables", *map(sa.column, ("table_schema", "table_name", "engine")), schema="information_schema"
)
_OWN_SCHEMAS = ("mysql", "sys", "information_schema", "performance_schema")


class MySQLWriter(Writer):
    def reads_index_alone(self, statement: sa.Select[Any]) -> bool:
        step = index_step(self.scan.connection, statement)
        # A range that holds nearly every row is planned as the whole index.
        return bool(step and step["type"] in ("range", "index") and step["possible_keys"])

    def prepare(self, at_hand: Expression) -> int:
        scan, connection = self.scan, self.scan.connection
        glance = self.rows.where(at_hand).order_by(scan.timeline.column).limit(GLANCE_ROWS)
        with connection.execute(glance) as result:
            self._types: list[tuple[Any, Any]] = [
                (each[1], each[5]) for each in result.cursor.description
            ]
            texts = [value for row in result for value in row if isinstance(value, str)]
        charsets = (sa.func.charset(sa.func.min(value)) for value in self.values)
        self._charsets = connection.execute(self.select(sa.false(), *charsets)).one()
        if not all(map(self._is_readable, range(len(self.values)))) or not self._has_snapshots():
            return 0
        packet = connection.scalar(sa.text("SELECT @@max_allowed_packet"))
        connection.exec_driver_sql(f"SET group_concat_max_len = {min(MOST_BYTES, packet):d}")
        self._most_bytes: int = connection.scalar(sa.text("SELECT @@group_concat_max_len"))
        widest = max([_BYTES_AN_INTEGER, *(len(text.encode()) + 1 for text in texts)])
        return self.within_memory(int(0.8 * self._most_bytes / widest))

    @contextmanager
    def snapshot(self, pieces: int) -> Iterator[list[sa.Connection]]:
        connection = self.scan.connection
        connection.rollback()
        # The server's default may take a new snapshot for each statement.
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        connection.exec_driver_sql("START TRANSACTION READ ONLY")
        yield [connection]

    def key(self, position: int) -> Column:
        is_spelt = self._reader(position) in (int, bytes.decode)
        value = self.values[position]
        spellings = [(value.is_not(None), self._text(position))] if is_spelt else []
        return Column(value, spellings, is_text=True)

    def double(self, position: int) -> Column:
        value, (code, decimals) = self.values[position], self._types[position]
        # A DOUBLE(10, 2) stands for the digits that it is printed with.
        is_double = code == _DOUBLE and decimals >= _ALL_DIGITS
        return Column(value, double_spellings(value, sa.Integer) if is_double else [])

    def integer(self, position: int) -> Column:
        value = self.values[position]
        is_integer = self._reader(position) is int
        return Column(value, [(is_own_token(value), value + constant(0))] if is_integer else [])

    def fetch(
        self,
        connection: sa.Connection,
        columns: Sequence[Column],
        rows: Expression,
        separator: bytes,
    ) -> tuple[int, list[Concatenated]]:
        texts = [_concatenation(column.token()) for column in columns]
        texts += [self._odd(position, column) for position, column in enumerate(columns)]
        statement = self.select(rows, sa.func.count(), *texts)
        row: Sequence[Any] = connection.execute(statement).one()
        found = [text.encode() if isinstance(text, str) else text for text in row[1:]]
        if any(len(text or b"") >= self._most_bytes for text in found):
            raise Garbled
        odd = [[] if text is None else text.split(NUL) for text in found[len(columns) :]]
        return row[0], [
            Concatenated(found[at], NUL, [*map(self._reader(at), odd[at])])
            for at in range(len(columns))
        ]

    def _odd(self, position: int, column: Column) -> Expression:
        if column.is_text and column.spellings:
            return sa.null()
        is_spelt = sa.or_(sa.false(), *(condition for condition, _ in column.spellings))
        return _concatenation(sa.case((is_spelt, sa.null()), else_=self._text(position)))

    def _text(self, position: int) -> Expression:
        """As UTF-8, whatever the column's character set."""
        value = self.values[position]
        if self._reader(position) not in (int, bytes.decode):
            # A cast would leave MariaDB too little room for the longest doubles.
            return value
        if self._reader(position) is int:
            # This drops the zeros of ZEROFILL.
            value = value + constant(0)
        elif not self._charsets[position].startswith(("utf8", "binary")):
            value = as_utf8(value)
        return sa.cast(value, sa.BINARY)

    def _reader(self, position: int) -> Callable[[bytes], Any]:
        return _READERS[self._types[position][0]]

    def _is_readable(self, position: int) -> bool:
        reader = _READERS.get(self._types[position][0])
        # Bytes, such as a packed UUID, often hold the separator.
        return bool(reader) and (reader, self._charsets[position]) != (bytes.decode, "binary")

    def _has_snapshots(self) -> bool:
        """Only InnoDB has them. A view or query may read any table."""
        connection, table = self.scan.connection, self.scan.relation.rows
        engines = sa.select(_TABLES.c.engine)
        if isinstance(table, sa.TableClause):
            own = engines.where(
                _TABLES.c.table_schema == (table.schema or sa.func.database()),
                _TABLES.c.table_name == table.name,
            )
            if engine := connection.scalar(own):
                self.is_plain = True
                return bool(engine == "InnoDB")
        others = engines.where(
            _TABLES.c.table_schema.not_in(_OWN_SCHEMAS), _TABLES.c.engine != "InnoDB"
        )
        return connection.scalar(others.limit(1)) is None


def _concatenation(value: Expression) -> Expression:
    separator: Expression = sa.literal_column(f"0x{NUL.hex()}")
    return sa.func.group_concat(value.op("SEPARATOR", precedence=100)(separator))
