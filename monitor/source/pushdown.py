"""The reader for windows too large to pull: the database counts rows into score bins."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from monitor.domain.batch import Batch, Floats, Group
from monitor.errors import InputError
from monitor.source.bins import Histogram, choose_edges
from monitor.source.layout import Arrays
from monitor.source.portable import Rows, collect
from monitor.source.reading import Reading
from monitor.source.relation import Expression, Kind
from monitor.source.values import HEAVIEST_WEIGHT, NULL, UNREADABLE, widen

# Rows that cannot be used are counted in bins of their own, numbered from -1 downwards.
_UNUSABLE = {"null": NULL, "infinite": np.inf, "nan": np.nan, "text": UNREADABLE, "weight": 0.0}
_UNUSABLE_SCORES = np.array(list(_UNUSABLE.values()))
# Its sums here and in the kernel, and its row in the driver's buffer.
_BYTES_A_BIN = 200
# The square of a smaller weight underflows, which some databases refuse.
_LEAST_SQUARED = 1e-150
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"


def read_binned(reading: Reading, thresholds: Sequence[float]) -> Callable[[Batch], Batch]:
    """Collects the window's counts, in bins that straddle no threshold.

    Gives the step that completes the collector's batch.
    """
    _require_support(reading)
    edges = np.union1d(choose_edges(partial(_histogram, reading)), _as_stored(reading, thresholds))
    layout = reading.layout
    keys = [_exact_key(reading, name).label(f"key_{n}") for n, name in enumerate(layout.keys)]
    weights = [_number(reading, "weights").label("weight")] if "weights" in layout.numbers else []
    rows = _binned_rows(reading, edges, *keys, *weights)
    groups = [*(rows.c[key.name] for key in keys), rows.c.bin]
    usable = rows.c.bin >= _constant(0)
    sums: list[Expression] = [sa.func.min(sa.case((usable, rows.c.score))), sa.func.count()]
    if weights:
        weight = sa.case((usable, rows.c.weight))
        square = sa.case(
            (weight > _constant(_LEAST_SQUARED), weight * weight), else_=_constant(0.0)
        )
        sums += [sa.func.sum(weight), sa.func.sum(square)]
    statement = sa.select(*groups, *sums).group_by(*groups).limit(_most_bins(reading) + 1)
    # PostgreSQL never runs a cursor's query in parallel.
    buffered = reading.relation.dialect == "postgresql"
    with reading.session.stream(reading.connection, statement, buffered=buffered) as chunks:
        collect(reading.collector, len(keys), _convert(reading, chunks))
    return partial(_with_shared_bins, edges, _is_single(reading), _repeated_ids(reading))


def _with_shared_bins(edges: Floats, single: bool, repeated_ids: int, batch: Batch) -> Batch:
    """Gives each bin the same score in every group: the lowest that any row in it has."""
    lowest = np.full(len(edges) + 1, np.inf)
    bins = [np.searchsorted(edges, group.scores, side="right") for group in batch.groups]
    for group, numbers in zip(batch.groups, bins, strict=True):
        np.minimum.at(lowest, numbers, group.scores)
    if single:
        lowest = widen(lowest)

    def merged(group: Group, numbers: Any) -> Group:
        # Several versions, or spellings of a label, each bring their own count for a bin.
        distinct, places = np.unique(numbers, return_inverse=True)
        counts, weights, squares = (
            None if values is None else np.bincount(places, values).astype(np.float64)
            for values in (group.counts, group.weights, group.squares)
        )
        return replace(
            group, scores=lowest[distinct], counts=counts, weights=weights, squares=squares
        )

    groups = list(map(merged, batch.groups, bins))
    return replace(batch, groups=groups, binned=True, repeated_ids=repeated_ids)


def _require_support(reading: Reading) -> None:
    if reading.layout.classes:
        raise InputError("source.mode: pushdown bins one score, so it cannot read a score a class.")
    if not reading.timeline.exact:
        raise InputError(
            "source.mode: pushdown needs a time that the database can compare, and columns.time "
            "holds text. Convert it to a timestamp or an epoch in source.query."
        )


def _histogram(reading: Reading, edges: Floats) -> Histogram:
    rows = _binned_rows(reading, edges)
    sums = sa.select(rows.c.bin, sa.func.min(rows.c.score), sa.func.max(rows.c.score))
    found = reading.connection.execute(sums.add_columns(sa.func.count()).group_by(rows.c.bin))
    usable = sorted(tuple(row) for row in found if row.bin >= 0)
    return Histogram(*np.array(usable, np.float64).reshape(-1, 4).T[1:])


def _binned_rows(reading: Reading, edges: Floats, *more: Expression) -> sa.Subquery:
    """Each of the window's rows, with its score and the number of its bin."""
    score = _number(reading, 0)
    number = _bucket(reading, score, edges)
    for name in reversed(reading.layout.numbers):
        number = _if_usable(reading, name, number)
    rows = reading.relation.select(number.label("bin"), score.label("score"), *more)
    return rows.where(reading.in_window).subquery()


def _if_usable(reading: Reading, name: int | str, then: Expression) -> Expression:
    """`then` if this score or weight can be used, or else the bin for the reason why not."""
    number, largest = _number(reading, name), _constant(sys.float_info.max)
    bins = {reason: _constant(-1 - position) for position, reason in enumerate(_UNUSABLE)}
    # NaN is above infinity in PostgreSQL and unordered in Trino, so it is never tested for.
    if name == "weights":
        usable = number.between(_constant(0), _constant(HEAVIEST_WEIGHT))
        return sa.case((usable, then), else_=bins["weight"])
    return sa.case(
        (sa.func.abs(number) <= largest, then),
        (_written(reading, reading.layout.numbers[name]).is_(None), bins["null"]),
        (number.is_(None), bins["text"]),
        (-sa.func.abs(number) < -largest, bins["infinite"]),
        else_=bins["nan"],
    )


def _bucket(reading: Reading, score: Expression, edges: Floats) -> Expression:
    """How many edges are at or below the score: a binary search, which each engine names anew."""
    listed = ",".join(map(_double, edges.tolist()))
    match reading.relation.dialect:
        case "postgresql":
            return sa.func.width_bucket(score, sa.literal_column(f"'{{{listed}}}'::float8[]"))
        case "trino":
            array = f"CAST(JSON '[{listed}]' AS ARRAY(DOUBLE))"
            return sa.func.width_bucket(score, sa.literal_column(array))
        case "mysql":
            return sa.func.interval(score, sa.literal_column(listed))
        case "sqlite":
            driver: Any = reading.connection.connection.driver_connection
            driver.create_function("width_bucket", 1, partial(bisect_right, edges.tolist()))
            return sa.func.width_bucket(score)
    raise InputError("source.mode: pushdown works on PostgreSQL, Trino, MariaDB, MySQL and SQLite.")


def _is_numeric(reading: Reading, column: str) -> bool:
    return reading.relation.kinds[column] in (Kind.INTEGER, Kind.SINGLE, Kind.NUMBER)


def _written(reading: Reading, column: str) -> Expression:
    """The column, with blank text as NULL."""
    value = reading.relation.column(column)
    if _is_numeric(reading, column):
        return value
    return sa.func.nullif(sa.func.trim(sa.cast(value, sa.String)), sa.literal_column("''"))


def _number(reading: Reading, name: int | str) -> Expression:
    """A score or weight as a double, or NULL if it is not a number."""
    column = reading.layout.numbers[name]
    value = reading.relation.column(column)
    # MySQL has long had no cast to a double, but arithmetic gives one.
    mysql = reading.relation.dialect == "mysql"
    number = value + _constant(0.0) if mysql else sa.cast(value, sa.Double)
    if _is_numeric(reading, column):
        return number
    readable = sa.cast(value, sa.String).regexp_match(sa.literal_column(f"'{_NUMERAL}'"))
    if reading.relation.dialect == "sqlite":
        readable = sa.func.typeof(value).in_(["integer", "real"]) | readable
    return sa.case((readable, number))


def _exact_key(reading: Reading, name: str) -> Expression:
    """The usual collations of MySQL, and some of SQLite's, would group `us` with `US`."""
    key = reading.relation.key(name)
    if reading.relation.dialect == "sqlite":
        return key.collate("BINARY")
    kind = reading.relation.kinds[name]
    if reading.relation.dialect == "mysql" and kind is Kind.OTHER:
        from sqlalchemy.dialects.mysql import CHAR

        return sa.cast(sa.cast(key, CHAR(charset="utf8mb4")), sa.BINARY)
    return key


def _most_bins(reading: Reading) -> int:
    return reading.memory_limit // _BYTES_A_BIN


def _convert(reading: Reading, chunks: Iterable[Rows]) -> Iterator[tuple[Rows, Arrays]]:
    width = len(reading.layout.keys)
    total = 0
    for rows in chunks:
        total += len(rows)
        if total > _most_bins(reading):
            raise InputError(
                "The bins of so many slices do not fit in source.memory_limit. "
                "Raise it, or take a column out of slice_by."
            )
        bins, scores, counts, *weights = np.array([row[width:] for row in rows], np.float64).T
        unusable = bins < 0
        scores[unusable] = _UNUSABLE_SCORES[-1 - bins[unusable].astype(int)]
        arrays: Arrays = {0: scores, "counts": counts}
        if weights:
            arrays["weights"], arrays["squares"] = weights
        yield rows, arrays


def _repeated_ids(reading: Reading) -> int:
    if not reading.layout.id:
        return 0
    ids = _exact_key(reading, reading.layout.id)
    repeats = reading.relation.select(sa.func.count(ids) - sa.func.count(ids.distinct()))
    return int(reading.connection.execute(repeats.where(reading.in_window)).scalar_one())


def _is_single(reading: Reading) -> bool:
    return reading.relation.kinds[reading.layout.numbers[0]] is Kind.SINGLE


def _as_stored(reading: Reading, thresholds: Sequence[float]) -> Floats:
    return np.array(thresholds, np.float32 if _is_single(reading) else None).astype(np.float64)


def _double(value: float) -> str:
    """With an exponent, which makes it a double in every engine."""
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def _constant(value: float) -> Expression:
    return sa.literal_column(str(value) if isinstance(value, int) else _double(value))
