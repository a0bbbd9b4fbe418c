"""The verdicts of one revision."""

from functools import lru_cache
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdict, Verdicts
from monitor.store import packing
from monitor.store.database import insert_rows, json_text
from monitor.store.results import Wanted, by_name, by_slice, count_edit
from monitor.store.schema import verdicts

VERDICT_COLUMNS = sa.cast(verdicts.c.body, sa.Text).label("verdicts"), verdicts.c.numbers
"""What `to_verdicts` takes."""

_WORDS = [name for name in Verdict._fields if name not in packing.VERDICT_FIELDS]
_words_of, _numbers_of = attrgetter(*_WORDS), attrgetter(*packing.VERDICT_FIELDS)
_PACKED = set(packing.JUDGED_METRICS)
_NO_VERDICT = Verdict("undecided")


def save_verdicts(db: sa.Connection, revision_id: int, judged: Verdicts) -> None:
    """Replace the revision's verdicts."""
    import numpy as np

    db.execute(sa.delete(verdicts).where(verdicts.c.revision_id == revision_id))
    numbers = [
        number
        for each in judged.values()
        for metric in packing.JUDGED_METRICS
        for number in _numbers_of(each.get(metric, _NO_VERDICT))
    ]
    insert_rows(
        db,
        verdicts,
        revision_id=[revision_id] * len(judged),
        slice_id=[slice.id for slice in judged],
        body=list(map(_body, judged.values())),
        numbers=packing.pack(np.array(numbers, float).reshape(-1, len(packing.VERDICT.places))),
    )
    count_edit(db, revision_id)


def load_verdicts(db: sa.Connection, revision_id: int, wanted: Wanted = None) -> Verdicts:
    rows = db.execute(by_slice(verdicts, revision_id, wanted, *VERDICT_COLUMNS))
    return {Slice.from_json(slice): to_verdicts(body, numbers) for slice, body, numbers in rows}


def to_verdicts(body: str | None, numbers: bytes | None) -> dict[str, Verdict]:
    packed = packing.named(numbers, packing.VERDICT)
    return {
        metric: Verdict(**fields, **packed.get(metric, {}))
        for metric, fields in (from_json(body) if body else {}).items()
    }


def _body(by_metric: dict[str, Verdict]) -> str:
    if by_metric.keys() <= _PACKED:
        return _packed_body(tuple(by_metric), tuple(map(_words_of, by_metric.values())))
    return json_text(
        {
            metric: _named(_words_of(verdict)) if metric in _PACKED else by_name(verdict)
            for metric, verdict in by_metric.items()
        }
    )


@lru_cache(maxsize=1_024)
def _packed_body(metrics: tuple[str, ...], words: tuple[tuple[Any, ...], ...]) -> str:
    """With their numbers packed, thousands of slices have only a few distinct bodies."""
    return json_text(dict(zip(metrics, map(_named, words), strict=True)))


def _named(words: tuple[Any, ...]) -> dict[str, Any]:
    return by_name(Verdict(**dict(zip(_WORDS, words, strict=True))))
