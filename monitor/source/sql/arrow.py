"""The reader for drivers that return Arrow. No Python object is made for a row.

A large window of a table is grouped by the database, if it can list each group's values. Any other
is streamed, and grouped here.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from numpy.typing import NDArray

from monitor.source.series import add_columns, column_names, group_keys
from monitor.source.sql.scan import Scan
from monitor.source.sql.streamed import BLOCK_ROWS, inside_days, rows_statement, size_check

_FEW_ROWS = 100_000
"""So many are grouped here sooner than the database could be asked again."""
_MOST_LISTED = 16_000_000
"""The database holds all the values that it lists, and ClickHouse allows a list few more."""


def read_arrow(scan: Scan) -> None:
    rows, relation = rows_statement(scan), scan.relation
    # The rows are asked for three times, which a query with joins would not repay.
    is_table = isinstance(relation.rows, sa.TableClause)
    if relation.dialect.lists_values and is_table and scan.timeline.exact:
        if not (first := fetch(scan, rows.limit(_FEW_ROWS + 1))):
            return
        if len(first) <= _FEW_ROWS:
            scan.make_room(len(first))
            _add(scan, first.columns)
            return
        # A slice column of ids is refused before the database makes a list for each.
        keys = _named(scan, first.columns)[: len(scan.projection.keys)]
        group_keys(keys, len(first), scan.collector)
        if _read_grouped(scan, rows):
            return
    _read_blocks(scan, rows)


def fetch(scan: Scan, statement: sa.Select[Any]) -> pa.Table:
    """All its rows. With no rows, it has no columns either."""
    with closing(scan.relation.dialect.arrow_batches(scan.connection, statement)) as batches:
        return _joined([block for block in _blocks(scan, batches) if len(block)] or [pa.table({})])


def _read_grouped(scan: Scan, rows: sa.Select[Any]) -> bool:
    """False, with no row handed over, if the database cannot hold them all."""
    relation, width = scan.relation, len(scan.projection.keys)
    counted = relation.count_up_to(scan.connection, scan.most_rows + 1, scan.in_window)
    scan.make_room(counted)
    most = min(scan.most_rows, _MOST_LISTED // (len(rows.selected_columns) - width))
    if counted > most:
        return False
    try:
        # Rows may have come since the count.
        groups = fetch(scan, _grouped(scan, rows.limit(most + 1)))
    except Exception as error:
        if relation.dialect.lacks_memory(error):
            return False
        raise
    if not groups:
        return False
    *columns, counts = groups.columns
    group_rows = counts.to_numpy().astype(np.int64)
    values = [pc.list_flatten(lists) for lists in columns[width:]]
    # A server may be set to cut long lists short in silence.
    if (total := int(group_rows.sum())) > most or any(len(each) != total for each in values):
        return False
    scan.make_room(total)
    _add(scan, [*columns[:width], *values], group_rows)
    return True


def _grouped(scan: Scan, rows: sa.Select[Any]) -> sa.Select[Any]:
    """A row for each key: the key, a list for each other column, and the number of rows."""
    relation, names = scan.relation, scan.projection.keys
    dialect = relation.dialect
    stored = [relation.column(name).label(f"stored_{at}") for at, name in enumerate(names)]
    inner = rows.with_only_columns(*stored, *list(rows.selected_columns)[len(names) :]).subquery()
    keys = list(zip(inner.c, (relation.kinds[name] for name in names), strict=False))
    columns = [
        *(dialect.exact_key(*key) for key in keys),
        *map(dialect.listed, list(inner.c)[len(names) :]),
        sa.func.count(),
    ]
    labelled = (column.label(f"group_{at}") for at, column in enumerate(columns))
    return sa.select(*labelled).group_by(*(dialect.grouping(*key) for key in keys))


def _read_blocks(scan: Scan, rows: sa.Select[Any]) -> None:
    check_size = size_check(scan)
    with closing(scan.relation.dialect.arrow_batches(scan.connection, rows)) as batches:
        for block in _blocks(scan, batches):
            if not scan.timeline.exact:
                inside, placed = inside_days(scan, block.columns[-1].to_pylist())
                block = block.filter(inside)
                if placed:
                    block = block.append_column("days", [placed["days"]])
            if len(block):
                check_size(len(block))
                _add(scan, block.columns)


def _add(
    scan: Scan, columns: Sequence[pa.ChunkedArray], group_rows: NDArray[np.int64] | None = None
) -> None:
    """If days are kept, they are the last column."""
    days = columns[-1].to_numpy().astype(np.int64) if scan.projection.keep_days else None
    add_columns(scan.collector, scan.projection, _named(scan, columns), days, group_rows)


def _named(scan: Scan, columns: Sequence[pa.ChunkedArray]) -> list[pd.Series]:
    return [
        pd.Series(pd.arrays.ArrowExtensionArray(column), name=name)
        for name, column in zip(column_names(scan.projection), columns, strict=False)
    ]


def _blocks(scan: Scan, batches: Iterable[Any]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    rows = 0
    for batch in batches:
        scan.session.check()
        held.append(pa.table(batch))
        if (rows := rows + len(batch)) >= min(BLOCK_ROWS, scan.most_rows):
            yield _joined(held)
            held, rows = [], 0
    if held:
        yield _joined(held)


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    # A driver may give each batch the narrowest types that hold it.
    return pa.concat_tables(tables, promote_options="permissive")
