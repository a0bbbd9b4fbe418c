"""What the reader needs of a database that can concatenate a column."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sa

from monitor.source.sql.concatenated.columns import NUL, Column, Concatenated
from monitor.source.sql.concatenated.pieces import cut_by_time, time_after, time_range
from monitor.source.sql.scan import Scan
from monitor.source.sql.terms import Expression

FEWEST_ROWS = 20_000
"""Fewer are streamed in less time than it takes to prepare."""
GLANCE_ROWS = 100


class Writer(ABC):
    """Writes the columns of `rows` as tokens, for one read."""

    separators: tuple[bytes, ...] = (NUL,)
    """For text, to be tried in turn."""

    def __init__(self, scan: Scan, rows: sa.Select[Any]) -> None:
        self.scan, self.rows = scan, rows
        self.values: list[Expression] = [sa.column(each.name) for each in rows.selected_columns]
        self.is_plain = False
        """Whether a value is cheap, and the same, each time that a token refers to it."""

    def select(self, rows: Expression, *columns: Expression) -> sa.Select[Any]:
        """Columns made of `values`, for the rows that meet the condition."""
        inner = self.rows.where(rows)
        # A limit keeps the database from merging the two queries.
        inner = inner if self.is_plain else inner.limit(2**62)
        return sa.select(*columns).select_from(inner.subquery("piece"))

    def pieces(self) -> list[Expression]:
        """Conditions that share out the window's rows. Empty if they had better be streamed."""
        scan, bounds = self.scan, time_range(self.scan)
        if not bounds or not self.reads_index_alone(
            enough := time_after(scan, FEWEST_ROWS, *bounds)
        ):
            return []
        if scan.connection.scalar(enough) is None or not (rows := self.prepare(scan.in_window)):
            return []
        return cut_by_time(scan, rows, *bounds)

    def within_memory(self, rows: int) -> int:
        """A piece's text is several times the size of its arrays."""
        return min(rows, max(self.scan.most_rows // 16, FEWEST_ROWS))

    @abstractmethod
    def reads_index_alone(self, statement: sa.Select[Any]) -> bool:
        """Whether it needs only one range of one index, in that index's order."""

    @abstractmethod
    def prepare(self, at_hand: Expression) -> int:
        """How many rows make a piece, by a glance at those `at_hand`. 0 if it cannot take them."""

    @abstractmethod
    def snapshot(self, pieces: int) -> AbstractContextManager[list[sa.Connection]]:
        """Connections on which every statement sees the same rows."""

    @abstractmethod
    def key(self, position: int) -> Column:
        """Its tokens are text with the same name as the value."""

    @abstractmethod
    def double(self, position: int) -> Column:
        """Its tokens are those of `double_spellings`."""

    @abstractmethod
    def integer(self, position: int) -> Column:
        """Its tokens are the values themselves."""

    @abstractmethod
    def fetch(
        self,
        connection: sa.Connection,
        columns: Sequence[Column],
        rows: Expression,
        separator: bytes,
    ) -> tuple[int, list[Concatenated]]:
        """How many rows meet the condition, and their columns. May raise `Garbled`."""
