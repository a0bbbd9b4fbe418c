"""SQLite concatenates without Python's lock, so two connections can work at once."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DataError, DBAPIError

from monitor.source.sql.concatenated.columns import (
    COMMA,
    NUL,
    ODD_TEXT,
    Column,
    Concatenated,
    Garbled,
    Spelling,
    byte_literal,
    double_spellings,
    is_own_token,
)
from monitor.source.sql.concatenated.pieces import cut_at
from monitor.source.sql.concatenated.writer import GLANCE_ROWS, Writer
from monitor.source.sql.dialects.sqlite import IS_RECENT, rowid_of, rowid_range
from monitor.source.sql.plans import explain
from monitor.source.sql.terms import Expression, constant

PIECE_ROWS = 100_000
MOST_BYTES = 64_000_000
"""Of one column in one piece, however many rows share a time."""
_MOST_PIECES = 2_000
_INDEX_RANGE = re.compile(
    r"SEARCH .* USING (COVERING INDEX|(INTEGER )?PRIMARY KEY) .*>\? AND .*<\?\)"
)


class SQLiteWriter(Writer):
    def pieces(self) -> list[Expression]:
        return super().pieces() or self._cut_by_rowid()

    def reads_index_alone(self, statement: sa.Select[Any]) -> bool:
        return bool(_INDEX_RANGE.fullmatch(self._steps(statement)))

    def prepare(self, at_hand: Expression) -> int:
        # Computing a column once, in a subquery, would cost more than streaming it.
        self.is_plain = not self._calls_anything()
        is_utf8 = self.scan.connection.exec_driver_sql("PRAGMA encoding").scalar() == "UTF-8"
        # An odd value goes to a Python function, which cannot take text that is not UTF-8.
        is_readable = is_utf8 and not self.scan.relation.dialect.lenient
        # Older ones end a concatenation at its first NUL.
        if not (IS_RECENT and is_readable and self.is_plain):
            return 0
        # Any separator but its default doubles the work.
        if not any(COMMA in (key or b"") for row in self._glance(at_hand) for key in row):
            self.separators = (COMMA, NUL)
        return self.within_memory(PIECE_ROWS)

    @contextmanager
    def snapshot(self, pieces: int) -> Iterator[list[sa.Connection]]:
        first, second = self.scan.connection, None
        with ExitStack() as stack:
            if pieces > 1:
                with suppress(DBAPIError):
                    other = stack.enter_context(self.scan.session.connect())
                    # A writer that waits for the first connection shuts out any new reader.
                    other.exec_driver_sql("PRAGMA busy_timeout = 0")
                    before, second = _data_version(other), other
            stack.callback(first.rollback)
            _begin(first)
            connections = [first]
            with suppress(DBAPIError):
                # If nothing was committed from before the first began until now, both see the same.
                if second and _begin(second) == before and _driver(first).is_still_in_place():
                    connections.append(second)
            yield connections

    def key(self, position: int) -> Column:
        value = _bare(self.values[position])
        below_marks: Expression = sa.literal_column(f"CAST(x'{ODD_TEXT[0] - 1:x}' AS TEXT)")
        is_text = value.collate("BINARY").between(sa.literal_column("''"), below_marks)
        # Up to there, a whole REAL is named as the integer is.
        is_whole = value == value % constant(2**53)
        commonest_label: Spelling = (value == constant(0), sa.literal_column("'0'"))
        spellings = [(is_text, value), commonest_label, (is_whole, sa.cast(value, sa.Integer))]
        return Column(value, spellings, is_text=True)

    def double(self, position: int) -> Column:
        value = _bare(self.values[position])
        return Column(value, double_spellings(value, sa.Integer))

    def integer(self, position: int) -> Column:
        value = _bare(self.values[position])
        is_integer = sa.func.typeof(value) == sa.literal_column("'integer'")
        return Column(value, [(is_integer & is_own_token(value), value)])

    def fetch(
        self,
        connection: sa.Connection,
        columns: Sequence[Column],
        rows: Expression,
        separator: bytes,
    ) -> tuple[int, list[Concatenated]]:
        driver, odd, texts = _driver(connection), [list[Any]() for _ in columns], []
        separators = [separator if column.is_text else COMMA for column in columns]
        for position, column in enumerate(columns):
            driver.create_function(name := f"rocwatch_odd_{position}", 1, odd[position].append)
            token = column.token(getattr(sa.func, name)(column.value))
            between = [] if separators[position] == COMMA else [byte_literal(separator)]
            text = sa.func.group_concat(token, *between)
            texts.append(sa.cast(text, sa.LargeBinary))
        statement = self.select(rows, sa.func.count(), *texts)
        longest = driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
        try:
            row: Sequence[Any] = connection.execute(statement).one()
        except DataError:
            raise Garbled from None
        finally:
            driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        return row[0], [*map(Concatenated, (text or b"" for text in row[1:]), separators, odd)]

    def _cut_by_rowid(self) -> list[Expression]:
        """For a table that has to be read from end to end anyway."""
        scan, connection = self.scan, self.scan.connection
        steps = self._steps(self.rows.where(scan.in_window))
        is_scanned = re.fullmatch("SCAN (?!.* USING ).*", steps)
        if not is_scanned or (rowid := rowid_of(connection, scan.relation.rows)) is None:
            return []
        rowids = rowid_range(connection, scan.relation.rows, rowid)
        if not rowids[2 * PIECE_ROWS :] or not (rows := self.prepare(sa.true())):
            return []
        edges = rowids[rows::rows]
        return [] if edges[_MOST_PIECES:] else cut_at(scan, rowid, edges)

    def _calls_anything(self) -> bool:
        """Whether the columns that are read need a function or a subquery."""
        projection, relation = self.scan.projection, self.scan.relation
        names = [*projection.keys, *projection.numbers.values(), projection.time, projection.id]
        columns = relation.select(*map(relation.column, filter(None, names)))
        program = explain(self.scan.connection, "EXPLAIN", columns)
        return any(step["opcode"] in ("Function", "PureFunc", "Return") for step in program)

    def _glance(self, rows: Expression) -> Sequence[Sequence[Any]]:
        keys = [sa.cast(key, sa.LargeBinary) for key in self.scan.keys]
        glance = self.scan.relation.select(sa.null(), *keys).where(rows).limit(GLANCE_ROWS)
        return self.scan.connection.execute(glance).all()

    def _steps(self, statement: sa.Select[Any]) -> str:
        steps = explain(self.scan.connection, "EXPLAIN QUERY PLAN", statement)
        return "\n".join(step["detail"] for step in steps)


def _bare(value: Expression) -> Expression:
    """Without its column's affinity, which would compare text as a number, or the reverse."""
    return sa.UnaryExpression(value, operator=sa.sql.operators.custom_op("+", precedence=100))


def _begin(connection: sa.Connection) -> int:
    """A transaction sees the rows as of its first read."""
    connection.exec_driver_sql("BEGIN")
    return _data_version(connection)


def _data_version(connection: sa.Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA data_version").scalar_one())


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection
