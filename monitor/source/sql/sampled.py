"""The reader for features and days: the database draws a sample, however many rows it has."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from monitor.config.data import Labels
from monitor.domain.batch import Floats
from monitor.domain.binned import ClassRates
from monitor.domain.sample import Sample, number_in
from monitor.errors import InputError
from monitor.source.features import feature_column, key_column
from monitor.source.labels import POSITIVE_SPELLINGS, fold
from monitor.source.sql.scan import Scan
from monitor.source.sql.terms import NUMERIC_KINDS, Expression, Kind, constant
from monitor.source.values import numbers_of, widen

# A Python object, its places in two lists, and the driver's buffer.
_BYTES_A_VALUE = 64
_SLACK = 3
"""How many times the rows that were wanted may come before the period is counted."""
_TOO_FEW = 0.1


class Drawn(NamedTuple):
    """A sample, and for each of its rows the label as it came, its chance, and its weight."""

    sample: Sample
    labels: Sequence[Any]
    rates: Floats
    weights: Floats | None = None


def read_sample(scan: Scan, wanted: int, expected: float) -> Sample:
    """All the period's rows, or about `wanted` of them. `expected` spares a count if it is near."""
    if not scan.timeline.survey(scan.connection):
        return _no_rows()
    rows = scan.relation.select(constant(1)).where(*_conditions(scan))
    planned = scan.relation.dialect.planned_rows(scan.connection, rows)
    # A planner is a rough guide, so it is heard only where the guess would be far too low.
    is_planned = planned > 2 * _SLACK * max(expected, wanted)
    guess, enough = (planned, wanted / 2) if is_planned else (expected, wanted * _TOO_FEW)
    sample = _draw_about(scan, wanted, guess)
    if guess > wanted and len(sample) < enough:
        # Far fewer rows than expected, of which so thin a sample may hold none.
        sample = _draw_about(scan, wanted, float(sample.weights.sum()))
    return sample


def _draw_about(scan: Scan, wanted: int, expected: float) -> Sample:
    rate = min(wanted / max(expected, 1), 1.0)
    while (drawn := draw(scan, constant(rate) if rate < 1 else None, _SLACK * wanted)) is None:
        rows = scan.relation.select(sa.func.count()).where(*_conditions(scan))
        rate = min(wanted / max(scan.connection.execute(rows).scalar_one(), 1), rate / 2)
    sample = drawn[0]
    sample.weights[:] = 1 / rate
    return sample


def read_by_class(scan: Scan, labels: Labels, rates: ClassRates, most: int) -> Drawn:
    """Each row's rate comes back with it, so a label that SQL misreads biases nothing."""
    if not scan.timeline.survey(scan.connection):
        return Drawn(_no_rows(), (), np.empty(0))
    relation, label = scan.relation, scan.projection.label
    unlabelled = rates.negative if labels.missing == "negative" else 0.0
    rate = sa.case(
        (relation.column(label).is_(None), constant(unlabelled)),
        (_looks_positive(scan, labels), constant(rates.positive)),
        else_=constant(rates.negative),
    )
    weight = scan.projection.numbers.get("weights")
    more = [relation.key(label), rate, *([relation.number(weight)] if weight else [])]
    if (drawn := draw(scan, rate if min(rates) < 1 else None, most, *more)) is None:
        raise InputError("The window has far more rows than when it was measured.")
    sample, (values, *numbers) = drawn
    return Drawn(sample, values, *map(numbers_of, numbers))


def _looks_positive(scan: Scan, labels: Labels) -> Expression:
    relation, label = scan.relation, scan.projection.label
    column, kind = relation.column(label), relation.kinds[label]
    names = {*map(fold, labels.positive)} or POSITIVE_SPELLINGS - {*map(fold, labels.negative)}
    if kind is Kind.BOOLEAN:
        return column == (sa.true() if "1" in names else sa.false())
    numbers = [number for name in sorted(names) if not np.isnan(number := number_in(name))]
    whole = [int(number) for number in numbers if number.is_integer()]
    if kind in NUMERIC_KINDS:
        return column.in_([*map(constant, whole)]) if whole else sa.false()
    words = [word for word, name in (("true", "1"), ("false", "0")) if name in names]
    spellings = [*sorted(names), *words, *(f"{number}.0" for number in whole)]
    return sa.func.lower(sa.func.trim(sa.cast(column, sa.String))).in_(spellings)


def draw(
    scan: Scan, rate: Expression | None, most: int, *more: Expression
) -> tuple[Sample, list[Sequence[Any]]] | None:
    """Each row with the chance `rate`, and its values of `more`. None if there are over `most`."""
    projection, relation, timeline = scan.projection, scan.relation, scan.timeline
    keys, features = projection.named_keys, projection.features
    score = projection.numbers[0]
    columns = [
        timeline.day(scan.window) if timeline.exact else timeline.column,
        relation.number(score),
        *map(relation.key, keys.values()),
        *(_feature(scan, name) for name in features.values()),
        *more,
    ]
    statement = relation.select(*(each.label(f"value_{at}") for at, each in enumerate(columns)))
    statement = statement.where(*_conditions(scan))
    if rate is not None:
        statement = relation.dialect.sampled(scan.connection, statement, rate)
    fetch = _fetch_arrow if relation.dialect.returns_arrow else _fetch_rows
    if (fetched := fetch(scan, statement.limit(most + 1), most)) is None:
        return None

    edges = timeline.calendar.midnights(scan.window)
    times, *others = fetched
    days = np.array(times, np.int64) if timeline.exact else timeline.place(times, edges) - 1
    if not (inside := (days >= 0) & (days < len(edges) - 1)).all():
        kept = inside.tolist()
        others = [list(compress(each, kept)) for each in others]
    values = iter(others)
    scores = numbers_of(next(values))
    scores = widen(scores) if relation.kinds[score] is Kind.SINGLE else scores
    sample = Sample(
        np.where(np.isfinite(scores), scores, np.nan),
        np.ones(len(scores)),
        days[inside],
        {name: key_column(next(values)) for name in keys},
        {name: feature_column(next(values)) for name in features},
    )
    return sample, [next(values) for _ in more]


def _fetch_rows(scan: Scan, statement: sa.Select[Any], most: int) -> list[list[Any]] | None:
    """The values of each column. None if there are over `most` rows."""
    width = len(statement.selected_columns)
    # Rows are let go as they come: to keep them would set off the garbage collector's full passes.
    values: list[Any] = []
    with scan.session.stream(scan.connection, statement, buffered=True) as chunks:
        for chunk in chunks:
            values += chain.from_iterable(chunk)
            _make_room(scan, len(values))
    return None if len(values) > most * width else [values[at::width] for at in range(width)]


def _fetch_arrow(scan: Scan, statement: sa.Select[Any], most: int) -> list[list[Any]] | None:
    # It needs pandas, which is slow to import.
    from monitor.source.sql.arrow import fetch

    table, width = fetch(scan, statement), len(statement.selected_columns)
    if len(table) > most:
        return None
    _make_room(scan, len(table) * width)
    return [column.to_pylist() for column in table.columns] or [[]] * width


def _make_room(scan: Scan, values: int) -> None:
    scan.session.claim_memory(min(values * _BYTES_A_VALUE, scan.memory_limit))


def _feature(scan: Scan, name: str) -> Expression:
    """A time is fetched as text, since a driver may have no value for infinity."""
    relation = scan.relation
    is_time = relation.kinds[name] in (Kind.DATE, Kind.LOCAL_TIME, Kind.INSTANT)
    return (
        relation.dialect.key(relation.column(name), Kind.OTHER) if is_time else relation.key(name)
    )


def _no_rows() -> Sample:
    return Sample(np.empty(0), np.empty(0), np.empty(0, np.int64))


def _conditions(scan: Scan) -> list[Expression]:
    return [scan.in_window, scan.timeline.sieve(scan.window)[0]]
