"""The worst-ranked rows: the lowest-scored positives and the highest-scored negatives."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import NEGATIVE, POSITIVE, Batch, Group
from monitor.measures.interface import LotMeasure, Measured, WindowInput, slice_by_slice

_SIGNS = {POSITIVE: 1.0, NEGATIVE: -1.0}


def measure(window: WindowInput) -> LotMeasure | None:
    if not window.measures.missed_cases or window.batch.binned:
        return None
    cases = MissedCases(window.batch, window.measures.missed_cases)
    return slice_by_slice(lambda rows: Measured(details={"missed_cases": cases.among(rows.groups)}))


class MissedCases:
    """Each group's worst rows, from which any slice's are merged. Ties go to the lowest id."""

    def __init__(self, batch: Batch, limit: int) -> None:
        self._limit = limit
        self._worst = {
            id(group): _worst(group.scores * _SIGNS[group.label], group.ids, limit)
            for group in batch.groups
            if group.label is not None and group.ids is not None
        }

    def among(self, groups: Sequence[Group]) -> dict[str, list[dict[str, Any]]]:
        cases = {}
        for name, label in (("positives", POSITIVE), ("negatives", NEGATIVE)):
            lists = [self._worst.get(id(group), []) for group in groups if group.label == label]
            cases[name] = [
                {"id": None if key == "" else key, "score": score * _SIGNS[label] + 0.0}
                for score, (_, key) in islice(heapq.merge(*lists), self._limit)
            ]
        return cases


def _worst(scores: NDArray[Any], ids: NDArray[Any], limit: int) -> list[tuple[float, Any]]:
    """The lowest scores with their ids, in order."""
    if len(scores) <= limit:
        return sorted(zip(scores.tolist(), _plain(ids), strict=True))
    cut = float(np.partition(scores, limit - 1)[limit - 1])
    under = scores < cut
    worst = sorted(zip(scores[under].tolist(), _plain(ids[under]), strict=True))
    tied = heapq.nsmallest(limit - len(worst), _plain(ids[scores == cut]))
    return worst + [(cut, key) for key in tied]


def _plain(ids: NDArray[Any]) -> list[tuple[bool, Any]]:
    """Ids that sort, and that JSON can hold: integers as they are, then anything else as text."""
    values: list[Any] = ids.tolist()
    return [(False, v) if type(v) is int else (True, "" if v is None else str(v)) for v in values]
