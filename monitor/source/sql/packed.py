"""The fast reader for PostgreSQL: the server packs each group's numbers into one binary value.

No Python object is made for a row. The window is read in pieces, on two connections that share a
snapshot, so the pieces hold exactly the rows that one query would.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.exc import DBAPIError

from monitor.source.projection import Arrays
from monitor.source.sql.dialects.postgresql import plan_of, table_pages
from monitor.source.sql.scan import Scan
from monitor.source.sql.terms import NUMERIC_KINDS, Expression, Kind, constant
from monitor.source.values import NULL, ids_of, widen
from monitor.threads import in_background

# Bounds the memory that the server, and the driver's buffers, need for one piece.
_PIECE_ROWS = 5_000_000
# In the planner's units: about 100,000 rows, which one connection reads before a second has begun.
_SMALL_PLAN = 3_000
# Pieces are longer than any clock change, so that their local times stay in order.
_SHORTEST_PIECE = timedelta(hours=2)
_GROUPS_AT_ONCE = 64
_SINGLE_NULL = np.array([0x7FC0_0001], ">i4")
_NULL_ID = np.array([np.iinfo(np.int64).min], ">i8")
_SETTINGS = (
    # With the usual 4 MB, the groups would spill to disk or be sorted.
    "SET LOCAL work_mem = '256MB'; SET LOCAL enable_sort = off; SET LOCAL jit = off"
)


def can_pack(scan: Scan) -> bool:
    relation = scan.relation
    return (
        relation.dialect.can_pack(scan.connection)
        and scan.timeline.exact
        and all(relation.kinds[name] in NUMERIC_KINDS for name in scan.projection.numbers.values())
    )


def read_packed(scan: Scan) -> None:
    pieces = deque(_pieces(scan))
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
            scan.session.check()
            # One row past the limit proves the refusal, and bounds the server's work.
            statement = _statement(scan, piece, scan.most_rows - total + 1)
            with closing(_binary_rows(connection, statement)) as rows:
                while some := list(islice(rows, _GROUPS_AT_ONCE)):
                    with lock:
                        total += _add(scan, some)
                        scan.make_room(total)

    def assist(snapshot: str) -> None:
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(scan.session.connect())
                connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
                # Take the table locks before any piece. Otherwise a waiting ALTER TABLE could
                # hold this connection up, while itself held up by the first, which waits for this.
                connection.execute(_window_rows(scan).limit(0))
            except DBAPIError:
                # The role may be limited to one connection. The first then reads every piece.
                return
            started.set()
            read_pieces(connection)

    started = threading.Event()
    second: Future[None] | None = None
    if len(pieces) > 1:
        snapshot = scan.connection.scalar(sa.select(sa.func.pg_export_snapshot()))
        second = in_background("source", lambda: assist(snapshot))
    read_pieces(scan.connection)
    if second and started.is_set():
        second.result()


def _pieces(scan: Scan) -> list[Expression]:
    """Conditions that share the window's rows out, with no page of the table read twice."""
    plan = plan_of(scan.connection, _window_rows(scan))
    if plan["Plan Rows"] > scan.most_rows / 2:
        scan.count_and_check_size(scan.connection)
    if plan["Total Cost"] < _SMALL_PLAN:
        return [scan.in_window]
    pages = table_pages(scan.connection, scan.relation.rows)
    count = 2 * math.ceil(max(plan["Plan Rows"], 1) / (2 * _PIECE_ROWS))
    node = plan["Plans"][0] if plan["Node Type"] == "Gather" else plan
    scans_pages = (scan.connection.dialect.server_version_info or ()) >= (14,)
    if pages and scans_pages and node["Node Type"] == "Seq Scan":
        starts = [pages * piece // count for piece in range(count)]
        return [
            scan.in_window & sa.text(f"ctid >= '({low},0)' AND ctid < '({high},0)'")
            for low, high in pairwise([*starts, pages + 1])
        ]
    window = scan.window
    steps = window.length // _SHORTEST_PIECE
    starts = sorted({steps * piece // count for piece in range(count)})
    edges = [*(window.start + step * _SHORTEST_PIECE for step in starts), window.end]
    return [scan.timeline.between(*span) for span in pairwise(edges)]


def _window_rows(scan: Scan) -> sa.Select[Any]:
    return scan.relation.select(*scan.keys).where(scan.in_window)


def _statement(scan: Scan, piece: Expression, most_rows: int) -> sa.Select[Any]:
    """A row for each key: the key, each packed number column, then the days and the ids."""
    projection, relation = scan.projection, scan.relation
    columns = [_number_bytes(scan, name) for name in projection.numbers.values()]
    if projection.keep_days:
        columns.append(sa.func.int2send(sa.cast(scan.timeline.day(scan.window), sa.SMALLINT)))
    if projection.id:
        columns.append(_id(scan, projection.id))
    labelled = [column.label(f"value_{position}") for position, column in enumerate(columns)]
    rows = relation.select(*scan.keys, *labelled).where(piece).limit(most_rows).subquery()
    keys, values = list(rows.c)[: len(projection.keys)], list(rows.c)[len(projection.keys) :]
    packed: list[Expression] = [sa.func.string_agg(v, sa.literal_column("''")) for v in values]
    if projection.id and _keeps_text_ids(scan, projection.id):
        packed[-1] = sa.func.array_agg(values[-1])
    # With no keys, a piece without rows would still give one.
    return sa.select(*keys, *packed).group_by(*keys).having(sa.func.count() > constant(0))


def _number_bytes(scan: Scan, name: str) -> Expression:
    column = scan.relation.column(name)
    if scan.relation.kinds[name] is Kind.SINGLE:
        sent, null = sa.func.float4send(column), _SINGLE_NULL
    else:
        sent, null = sa.func.float8send(sa.cast(column, sa.Double)), np.array([NULL], ">f8")
    return sa.func.coalesce(sent, sa.literal(null.tobytes()))


def _keeps_text_ids(scan: Scan, name: str) -> bool:
    return scan.projection.keep_ids and scan.relation.kinds[name] is not Kind.INTEGER


def _id(scan: Scan, name: str) -> Expression:
    """Eight bytes that tell the id from the others, or else the text itself if it is kept."""
    column = scan.relation.key(name)
    if _keeps_text_ids(scan, name):
        return column
    if scan.projection.keep_ids:
        return sa.func.coalesce(sa.func.int8send(column), sa.literal(_NULL_ID.tobytes()))
    if scan.relation.kinds[name] is not Kind.INTEGER:
        column = sa.func.hashtextextended(sa.cast(column, sa.Text), sa.literal_column("0"))
    return sa.func.int8send(column)


def _binary_rows(connection: sa.Connection, statement: sa.Select[Any]) -> Any:
    import psycopg

    driver: Any = connection.connection.driver_connection
    compiled = statement.compile(connection)
    size = _GROUPS_AT_ONCE if psycopg.capabilities.has_stream_chunked() else 1
    return driver.cursor().stream(str(compiled), compiled.params, binary=True, size=size)


def _add(scan: Scan, groups: Sequence[tuple[Any, ...]]) -> int:
    """Hands some keys' rows to the collector, and gives their number."""
    projection, kinds, width = scan.projection, scan.relation.kinds, len(scan.projection.keys)
    columns = iter(list(zip(*groups, strict=True))[width:])
    size = 4 if kinds[projection.numbers[0]] is Kind.SINGLE else 8
    lengths = [len(group[width]) // size for group in groups]
    arrays: Arrays = {
        name: _numbers(next(columns), kinds[column]) for name, column in projection.numbers.items()
    }
    if projection.keep_days:
        arrays["days"] = _joined(next(columns), ">i2", np.int64)
    if projection.id and _keeps_text_ids(scan, projection.id):
        arrays["ids"] = ids_of([*chain.from_iterable(next(columns))])
    elif projection.id and projection.keep_ids:
        arrays["ids"] = _with_nulls(_joined(next(columns), ">i8", np.int64))
    if projection.id:
        scan.collector.add_ids(
            arrays["ids"] if projection.keep_ids else _joined(next(columns), ">i8", np.int64)
        )
    scan.collector.add_runs([group[:width] for group in groups], lengths, arrays)
    return len(arrays[0])


def _joined(packed: Iterable[bytes | None], sent: str, kind: type) -> NDArray[Any]:
    return np.concatenate([np.frombuffer(each or b"", sent) for each in packed], dtype=kind)


def _with_nulls(ids: NDArray[np.int64]) -> NDArray[Any]:
    is_null = ids == _NULL_ID
    return np.where(is_null, np.array(None), ids) if is_null.any() else ids


def _numbers(packed: Iterable[bytes], kind: Kind) -> NDArray[np.float64]:
    if kind is not Kind.SINGLE:
        return _joined(packed, ">f8", np.float64)
    bits = _joined(packed, ">i4", np.int32)
    numbers = widen(bits.view(np.float32))
    numbers[bits == _SINGLE_NULL] = NULL
    return numbers
