"""What every SQL reader is given: one window of one source, and where its rows go."""

from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa
from pydantic import ByteSize

from monitor.domain.windows import Window
from monitor.errors import InputError
from monitor.source.collector import Collector
from monitor.source.projection import Projection
from monitor.source.sql.relation import Relation
from monitor.source.sql.session import Session
from monitor.source.sql.terms import Expression, Kind
from monitor.source.sql.timeline import TimeColumn

# Each number is held once, and the kernel needs about two more copies of it.
_BYTES_A_NUMBER = 3 * 8
_BYTES_AN_ID_HASH = 8
_BYTES_A_TEXT_ID = 100


@dataclass(frozen=True)
class Scan:
    session: Session
    connection: sa.Connection
    relation: Relation
    projection: Projection
    timeline: TimeColumn
    window: Window
    memory_limit: ByteSize
    collector: Collector

    @property
    def in_window(self) -> Expression:
        return self.timeline.between(self.window.start, self.window.end)

    @property
    def keys(self) -> list[Expression]:
        names = enumerate(self.projection.keys)
        return [self.relation.key(name).label(f"key_{position}") for position, name in names]

    @cached_property
    def _bytes_a_row(self) -> int:
        projection = self.projection
        size = _BYTES_A_NUMBER * (
            len(projection.numbers) + bool(projection.classes) + projection.keep_days
        )
        if projection.id:
            size += _BYTES_AN_ID_HASH
            if projection.keep_ids:
                whole = self.relation.kinds[projection.id] is Kind.INTEGER
                size += _BYTES_A_NUMBER if whole else _BYTES_A_TEXT_ID
        return size

    @property
    def most_rows(self) -> int:
        """The most rows that fit in the memory limit."""
        return self.memory_limit // self._bytes_a_row

    def make_room(self, rows: int) -> None:
        """For so many rows in all. It waits while other reads have the memory."""
        self._check_size(rows)
        self.session.claim_memory(rows * self._bytes_a_row)

    def _check_size(self, rows: int) -> None:
        if rows > self.most_rows:
            raise InputError(
                f"The window from {self.timeline.calendar.local(self.window.start).date()} has "
                f"more than the {self.most_rows:,} rows that fit in source.memory_limit "
                f"({self.memory_limit.human_readable(decimal=True)}). Set source.mode: pushdown "
                "to have the database count them into bins, or raise the limit."
            )

    def count_and_check_size(self, connection: sa.Connection) -> None:
        """Refuses a window that is too large, without moving its rows."""
        inside = self.timeline.surely_within(self.window)
        self._check_size(self.relation.count_up_to(connection, self.most_rows + 1, inside))
