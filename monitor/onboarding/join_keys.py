"""Finds the columns that may join predictions to labels, and tries them on real rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor.errors import InputError
from monitor.onboarding.catalog import SAMPLE_ROWS, Catalog, Table
from monitor.onboarding.discover import Sample, names_rows, words_of
from monitor.onboarding.join_query import Key
from monitor.source.column_names import find_column, matches
from monitor.source.sql.terms import constant

_TRIED_ROWS = 50_000
_KEY_ENDINGS = ("id", "key", "ref", "reference", "no", "number")
_MOST_KEYS = 4


class Side(NamedTuple):
    table: Table
    sample: Sample


class Row(NamedTuple):
    """A prediction, with when each of its distinct labels first came."""

    score: Any
    time: Any
    labels: dict[Any, Any]


@dataclass(frozen=True)
class Trial:
    keys: Sequence[Key]
    rows: list[Row]
    """The first predictions."""
    found: int
    """How many of the labels' first keys are among all the predictions."""
    sought: int

    @property
    def coverage(self) -> float:
        return sum(bool(row.labels) for row in self.rows) / max(len(self.rows), 1)

    @property
    def matches_most(self) -> bool:
        """Either table may reach further back than the other."""
        return self.coverage > 0.5 or self.found > self.sought / 2


def given_keys(written: Sequence[str], own: Side, other: Side) -> list[Key]:
    keys = []
    for text in written:
        left, _, right = text.partition("=")
        if not left.strip():
            raise InputError("--join: write it as PREDICTIONS_COLUMN=LABELS_COLUMN.")
        mine = find_column(left.strip(), "--join", list(own.sample))
        theirs = find_column((right or left).strip(), "--join", list(other.sample))
        keys.append(_key(mine, theirs, own, other))
    return keys


def likely_keys(own: Side, other: Side) -> dict[Key, bool]:
    """The likeliest first, each with whether the names alone vouch for it.

    Two tables that each number their rows match on `id` by chance.
    """
    subject = "".join(words_of(own.table.name)).removesuffix("s")
    merits = {}
    for mine in filter(_is_key, own.sample):
        is_unique = names_rows(own.sample[mine])
        for theirs in filter(_is_key, other.sample):
            a, b = "".join(words_of(mine)), "".join(words_of(theirs))
            is_bare = a in ("id", "uuid")
            if a == b and a != "id":
                merits[mine, theirs] = 3 if is_unique else 1
            elif is_bare and is_unique and b in (subject + a, "prediction" + a):
                merits[mine, theirs] = 3
            elif is_unique and (a == b or not matches(theirs, list(own.sample))):
                merits[mine, theirs] = 0 if b == "id" else 2
    best = sorted(merits, key=lambda pair: -merits[pair])[:_MOST_KEYS]
    return {_key(*pair, own, other): merits[pair] == 3 for pair in best}


def try_keys(
    catalog: Catalog,
    tables: tuple[Table, Table],
    keys: Sequence[Key],
    own: tuple[str, str],
    other: tuple[str | None, str | None],
) -> Trial | None:
    """`own` names the score and its time, and `other` the label and its. None if refused."""
    predictions = tables[0].clause(*own, *(key.own for key in keys))
    labels = tables[1].clause(*filter(None, other), *(key.other for key in keys))
    mine = [_as(predictions.c[key.own], key.own_as_text) for key in keys]
    theirs = [_as(labels.c[key.other], key.other_as_text) for key in keys]
    width, (label, arrival) = len(keys), other

    def table(columns: Sequence[Any], prefix: str) -> sa.Select[Any]:
        return sa.select(*(each.label(f"{prefix}_{at}") for at, each in enumerate(columns)))

    def on(left: sa.Subquery, right: sa.Subquery) -> sa.ColumnElement[bool]:
        return sa.and_(*(left.c[at] == right.c[at] for at in range(width)))

    first = table([*mine, *(predictions.c[c] for c in own)], "p").limit(_TRIED_ROWS).subquery()
    # ClickHouse fills a missed join with zeros, except in a column that can hold NULL, as this can.
    is_there = sa.case((sa.func.count() > constant(0), constant(1)))
    groups = [*theirs, *([labels.c[label]] if label else [])]
    value = groups[-1] if label else is_there
    came = sa.func.min(labels.c[arrival]) if arrival else is_there
    grouped = table([*theirs, is_there, value, came], "l").group_by(*groups).subquery()
    joined = sa.select(first, *list(grouped.c)[width:]).select_from(
        first.outerjoin(grouped, on(first, grouped))
    )
    some = table(theirs, "s").where(theirs[0].is_not(None)).limit(SAMPLE_ROWS).subquery()
    sought = sa.select(some).distinct().subquery()
    every = table(mine, "e").subquery()
    found = sa.select(sought).select_from(every.join(sought, on(every, sought))).distinct()

    def run(connection: sa.Connection) -> Trial:
        labelled: defaultdict[tuple[Any, ...], dict[Any, Any]] = defaultdict(dict)
        for *prediction, is_matched, value, came in connection.execute(
            joined.limit(2 * _TRIED_ROWS)
        ):
            seen = labelled[tuple(prediction)]
            if is_matched and value is not None:
                seen[value] = came if arrival else None
        counts = (sa.select(sa.func.count()).select_from(q) for q in (found.subquery(), sought))
        rows = [Row(key[-2], key[-1], seen) for key, seen in labelled.items()]
        return Trial(keys, rows, *(connection.execute(query).scalar_one() for query in counts))

    return catalog.attempt(run)


def _as(column: sa.ColumnElement[Any], as_text: bool) -> sa.ColumnElement[Any]:
    return sa.cast(column, sa.String) if as_text else column


def _is_key(name: str) -> bool:
    last = "".join(words_of(name)[-1:])
    return last in _KEY_ENDINGS or (last.endswith("id") and not last.endswith(("paid", "valid")))


def _key(mine: str, theirs: str, own: Side, other: Side) -> Key:
    """Where only one side is text, the other is cast, since most databases would refuse."""
    a, b = (
        next((isinstance(value, str) for value in values if value is not None), None)
        for values in (own.sample[mine], other.sample[theirs])
    )
    return Key(mine, theirs, (a, b) == (False, True), (a, b) == (True, False))
