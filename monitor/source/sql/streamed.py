"""The reader for any database: it streams the window's rows and groups them here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Select
from sqlalchemy.exc import DBAPIError

from monitor.source.collector import Collector
from monitor.source.projection import Arrays, GroupKey, join
from monitor.source.sql.scan import Scan
from monitor.source.sql.terms import Expression, Kind
from monitor.source.values import ids_of, numbers_of, text_of, widen
from monitor.threads import in_background

Rows = Sequence[Sequence[Any]]

# Rows are split by key in large blocks, so that thousands of cells do not make tiny arrays.
BLOCK_ROWS = 1_000_000
# Once this share of the memory limit is used, a count is cheap beside reading on in vain.
_COUNT_AT_SHARE = 0.025


def read_streamed(scan: Scan) -> None:
    with scan.session.stream(scan.connection, rows_statement(scan)) as chunks:
        collect(scan.collector, len(scan.projection.keys), convert(scan, chunks, size_check(scan)))


def rows_statement(scan: Scan) -> Select[Any]:
    near = scan.timeline.sieve(scan.window)[0]
    return scan.relation.select(*row_columns(scan)).where(scan.in_window, near)


def row_columns(scan: Scan) -> list[Expression]:
    """The key, the numbers and any id. Last, if needed, the day, or a time for `inside_days`."""
    projection, relation, timeline = scan.projection, scan.relation, scan.timeline
    columns = [relation.number(name) for name in projection.numbers.values()]
    if projection.id:
        columns.append(relation.key(projection.id))
    if not timeline.exact:
        columns.append(timeline.column if projection.keep_days else timeline.sieve(scan.window)[1])
    elif projection.keep_days:
        columns.append(timeline.day(scan.window))
    labelled = [column.label(f"value_{position}") for position, column in enumerate(columns)]
    return [*scan.keys, *labelled]


def inside_days(scan: Scan, times: Sequence[Any]) -> tuple[NDArray[np.bool_], Arrays]:
    """Which of these text times are in the window, and the days of those, if days are kept."""
    window, keeps_days = scan.window, scan.projection.keep_days
    edges = scan.timeline.calendar.midnights(window) if keeps_days else [window.start, window.end]
    days = scan.timeline.place(times, edges) - 1
    inside = (days >= 0) & (days < len(edges) - 1)
    return inside, {"days": days[inside]} if keeps_days else {}


def collect(collector: Collector, width: int, chunks: Iterable[tuple[Rows, Arrays]]) -> None:
    """Hands over rows whose first `width` columns are their key, with their arrays.

    Arrays that have `codes` are longer than their rows, and each code is the position of a key.
    """
    codes = _Codes()
    key_of = itemgetter(slice(width))
    block: list[Arrays] = []
    held = 0

    def flush() -> None:
        arrays = join(block)
        block.clear()
        collector.add_mixed(list(codes), arrays.pop("codes"), arrays)

    for rows, arrays in chunks:
        known = len(codes)
        try:
            found = codes.of(map(key_of, rows))
        except TypeError:
            # A list or mapping cannot be hashed until it is text.
            found = codes.of(tuple(map(text_of, key_of(row))) for row in rows)
        arrays["codes"] = found[arrays["codes"]] if "codes" in arrays else found
        for key in islice(reversed(codes), len(codes) - known):
            collector.admit(key)
        block.append(arrays)
        held += len(arrays["codes"])
        if held >= BLOCK_ROWS:
            flush()
            held = 0
    if block:
        flush()


class _Codes(dict[GroupKey, int]):
    """Numbers keys in the order in which they are first seen."""

    def __missing__(self, key: GroupKey) -> int:
        self[key] = len(self)
        return self[key]

    def of(self, keys: Iterable[Any]) -> Any:
        return np.fromiter(map(self.__getitem__, keys), np.int32)


def convert(
    scan: Scan, chunks: Iterable[Rows], check_size: Callable[[int], None]
) -> Iterator[tuple[Rows, Arrays]]:
    projection = scan.projection
    for rows in chunks:
        arrays: Arrays = {}
        if not scan.timeline.exact:
            inside, arrays = inside_days(scan, _column(rows, -1))
            if not inside.all():
                rows = [rows[row] for row in np.flatnonzero(inside).tolist()]
        elif projection.keep_days:
            arrays["days"] = np.array(_column(rows, -1), np.int64)
        if not rows:
            continue
        check_size(len(rows))
        for position, (name, column) in enumerate(projection.numbers.items(), len(projection.keys)):
            numbers = numbers_of(_column(rows, position))
            single = scan.relation.kinds[column] is Kind.SINGLE
            arrays[name] = widen(numbers) if single else numbers
        if projection.id:
            ids = ids_of(_column(rows, len(projection.keys) + len(projection.numbers)))
            scan.collector.add_ids(ids)
            if projection.keep_ids:
                arrays["ids"] = ids
        yield rows, arrays


def size_check(scan: Scan) -> Callable[[int], None]:
    total = 0
    counted: Future[None] | None = None

    def count() -> None:
        with suppress(DBAPIError), scan.session.connect() as connection:
            scan.count_and_check_size(connection)

    def check(rows: int) -> None:
        nonlocal total, counted
        total += rows
        scan.make_room(total)
        if counted is None and total > _COUNT_AT_SHARE * scan.most_rows:
            # The read does not wait for this, since the database may have no second connection.
            counted = in_background("source", count)
        if counted and counted.done():
            counted.result()

    return check


def _column(rows: Rows, position: int) -> list[Any]:
    return list(map(itemgetter(position), rows))
