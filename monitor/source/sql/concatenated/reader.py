"""Reads a window in pieces, each of which the database concatenates column by column.

The pieces come from one snapshot. One that comes back garbled is streamed instead.
"""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.exc import DBAPIError

from monitor.source.projection import Arrays, take
from monitor.source.sql.concatenated.columns import (
    ODD_INTEGER,
    Column,
    Concatenated,
    Garbled,
    doubles_from,
    odd_rows,
)
from monitor.source.sql.concatenated.mysql import MySQLWriter
from monitor.source.sql.concatenated.sqlite import SQLiteWriter
from monitor.source.sql.concatenated.writer import Writer
from monitor.source.sql.dialects.mysql import MySQL
from monitor.source.sql.dialects.sqlite import SQLite
from monitor.source.sql.scan import Scan
from monitor.source.sql.streamed import (
    Rows,
    collect,
    convert,
    inside_days,
    read_streamed,
    row_columns,
    size_check,
)
from monitor.source.sql.terms import Expression, Kind, constant
from monitor.source.values import widen
from monitor.threads import in_background

_WRITERS: dict[type, type[Writer]] = {SQLite: SQLiteWriter, MySQL: MySQLWriter}


class _Piece(NamedTuple):
    keys: Rows
    arrays: Arrays
    """With each row's position in `keys`, as `codes`."""
    doubtful: NDArray[np.intp] = np.empty(0, np.intp)
    """The rows that the database could not place in the window."""
    times: Sequence[Any] = ()


def can_concatenate(scan: Scan) -> bool:
    return type(scan.relation.dialect) in _WRITERS


def read_concatenated(scan: Scan) -> None:
    """Streams the rows if they are few, or cannot be cut into pieces cheaply."""
    writer = _WRITERS[type(scan.relation.dialect)](scan, scan.relation.select(*row_columns(scan)))
    try:
        pieces = writer.pieces()
    except DBAPIError as error:
        # A proxy or a relative of MySQL may lack a function or a setting.
        if not scan.relation.dialect.is_input_fault(error.orig or error, connecting=False):
            raise
        pieces = []
    if not pieces:
        read_streamed(scan)
        return
    near = scan.timeline.sieve(scan.window)[0]
    with (
        writer.snapshot(len(pieces)) as connections,
        closing(_Read(writer).chunks([piece & near for piece in pieces], connections)) as chunks,
    ):
        collect(scan.collector, len(scan.projection.keys), chunks)


class _Read:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._scan = writer, writer.scan
        self._check_size = size_check(writer.scan)
        self._columns = _columns(writer)
        self._separators = writer.separators
        self._lead = 0
        """Whole pieces less garbled ones. Once it is negative, trying is a waste."""

    def chunks(
        self, pieces: list[Expression], connections: list[sa.Connection]
    ) -> Generator[tuple[Rows, Arrays]]:
        """In the pieces' order, so that the same rows always give the same sums."""
        running: deque[tuple[Future[_Piece | None], sa.Connection, Expression]] = deque()
        try:
            for piece, connection in zip(pieces, cycle(connections)):
                if len(running) == len(connections):
                    yield from self._finish(*running.popleft())
                fetched = in_background("source", partial(self._fetch, connection, piece))
                running.append((fetched, connection, piece))
            while running:
                yield from self._finish(*running.popleft())
        finally:
            # A connection must not be closed while another thread uses it.
            wait([fetched for fetched, _, _ in running])

    def _fetch(self, connection: sa.Connection, piece: Expression) -> _Piece | None:
        for separator in self._separators if self._lead >= 0 else ():
            with suppress(Garbled):
                rows, columns = self._writer.fetch(connection, self._columns, piece, separator)
                return _parse(self._scan, rows, columns)
            self._separators = self._separators[-1:]
        return None

    def _finish(
        self, fetched: Future[_Piece | None], connection: sa.Connection, condition: Expression
    ) -> Iterator[tuple[Rows, Arrays]]:
        scan = self._scan
        if (piece := fetched.result()) is None:
            self._lead -= 1
            with scan.session.stream(connection, self._writer.rows.where(condition)) as chunks:
                yield from convert(scan, chunks, self._check_size)
            return
        self._lead += 1
        keys, arrays = _inside(scan, piece)
        if keys:
            self._check_size(len(arrays["codes"]))
            if scan.projection.id:
                keeps_ids = scan.projection.keep_ids
                scan.collector.add_ids(arrays["ids"] if keeps_ids else arrays.pop("ids"))
            yield keys, arrays


def _columns(writer: Writer) -> list[Column]:
    """In the order of `row_columns`."""
    projection = writer.scan.projection
    makers = [writer.key] * len(projection.keys) + [writer.double] * len(projection.numbers)
    makers += [writer.integer] * bool(projection.id)
    columns = [make(position) for position, make in enumerate(makers)]
    last = writer.values[-1]
    if not writer.scan.timeline.exact:
        columns.append(Column(last))
    elif projection.keep_days:
        columns.append(Column(last, [(constant(1), last)]))
    return columns


def _parse(scan: Scan, rows: int, columns: Sequence[Concatenated]) -> _Piece:
    if not rows:
        return _Piece([], {})
    # It needs pyarrow, which is slow to import.
    from monitor.source.sql.concatenated import tokens

    projection, column = scan.projection, iter(columns).__next__
    keys, codes = tokens.crossed([tokens.coded(column(), rows) for _ in projection.keys], rows)
    arrays: Arrays = {"codes": codes}
    for name, source in projection.numbers.items():
        numbers = doubles_from(tokens.integers(own := column(), rows), own.odd)
        arrays[name] = widen(numbers) if scan.relation.kinds[source] is Kind.SINGLE else numbers
    if projection.id:
        arrays["ids"] = tokens.ids(column(), rows)
    if not scan.timeline.exact and (times := column()).odd:
        is_doubtful = tokens.integers(times, rows) == ODD_INTEGER
        return _Piece(keys, arrays, odd_rows(is_doubtful, times.odd), times.odd)
    if scan.timeline.exact and projection.keep_days:
        arrays["days"] = tokens.integers(column(), rows).copy()
    return _Piece(keys, arrays)


def _inside(scan: Scan, piece: _Piece) -> tuple[Rows, Arrays]:
    """Without the rows outside the window, and the keys that only they have."""
    keys, arrays = piece.keys, piece.arrays
    if not piece.times:
        return keys, arrays
    inside, days = inside_days(scan, piece.times)
    if not inside.all():
        arrays = take(arrays, np.delete(np.arange(len(arrays[0])), piece.doubtful[~inside]))
        is_used = np.bincount(arrays["codes"], minlength=len(keys)) > 0
        keys = [keys[code] for code in np.flatnonzero(is_used).tolist()]
        arrays["codes"] = (is_used.cumsum() - 1)[arrays["codes"]]
    return keys, arrays | days
