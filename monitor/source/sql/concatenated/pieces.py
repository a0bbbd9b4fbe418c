"""Cuts a window's rows into pieces that the database finds without reading any row twice."""

from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from monitor.source.sql.scan import Scan
from monitor.source.sql.terms import Expression


def time_range(scan: Scan) -> tuple[Expression, Expression] | None:
    """The window's two bounds, if its rows lie in one range of the time column."""
    ranges, time = scan.timeline.ranges(scan.window.start, scan.window.end), scan.timeline.column
    return (time >= ranges[0][0], time < ranges[0][1]) if len(ranges) == 1 else None


def time_after(scan: Scan, rows: int, *bounds: Expression) -> sa.Select[Any]:
    """The time that follows so many rows."""
    time = scan.timeline.column
    return scan.relation.select(time).where(*bounds).order_by(time).limit(1).offset(rows)


def cut_by_time(scan: Scan, rows: int, lower: Expression, upper: Expression) -> list[Expression]:
    """Pieces of at most so many rows, unless more share one time. Empty if it cannot be cut."""
    time, pieces, edges = scan.timeline.column, list[Expression](), list[Any]()
    while (edge := scan.connection.scalar(time_after(scan, rows, lower, upper))) is not None:
        repeats = edges[-2:].count(edge)
        # A FLOAT may come back too short to pass itself, and a date such as 2026-01-00 as text.
        if repeats > 1 or (scan.timeline.exact and isinstance(edge, str)):
            return []
        pieces.append(lower & (time <= edge if repeats else time < edge))
        lower = time > edge if repeats else time >= edge
        edges.append(edge)
        if len(pieces) == scan.most_rows // rows + 1:
            scan.count_and_check_size(scan.connection)
    return [*pieces, lower & upper]


def cut_at(scan: Scan, column: Expression, edges: range) -> list[Expression]:
    """The outer pieces are open, so that they hold any row that has come since."""
    inner = [(column >= low) & (column < high) for low, high in pairwise(edges)]
    pieces = [column < edges[0], *inner, column >= edges[-1]]
    return [piece & scan.in_window for piece in pieces]
