"""What the warehouses share. Their SQL keeps to the plainest forms, as no test can run it there."""

from collections.abc import Mapping
from datetime import date, datetime
from math import ceil
from typing import ClassVar

import sqlalchemy as sa

from monitor.domain.batch import Floats
from monitor.source.sql.dialects.base import Dialect
from monitor.source.sql.terms import Expression, Kind, constant

# SQL Server nests CASE ten deep at most. This takes four levels, and leaves the rest.
_BRANCHES = 8


class Warehouse(Dialect):
    most_edges: ClassVar[int] = 3_000
    time_types: ClassVar[tuple[str, str]]
    """Its types of an instant, and of a time with no zone."""
    type_kinds: ClassVar[Mapping[str, Kind]] = {}
    """By its own name for a type, in lower case and without a size."""

    def kind_named(self, type_name: str) -> Kind:
        return self.type_kinds.get(type_name.lower().partition("(")[0], Kind.OTHER)

    def key(self, column: Expression, kind: Kind) -> Expression:
        if kind is Kind.SINGLE:
            return self.widened(column)
        return super().key(column, kind)

    def number(self, column: Expression, kind: Kind) -> Expression:
        # A decimal would come as a Python object for each row.
        return self.double(column) if kind is Kind.NUMBER else column

    def bucket(self, connection: sa.Connection, score: Expression, edges: Floats) -> Expression:
        return _search(score, edges.tolist(), 0)

    def instant(self, at: datetime) -> Expression:
        return _typed(at.isoformat(" "), self.time_types[0])

    def local_time(self, at: datetime) -> Expression:
        return _typed(at.isoformat(" "), self.time_types[1])

    def day(self, day: date) -> Expression:
        return _typed(day.isoformat(), "DATE")


def _typed(text: str, type_name: str) -> Expression:
    """A constant, so that no driver guesses its type and partitions can be skipped by it."""
    return sa.literal_column(f"CAST('{text}' AS {type_name})")


def _search(score: Expression, edges: list[float], below: int) -> Expression:
    """A tree of comparisons. `below` edges lie under all of these."""
    if not edges:
        return constant(below)
    step = ceil((len(edges) + 1) / _BRANCHES)
    *firsts, last = range(0, len(edges) + 1, step)
    branches = [
        (
            score < constant(edges[at + step - 1]),
            _search(score, edges[at : at + step - 1], below + at),
        )
        for at in firsts
    ]
    return sa.case(*branches, else_=_search(score, edges[last:], below + last))
