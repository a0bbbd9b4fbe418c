"""The fast reader for PostgreSQL: the server packs each group's numbers into one binary value.

No Python object is made for a row. The window is read in pieces, on two connections that share a
snapshot, so the pieces hold exactly the rows that one query would.
"""

import math
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.exc import DBAPIError

from monitor.source.layout import Arrays
from monitor.source.reading import Reading
from monitor.source.relation import Expression, Kind, table_pages
from monitor.source.values import NULL, ids_of, widen
from monitor.threads import in_background

# Bounds the memory that the server, and the driver's buffers, need for one piece.
_PIECE_ROWS = 5_000_000
_SMALL_TABLE_PAGES = 1_000
# Pieces are longer than any clock change, so that their local times stay in order.
_SHORTEST_PIECE = timedelta(hours=2)
_NUMERIC = (Kind.INTEGER, Kind.SINGLE, Kind.NUMBER)
_SINGLE_NULL = np.array([0x7FC0_0001], ">i4")
_NULL_ID = np.array([np.iinfo(np.int64).min], ">i8")
_SETTINGS = (
    # With the usual 4 MB, the groups would spill to disk or be sorted.
    "SET LOCAL work_mem = '256MB'; SET LOCAL enable_sort = off; SET LOCAL jit = off"
)


def can_pack(reading: Reading) -> bool:
    relation = reading.relation
    return (
        relation.dialect == "postgresql"
        and (reading.connection.dialect.server_version_info or ()) >= (12,)
        and reading.timeline.exact
        and all(relation.kinds[name] in _NUMERIC for name in reading.layout.numbers.values())
    )


def read_packed(reading: Reading) -> None:
    pieces = deque(_pieces(reading))
    lock = threading.Lock()
    total = 0

    def read_pieces(connection: sa.Connection) -> None:
        nonlocal total
        connection.exec_driver_sql(_SETTINGS)
        while True:
            with lock:
                if not pieces:
                    return
                piece = pieces.popleft()
            reading.session.check()
            # One row past the limit proves the refusal, and bounds the server's work.
            statement = _statement(reading, piece, reading.most_rows - total + 1)
            with closing(_binary_rows(connection, statement)) as rows:
                for row in rows:
                    with lock:
                        total += _add(reading, row)
                        reading.check_size(total)

    def assist(snapshot: str) -> None:
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(reading.session.connect())
                connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
                # Take the table locks before any piece. Otherwise a waiting ALTER TABLE could
                # hold this connection up, while itself held up by the first, which waits for this.
                connection.execute(_window_rows(reading).limit(0))
            except DBAPIError:
                # The role may be limited to one connection. The first then reads every piece.
                return
            started.set()
            read_pieces(connection)

    started = threading.Event()
    second: Future[None] | None = None
    if len(pieces) > 1:
        snapshot = reading.connection.scalar(sa.select(sa.func.pg_export_snapshot()))
        second = in_background("source", lambda: assist(snapshot))
    read_pieces(reading.connection)
    if second and started.is_set():
        second.result()


def _pieces(reading: Reading) -> list[Expression]:
    """Conditions that share the window's rows out, with no page of the table read twice."""
    pages = table_pages(reading.connection, reading.relation)
    if pages is not None and pages <= _SMALL_TABLE_PAGES:
        return [reading.in_window]
    plan = _plan(reading)
    if plan["Plan Rows"] > reading.most_rows / 2:
        reading.count_and_check_size(reading.connection)
    count = 2 * math.ceil(max(plan["Plan Rows"], 1) / (2 * _PIECE_ROWS))
    scan = plan["Plans"][0] if plan["Node Type"] == "Gather" else plan
    scans_pages = (reading.connection.dialect.server_version_info or ()) >= (14,)
    if pages and scans_pages and scan["Node Type"] == "Seq Scan":
        starts = [pages * piece // count for piece in range(count)]
        return [
            reading.in_window & sa.text(f"ctid >= '({low},0)' AND ctid < '({high},0)'")
            for low, high in pairwise([*starts, pages + 1])
        ]
    window = reading.window
    steps = window.length // _SHORTEST_PIECE
    starts = sorted({steps * piece // count for piece in range(count)})
    edges = [*(window.start + step * _SHORTEST_PIECE for step in starts), window.end]
    return [reading.timeline.between(*span) for span in pairwise(edges)]


def _window_rows(reading: Reading) -> sa.Select[Any]:
    return reading.relation.select(*reading.keys).where(reading.in_window)


def _plan(reading: Reading) -> Any:
    rows = _window_rows(reading).compile(reading.connection)
    plans = reading.connection.exec_driver_sql(f"EXPLAIN (FORMAT JSON) {rows}", rows.params)
    return plans.scalar_one()[0]["Plan"]


def _statement(reading: Reading, piece: Expression, most_rows: int) -> sa.Select[Any]:
    """A row for each key: the key, each packed number column, then the days and the ids."""
    layout, relation = reading.layout, reading.relation
    columns = [_number_bytes(reading, name) for name in layout.numbers.values()]
    if layout.keep_days:
        columns.append(sa.func.int2send(sa.cast(reading.timeline.day(reading.window), sa.SMALLINT)))
    if layout.id:
        columns.append(_id(reading, layout.id))
    labelled = [column.label(f"value_{position}") for position, column in enumerate(columns)]
    rows = relation.select(*reading.keys, *labelled).where(piece).limit(most_rows).subquery()
    keys, values = list(rows.c)[: len(layout.keys)], list(rows.c)[len(layout.keys) :]
    packed: list[Expression] = [sa.func.string_agg(v, sa.literal_column("''")) for v in values]
    if layout.id and _keeps_text_ids(reading, layout.id):
        packed[-1] = sa.func.array_agg(values[-1])
    return sa.select(*keys, *packed).group_by(*keys)


def _number_bytes(reading: Reading, name: str) -> Expression:
    column = reading.relation.column(name)
    if reading.relation.kinds[name] is Kind.SINGLE:
        sent, null = sa.func.float4send(column), _SINGLE_NULL
    else:
        sent, null = sa.func.float8send(sa.cast(column, sa.Double)), np.array([NULL], ">f8")
    return sa.func.coalesce(sent, sa.literal(null.tobytes()))


def _keeps_text_ids(reading: Reading, name: str) -> bool:
    return reading.layout.keep_ids and reading.relation.kinds[name] is not Kind.INTEGER


def _id(reading: Reading, name: str) -> Expression:
    """Eight bytes that tell the id from the others, or else the text itself if it is kept."""
    column = reading.relation.key(name)
    if _keeps_text_ids(reading, name):
        return column
    if reading.layout.keep_ids:
        return sa.func.coalesce(sa.func.int8send(column), sa.literal(_NULL_ID.tobytes()))
    if reading.relation.kinds[name] is not Kind.INTEGER:
        column = sa.func.hashtextextended(sa.cast(column, sa.Text), sa.literal_column("0"))
    return sa.func.int8send(column)


def _binary_rows(connection: sa.Connection, statement: sa.Select[Any]) -> Any:
    driver: Any = connection.connection.driver_connection
    compiled = statement.compile(connection)
    return driver.cursor().stream(str(compiled), compiled.params, binary=True)


def _add(reading: Reading, row: tuple[Any, ...]) -> int:
    """Hands one key's rows to the collector, and gives their number."""
    layout = reading.layout
    values = iter(row[len(layout.keys) :])
    arrays: Arrays = {
        name: _numbers(next(values), reading.relation.kinds[column])
        for name, column in layout.numbers.items()
    }
    if layout.keep_days:
        arrays["days"] = np.frombuffer(next(values), ">i2").astype(np.int64)
    if layout.id and layout.keep_ids:
        packed = next(values)
        arrays["ids"] = ids_of(packed) if isinstance(packed, list) else _integer_ids(packed)
        reading.collector.add_ids(arrays["ids"])
    elif layout.id:
        reading.collector.add_ids(np.frombuffer(next(values) or b"", ">i8").astype(np.int64))
    reading.collector.add(row[: len(layout.keys)], arrays)
    return len(arrays[0])


def _integer_ids(packed: bytes) -> NDArray[Any]:
    ids = np.frombuffer(packed, ">i8").astype(np.int64)
    is_null = ids == _NULL_ID
    return np.where(is_null, np.array(None), ids) if is_null.any() else ids


def _numbers(packed: bytes, kind: Kind) -> NDArray[np.float64]:
    if kind is not Kind.SINGLE:
        return np.frombuffer(packed, ">f8").astype(np.float64)
    numbers = widen(np.frombuffer(packed, ">f4"))
    numbers[np.frombuffer(packed, ">i4") == _SINGLE_NULL] = NULL
    return numbers
